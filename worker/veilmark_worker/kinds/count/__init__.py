"""`kind = "count"`: the weighted number of rows, or of entities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Histogram
from veilmark_store.spec.count import CountStatistic
from veilmark_worker.kinds.adding_up import added_up, with_totals
from veilmark_worker.kinds.base import DrawnLevel, Kind, Section, Tables
from veilmark_worker.page_data import group_figures
from veilmark_worker.reading.source import Source

if TYPE_CHECKING:
    from veilmark_worker.study.comparison import Comparison


class Count(Kind[CountStatistic]):
    def row_values(self, source: Source) -> list[str]:
        return ["0::BIGINT"]

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        from veilmark_worker.kinds.count.draw import draw

        return draw(self.statistic, histograms, budget)

    def finish(self, levels: list[DrawnLevel]) -> list[Tables]:
        from veilmark_worker.kinds.count.draw import with_intervals

        # Distinct counts do not add up: an agent who works in two regions is one agent in their state.
        if self.statistic.per:
            finished = super().finish(levels)
        else:
            breakdowns = len(self.statistic.breakdowns)
            finished = [with_totals(table, "count", breakdowns) for table in added_up(levels, "count")]
        if not self.statistic.has_intervals:
            return finished
        return [{name: with_intervals(table, self.calibration) for name, table in each.items()} for each in finished]

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        return group_figures(self.statistic, tables, regions, room, decimals=1)

    def comparison(self, variant: CountStatistic) -> "Comparison":
        from veilmark_worker.kinds.count.study import Counts

        return Counts(variant)
