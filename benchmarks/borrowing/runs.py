"""A release's periods in memory, through the worker's own draw, and each figure beside the plain one."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.boxplots.cases import QUANTILES, SHARED, rank_errors
from benchmarks.plain.data import Sample
from veilmark_engine.weights import Histogram, row_ticks
from veilmark_store.spec.load import parse_spec
from veilmark_worker.drawn import rows_of_groups
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import Earlier, PastRun


def king_county_months():
    sales = pd.read_csv(SHARED / "data" / "king_county_sales.csv.gz")
    rows = sales.assign(unit=sales.index, region=pd.factorize(sales["zipcode"])[0], value=sales["price"])
    by_month = rows[["unit", "region", "value", "sqft_living"]].groupby(sales["date"].str[:6])
    return [rows for month, rows in by_month if month <= "201504"]


def melbourne_councils():
    sales = pd.read_csv(SHARED / "data" / "melbourne_sales.csv.gz")
    return Sample.of("councils", sales, "SellerG", "CouncilArea", "Price", (50_000, 2e7))


def release(epsilon, bounds, *, weighed, **keys):
    """`weighed` units have a cap of 1, and otherwise each row is a unit."""
    unit = {"unit": "unit"} if weighed else {"one_row_per_unit": True}
    statistic = {"name": "value", "kind": "quantiles", "value": "value", "bounds": bounds, "max_weight": 1, **keys}
    spec = {
        "name": "benchmark",
        "epsilon": epsilon,
        "dataset": {"name": "benchmark", "path": "-", "budget": epsilon, **unit},
        "regions": {"column": "region", "values": ["any"]},
        "statistic": [statistic],
    }
    return parse_spec(spec, Path())


def figures(spec, periods, regions, *, with_past=True):
    """One row for each period, region and quantile. A period is a frame of unit, region and value.

    Only the regions numbered below `regions` are drawn, but all rows count in their parent.
    """
    (statistic,), (tier,), history, frames = spec.statistics, spec.epsilon, [], []
    everyone = np.zeros(regions, dtype=np.int64)

    def draw(level, histograms, parents, past):
        earlier = Earlier(parents=parents, past=past, weighed=spec.weighs_rows)
        return kind_of(statistic, earlier).draw(histograms, spec.budget_for(tier, statistic, level))

    for period, rows in enumerate(periods):
        ticks = row_ticks(rows.groupby("unit")["value"].transform("size").to_numpy(), statistic.max_weight)
        values, cells = rows["value"].to_numpy(), statistic.grid().cells(rows["value"].to_numpy())
        masks = [rows["region"].to_numpy() == region for region in range(regions)]
        recent = list(enumerate(reversed(history), start=1))[: statistic.earlier_periods * with_past]
        top = parents = None
        if statistic.borrow:
            top = draw("all", [Histogram.of(cells, ticks)], None, [PastRun(ago, up, None) for ago, (up, _) in recent])
            parents = {name: rows_of_groups(table, everyone) for name, table in top.items()}
        past = [PastRun(ago, own, rows_of_groups(up, everyone)) for ago, (up, own) in recent]
        table = draw("region", [Histogram.of(cells[mask], ticks[mask]) for mask in masks], parents, past)[""]
        history.append((top and top[""], table))
        frames.append(_scored(table.to_pandas(), [values[mask] for mask in masks]).assign(period=period))
    return pd.concat(frames, ignore_index=True)


def _scored(table, values_by_region):
    """Empty regions have no plain figure, and are left out."""
    drawn = table["value"].to_numpy().reshape(len(values_by_region), -1)
    held = [region for region, values in enumerate(values_by_region) if len(values)]
    table, groups = table[table["region"].isin(held)], [values_by_region[region] for region in held]
    return table.assign(
        plain=np.concatenate([np.quantile(values, QUANTILES) for values in groups]),
        rank_error=np.concatenate(list(map(rank_errors, groups, drawn[held]))),
        smallest=np.repeat(list(map(np.min, groups)), len(QUANTILES)),
        largest=np.repeat(list(map(np.max, groups)), len(QUANTILES)),
    )


def median_error(table):
    """The median region's error in its median, in %."""
    medians = table[table["quantile"] == 0.5]
    return 100 * (medians["value"] / medians["plain"] - 1).abs().median()


def covered(table):
    return 100 * table["plain"].between(table["low"], table["high"]).mean()


def looseness(table):
    """How many times as wide the intervals are, in logarithms, as those that would hold just 85%."""
    end = table["high"].where(table["plain"] > table["value"], table["low"])
    return 1 / (np.log(table["plain"] / table["value"]) / np.log(end / table["value"])).abs().quantile(0.85)


def is_absurd(table):
    return (table["value"] > 2 * table["largest"]) | (table["value"] < table["smallest"] / 2)
