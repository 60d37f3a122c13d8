"""`kind = "mwem"`: synthetic tables, dense or wide."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Histogram, Ints
from veilmark_store.spec.table import TableStatistic
from veilmark_worker.cells import places, unpack
from veilmark_worker.kinds.base import Kind, Section, Tables
from veilmark_worker.reading.conditions import category_code
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.values import Kind as CellType

if TYPE_CHECKING:
    from veilmark_worker.study.comparison import Comparison


class Table(Kind[TableStatistic]):
    @property
    def width(self) -> int:
        """The words of the packed codes, and one more for a survey weight."""
        return places(self.statistic.shape)[-1][0] + 1 + (self.statistic.row_weight is not None)

    def row_values(self, source: Source) -> list[str]:
        terms: dict[int, list[str]] = defaultdict(list)
        for code, (word, stride) in zip(self._codes(source), places(self.statistic.shape), strict=True):
            terms[word].append(f"{code}::BIGINT * {stride}")
        words = [" + ".join(word) for word in terms.values()]
        if weight := self.statistic.row_weight:
            # One step beyond either end marks a weight that `cell_words` is to count and cut.
            number = source.column(weight.column, CellType.NUMBER)
            steps = f"least(greatest(round({number} / '{float(weight.step)!r}'::DOUBLE), -1), {weight.most_steps + 1})"
            words.append(f"CASE WHEN {number} IS NOT NULL THEN {steps}::BIGINT END")
        return words

    def impossible(self, source: Source) -> str | None:
        codes = self._codes(source)

        def holds(axis: int, named: np.ndarray) -> str:
            return f"list_contains({np.flatnonzero(named).tolist()}::BIGINT[], {codes[axis]})"

        broken = [" AND ".join(holds(*each) for each in rule.items()) for rule in self.statistic.rules]
        return f"coalesce(list_bool_or([{', '.join(broken)}]), false)" if broken else None

    def _codes(self, source: Source) -> list[str]:
        return [category_code(source, name, categories) for name, categories in self.statistic.columns.items()]

    def cell_words(self, values: list[np.ndarray], tally: Counter[str]) -> Ints:
        if weight := self.statistic.row_weight:
            steps = values[-1].clip(0, weight.most_steps)
            tally[f"{self.statistic.name}.outside_bounds"] += int(np.count_nonzero(steps != values[-1]))
            values = [*values[:-1], steps]
        return np.column_stack(values)

    def cells(self, words: Ints) -> Ints:
        codes = unpack(words, self.statistic.shape)
        return np.column_stack([codes, words[:, -1]]) if self.statistic.row_weight else codes

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        from veilmark_worker.kinds.table.draw import draw

        return draw(self.statistic, histograms, budget)

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        from veilmark_worker.kinds.table.report import heat_maps

        return heat_maps(self.statistic, tables, regions, room)

    def comparison(self, variant: TableStatistic) -> "Comparison":
        from veilmark_worker.kinds.table.study import SyntheticTables

        return SyntheticTables(variant, self.statistic)
