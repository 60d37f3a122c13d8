"""Monthly releases through the worker's own draws and the store's own series, without the files in between."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from veilmark_engine.weights import Histogram, row_ticks
from veilmark_scheduler.planner import draft_plan
from veilmark_store.periods import month_text
from veilmark_store.runs.identity import RunId
from veilmark_store.series.history import Edition
from veilmark_store.series.table import long_table
from veilmark_store.spec import Release
from veilmark_worker.kinds import kind_of


@dataclass(frozen=True)
class Case:
    """`rows` has the columns month, unit, region and value. Months are as `month_number` gives them."""

    rows: pd.DataFrame
    months: range
    window: int
    statistic: dict

    def release(self, epsilon):
        dataset = {"name": "data", "path": "-", "unit": "unit", "time": "month", "budget": 1}
        regions = {"column": "region", "values": sorted(self.rows["region"].unique())}
        spec = {"name": "bench", "epsilon": epsilon, "window": self.window, "dataset": dataset, "regions": regions}
        return Release.model_validate(spec | {"statistic": [{"name": "figure"} | self.statistic]})

    def windows(self):
        return [self.rows[self.rows["month"].between(month - self.window + 1, month)] for month in self.months]

    def series(self, epsilon, draws=1):
        """The medians or counts of so many independent releases, with `plain`, `weighted`, `draw` and `month`."""
        release, windows = self.release(epsilon), self.windows()
        histograms = [list(_histograms(release, rows)) for rows in windows]
        plans = [draft_plan(release, RunId("bench", month_text(month)), [])[0] for month in self.months]
        found = pd.concat(
            long_table(list(map(_edition, plans, histograms))).to_pandas(use_threads=False).assign(draw=draw)
            for draw in range(draws)
        )
        medians = "quantile" in found
        found = found.query("quantile == 0.5") if medians else found.rename(columns={"count": "value"})
        plain = pd.concat(
            rows.groupby("region")["value"]
            .agg(plain="median" if medians else "size")
            .assign(period=plan.run.period, month=month)
            for month, (rows, plan) in enumerate(zip(windows, plans, strict=True))
        )
        if medians:
            grid = release.statistics[0].grid()
            plain["weighted"] = [
                grid.values(_median_cell(each))[0] for run in histograms for each in run if len(each.cells)
            ]
        return found.merge(plain.reset_index(), on=["period", "region"])


def _median_cell(histogram):
    ranks = np.cumsum(histogram.ticks)
    return histogram.cells[[np.searchsorted(ranks, ranks[-1] / 2)]]


def _histograms(release, rows):
    statistic = release.statistics[0]
    ticks = row_ticks(rows.groupby("unit")["value"].transform("size").to_numpy(), statistic.max_weight)
    values = rows["value"].to_numpy(float)
    cells = statistic.grid().cells(values) if hasattr(statistic, "grid") else np.zeros(len(values), np.int64)
    places = rows.groupby("region").indices
    for region in release.regions.values:
        inside = places.get(region, np.array([], int))
        yield Histogram.of(cells[inside], ticks[inside])


def _edition(plan, histograms):
    release = plan.release
    table = kind_of(release.statistics[0]).draw(histograms, release.tier_budget(release.epsilon[0]))[""]
    names = pa.array(plan.region_map.regions).take(table["region"])
    return Edition(plan, "figure", table.set_column(0, "region", names))
