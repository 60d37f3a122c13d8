"""`kind = "quantiles"`: box plots."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.weights import Histogram, Ints
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_worker.kinds.base import DrawnLevel, Kind, LaterDraw, Section, Tables
from veilmark_worker.page_data import group_figures
from veilmark_worker.reading.fixed_point import FixedPoint
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.values import CellType

if TYPE_CHECKING:
    from veilmark_worker.study.comparison import Comparison


class Quantiles(Kind[QuantileStatistic]):
    @property
    def drops_zeros(self) -> bool:
        return self.statistic.zeros == "drop"

    @property
    def seldom_repeats(self) -> bool:
        return True

    def row_values(self, source: Source) -> list[str]:
        value = source.column(self.statistic.value, CellType.NUMBER)
        return [self._fixed_point.term(value) if self.statistic.sum_per else value]

    def merged_value(self, total: str) -> str:
        return self._fixed_point.number(total)

    @property
    def _fixed_point(self) -> FixedPoint:
        if self.statistic.finds_bounds:
            return FixedPoint(self.statistic.bounds[1], least_decimals=8)
        return FixedPoint(max(map(abs, self.statistic.bounds)))

    def cell_words(self, values: list[np.ndarray], tally: Counter[str]) -> Ints:
        clamped = np.clip(values[0], *self.statistic.bounds)
        tally[f"{self.statistic.name}.outside_bounds"] += int(np.count_nonzero(clamped != values[0]))
        return self.statistic.grid().cells(clamped)[:, None]

    @property
    def pooled_grid(self) -> Grid:
        return self.statistic.grid()

    def calibrate(self, pooled: Pooled, budget: Budget, later: LaterDraw, earlier_cap: float | None) -> Calibration:
        from veilmark_engine.calibration.quantiles import calibrate_quantiles

        return calibrate_quantiles(
            Curator(pooled, budget),
            self.statistic.joint(later.budget),
            regions=later.groups,
            steps=self.statistic.calibration_steps(weighed=later.weighed),
            choose_cap=self.statistic.chooses_cap,
            earlier=earlier_cap,
        )

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        from veilmark_worker.kinds.quantiles.draw import draw

        return draw(self.statistic, histograms, budget, self.earlier)

    def finish(self, levels: list[DrawnLevel]) -> list[Tables]:
        from veilmark_worker.kinds.quantiles.overall import fill_from_overall

        overall, *finer = (level.tables for level in levels)
        if not self.statistic.overall_share:
            return [overall, *finer]
        return [overall, *(tables | {"": fill_from_overall(tables[""], overall[""])} for tables in finer)]

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        quantiles = self.statistic.quantiles
        middle = int(np.abs(np.subtract(quantiles, 0.5)).argmin())
        figures = group_figures(self.statistic, tables, regions, room, size=len(quantiles), headline=middle)
        return {"quantiles": quantiles, **figures}

    def comparison(self, variant: QuantileStatistic) -> "Comparison":
        from veilmark_worker.kinds.quantiles.study import BoxPlots

        return BoxPlots(variant, self.earlier)
