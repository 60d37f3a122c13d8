"""One statistic on a sample, through the worker's own first round and draw."""

from fractions import Fraction
from pathlib import Path

import pandas as pd

from benchmarks.plain.data import Sample
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.weights import Histogram, row_ticks
from veilmark_store.spec import parse_spec
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import DrawnLevel, Earlier, LaterDraw


class Drawer:
    def __init__(self, sample: Sample, keys: dict, epsilon: float) -> None:
        dataset = {"name": "sample", "path": "-", "unit": "unit", "budget": 1}
        spec = {"name": "plain", "epsilon": epsilon, "dataset": dataset, "statistic": [{"name": "figure", **keys}]}
        release = parse_spec(spec, Path.cwd())
        (self._statistic,), tier = release.statistics, Fraction(str(epsilon))
        self._first = release.tier_budget(tier).share(release.calibration_share(self._statistic))
        self._later = LaterDraw(release.budget_for(tier, self._statistic), sample.regions, weighed=True)
        rows, grid = sample.rows, kind_of(self._statistic).pooled_grid
        self._sizes = rows.groupby("unit")["value"].transform("size").to_numpy()
        self._cells = grid.cells(rows["value"].to_numpy()) if grid else 0 * self._sizes
        self._pooled = Pooled.of_rows(grid, self._cells, self._sizes)
        self._rows_of = [rows.groupby("region").indices[region] for region in sample.scored]

    def calibrate(self, earlier_cap: float | None = None) -> Calibration | None:
        if not self._first.amount:
            return None
        return kind_of(self._statistic).calibrate(self._pooled, self._first, self._later, earlier_cap)

    def draw(self, calibration: Calibration | None, copies: int = 1) -> pd.DataFrame:
        """The published table of the scored regions, drawn `copies` times. `region` is a position among those."""
        kind = kind_of(self._statistic.with_calibration(calibration), Earlier(calibration=calibration))
        ticks = row_ticks(self._sizes, kind.statistic.max_weight)
        histograms = [Histogram.of(self._cells[rows], ticks[rows]) for rows in self._rows_of]
        (tables,) = kind.finish([DrawnLevel("region", kind.draw(histograms * copies, self._later.budget), None)])
        table = tables[""].to_pandas(use_threads=False)
        return table.assign(region=table["region"] % len(histograms))
