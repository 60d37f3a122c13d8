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
from veilmark_worker.reading.values import CellType

if TYPE_CHECKING:
    from veilmark_worker.study.comparison import Comparison

_RULES_AT_ONCE = 62  # the bits of one BIGINT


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
        """SQL that is true for a row that matches a `never` rule.

        Each category has one bit for each rule that it matches, and a row's bits are ANDed over its columns. So a
        column's code is written once for many rules, which keeps the query small.
        """
        codes, rules, tests = self._codes(source), self.statistic.rules, []
        for some in (rules[start : start + _RULES_AT_ONCE] for start in range(0, len(rules), _RULES_AT_ONCE)):
            bits = {
                axis: sum(np.where(rule.get(axis, True), 2**bit, 0) for bit, rule in enumerate(some))
                for axis in set().union(*some)
            }
            looked_up = (f"({np.ravel(bits[axis]).tolist()}::BIGINT[])[{codes[axis]} + 1]" for axis in sorted(bits))
            tests.append(f"({' & '.join(looked_up)}) != 0")
        return f"coalesce({' OR '.join(tests)}, false)" if tests else None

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

        return draw(self.statistic, histograms, budget, first_version=self.earlier.mechanism.endswith("/v1"))

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        from veilmark_worker.kinds.table.report import heat_maps

        return heat_maps(self.statistic, tables, regions, room)

    def comparison(self, variant: TableStatistic) -> "Comparison":
        from veilmark_worker.kinds.table.study import SyntheticTables

        return SyntheticTables(variant, self.statistic)
