"""Units of very unequal size, through the worker's own draw: its speed, and what `max_weight` does."""

import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.boxplots.cases import SHARED, rank_errors
from benchmarks.boxplots.report import table, target
from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Histogram, row_ticks
from veilmark_steward.demo.brokerages import write_brokerage_release
from veilmark_store.spec import load_spec
from veilmark_worker.kinds.quantiles.draw import draw

MAX_WEIGHTS = (1, 2, 3, 5, 10, 30, 100)
NO_NOISE = 10**9


@cache
def demo():
    """The demo's release, and for each box plot its statistic and its rows: unit, region, value."""
    with tempfile.TemporaryDirectory() as folder:
        release = load_spec(write_brokerage_release(Path(folder)))
        sales = pd.read_parquet(Path(folder, "sales")).query("status == 'closed' and close_date >= '2025'")
        regions = pd.read_csv(Path(folder, "regions.csv"), dtype=str).set_index("code")["region"]
    sales = sales.assign(unit=sales["brokerage_id"], region=sales["office_zip"].map(regions))
    return release, [
        (box, sales.groupby(["unit", "region", box.sum_per])[box.value].sum().reset_index(name="value"))
        for box in release.statistics
        if box.name in ("agent_volume", "office_volume")
    ]


def melbourne():
    """All eight regions, to weigh the agencies as a run would. Only the five metropolitan ones are scored."""
    sales = pd.read_csv(SHARED / "data" / "melbourne_sales.csv.gz").query("Method in ['S', 'SP', 'SA']")
    sales = sales.rename(columns={"SellerG": "unit", "Regionname": "region", "Price": "value"})
    return load_spec(SHARED / "specs" / "melbourne.toml").statistics[0], sales[["unit", "region", "value"]].dropna()


def by_region(box, rows):
    """Each region's name, values and weighted histogram."""
    rows = rows.assign(ticks=row_ticks(rows.groupby("unit")["value"].transform("size").to_numpy(), box.max_weight))
    for name, region in rows.groupby("region"):
        values = region["value"].to_numpy(float)
        yield name, values, Histogram.of(box.grid().cells(values), region["ticks"].to_numpy())


def speed(seed):
    release, boxes = demo()
    milliseconds = []
    for box, rows in boxes:
        histograms = [histogram for _, _, histogram in by_region(box, rows)]
        draw(box, histograms[:1], Budget.of(1))  # loads OpenDP and builds the prior
        for tier in release.epsilon:
            for histogram in histograms * 5:
                start = time.process_time()
                draw(box, [histogram], release.budget_for(tier, box))
                milliseconds.append(1000 * (time.process_time() - start))
    figures = [f"{figure:.1f}" for figure in (np.mean(milliseconds), *np.quantile(milliseconds, [0.99, 1]))]
    header = ["box plots", "mean", "99th percentile", "most"]
    table("CPU ms per box plot over the demo's regions", header, [[len(milliseconds), *figures]])
    return [
        target("CPU ms per box plot, mean", np.mean(milliseconds), at_most=5),
        target("CPU ms per box plot, most", max(milliseconds), at_most=20),
    ]


def weights(seed):
    rows = []
    for title, (box, data), runs in [
        ("Melbourne", melbourne(), 30),
        *((f"demo, {b[0].name}", b, 3) for b in demo()[1]),
    ]:
        for epsilon in (1, 4, NO_NOISE):
            variants = (box.model_copy(update={"max_weight": cap, "max_margin": 100}) for cap in MAX_WEIGHTS)
            errors = [_plain_error(variant, data, epsilon, 1 if epsilon == NO_NOISE else runs) for variant in variants]
            rows.append([title, "no noise" if epsilon == NO_NOISE else epsilon, *map("{:.1f}".format, errors)])
    table("Mean rank error against the unweighted quantiles, by max_weight", ["data", "ε", *MAX_WEIGHTS], rows)
    return []


def _plain_error(box, rows, epsilon, runs):
    regions = [region for region in by_region(box, rows) if not region[0].endswith(" Victoria")] * runs
    drawn = draw(box, [histogram for _, _, histogram in regions], Budget.of(epsilon))[""]["value"].to_numpy()
    return np.mean([rank_errors(region[1], row) for region, row in zip(regions, drawn.reshape(-1, 5), strict=True)])
