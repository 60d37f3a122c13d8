"""`kind = "quantiles"`: box plots."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Histogram, Ints
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_worker.kinds.base import DrawnLevel, Kind, Section, Tables
from veilmark_worker.page_data import listed, numbers
from veilmark_worker.reading.fixed_point import FixedPoint
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.values import Kind as CellType

if TYPE_CHECKING:
    from veilmark_worker.study.comparison import Comparison


class Quantiles(Kind[QuantileStatistic]):
    @property
    def drops_zeros(self) -> bool:
        return self.statistic.zeros == "drop"

    def row_values(self, source: Source) -> list[str]:
        value = source.column(self.statistic.value, CellType.NUMBER)
        return [self._fixed_point.term(value) if self.statistic.sum_per else value]

    def merged_value(self, total: str) -> str:
        return self._fixed_point.number(total)

    @property
    def _fixed_point(self) -> FixedPoint:
        return FixedPoint(max(map(abs, self.statistic.bounds)))

    def cell_words(self, values: list[np.ndarray], tally: Counter[str]) -> Ints:
        clamped = np.clip(values[0], *self.statistic.bounds)
        tally[f"{self.statistic.name}.outside_bounds"] += int(np.count_nonzero(clamped != values[0]))
        return self.statistic.grid().cells(clamped)[:, None]

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        from veilmark_worker.kinds.quantiles.draw import draw

        return draw(self.statistic, histograms, budget)

    def finish(self, levels: list[DrawnLevel]) -> list[Tables]:
        from veilmark_worker.kinds.quantiles.stand_ins import with_stand_ins

        overall, *finer = (level.tables for level in levels)
        if not self.statistic.overall_share:
            return [overall, *finer]
        return [overall, *(tables | {"": with_stand_ins(tables[""], overall[""])} for tables in finer)]

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        quantiles = self.statistic.quantiles
        held = min(regions, room // len(quantiles))
        table = tables[""].slice(0, held * len(quantiles))
        return {
            "held": held,
            "quantiles": quantiles,
            "values": listed(numbers(table["value"])),
            "margins": listed(numbers(table["margin"])),
            "standIns": np.flatnonzero(pc.equal(table["status"], "all_regions").to_numpy()).tolist(),
        }

    def comparison(self, variant: QuantileStatistic) -> "Comparison":
        from veilmark_worker.kinds.quantiles.study import BoxPlots

        return BoxPlots(variant)
