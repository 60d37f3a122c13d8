"""`kind = "mwem"`: synthetic tables, dense or wide."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Histogram, Ints
from veilmark_store.spec.table import TableStatistic
from veilmark_worker.cells import places, unpack
from veilmark_worker.kinds.base import Kind, Section, Tables
from veilmark_worker.reading.conditions import category_code
from veilmark_worker.reading.source import Source

if TYPE_CHECKING:
    from veilmark_worker.study.comparison import Comparison


class Table(Kind[TableStatistic]):
    @property
    def width(self) -> int:
        return places(self.statistic.shape)[-1][0] + 1

    def row_values(self, source: Source) -> list[str]:
        terms: list[list[str]] = [[] for _ in range(self.width)]
        columns = self.statistic.columns.items()
        for (name, categories), (word, stride) in zip(columns, places(self.statistic.shape), strict=True):
            terms[word].append(f"{category_code(source, name, categories)}::BIGINT * {stride}")
        return [" + ".join(word) for word in terms]

    def cells(self, words: Ints) -> Ints:
        return unpack(words, self.statistic.shape)

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        from veilmark_worker.kinds.table.draw import draw

        return draw(self.statistic, histograms, budget)

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        from veilmark_worker.kinds.table.report import heat_maps

        return heat_maps(self.statistic, tables, regions, room)

    def comparison(self, variant: TableStatistic) -> "Comparison":
        from veilmark_worker.kinds.table.study import SyntheticTables

        return SyntheticTables(variant, self.statistic)
