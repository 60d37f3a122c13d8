"""Which marginals to measure, and with what share. Only public and noised values decide: the data is the curator's."""

import math
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.graphical.curator import Curator, Scores
from veilmark_engine.graphical.estimation import Estimator, Measurement
from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.pairs import largest_clique
from veilmark_engine.graphical.structure import Cap
from veilmark_engine.graphical.workload import MAX_LISTED, Candidates, Shape, Workload, check_workload
from veilmark_engine.weights import Floats, Histogram, Ints

MODEL_CELLS = 100_000

_COUNT_SHARE = Fraction(1, 50)
_COLUMNS_SHARE = Fraction(1, 6)
_ROUNDS_PER_COLUMN = 3
_MOST_FORESTS = 5
_STEPS_PER_ROUND, _STEPS_PER_FOREST, _FINAL_STEPS = 25, 100, 500


def fit(histogram: Histogram, shape: Shape, workload: Workload, sensitivity: int, budget: Budget) -> Model:
    """Fit a model to a histogram of which one unit holds at most `sensitivity` ticks, spending exactly `budget`."""
    check_workload(shape, workload)
    candidates = Candidates.of(shape, workload)
    return _Search(Curator(histogram, shape, candidates, sensitivity, budget), shape, candidates, budget.zcdp).run()


class _Search:
    def __init__(self, curator: Curator, shape: Shape, candidates: Candidates, zcdp: bool) -> None:
        self.curator, self.shape, self.candidates, self.zcdp = curator, shape, candidates, zcdp
        self.estimator = Estimator(shape)
        self.cap = Cap(MODEL_CELLS, largest_clique(shape) if len(candidates.axes) > MAX_LISTED else MODEL_CELLS)
        self.small_enough = np.flatnonzero(candidates.cells <= self.cap.clique_cells)

    def run(self) -> Model:
        if not len(self.small_enough):
            self._measure_columns(Fraction(1))
        elif self._whole_table_is_best():
            self.estimator.add(self.curator.measure(tuple(range(len(self.shape))), self.curator.left))
        else:
            self._measure_columns(_COLUMNS_SHARE)
            if len(self.candidates.axes) <= 500 and len(self.shape) <= 32:
                self._one_at_a_time()
            else:
                self._forest_by_forest()
        return self._model(_FINAL_STEPS)

    def _model(self, steps: int) -> Model:
        return Model(self.estimator.fit(steps), self.estimator.total(), self.estimator.measurements.values())

    def _whole_table_is_best(self) -> bool:
        """Whether one measurement of every cell beats many of marginals. If it may, a noisy count decides."""
        cells, sizes = math.prod(self.shape), self.candidates.cells
        if cells > MODEL_CELLS or len(self.shape) > 32:
            return False
        split = Fraction(1, len(sizes) + len(self.shape))
        whole = self.curator.deviation(Fraction(1))
        if whole * np.sqrt(cells * sizes).sum() > self.curator.deviation(split) * sizes.sum():
            return False
        return float(self.curator.measure((), _COUNT_SHARE).counts[0]) > 2 * whole * cells

    def _measure_columns(self, share: Fraction) -> None:
        """Measure each column, with the split that makes the sum of their L1 errors least."""
        parts = [round(10 * size ** (2 / 3 if self.zcdp else 1 / 2)) for size in self.shape]
        per_part = share / sum(parts)
        for axis, part in enumerate(parts):
            self.estimator.add(self.curator.measure((axis,), part * per_part))

    def _noise_error(self, share: Fraction) -> Floats:
        """The L1 error that measuring each candidate with this share would bring."""
        return self.candidates.cells * (self.curator.deviation(share) * (0.8 if self.zcdp else 0.7))

    def _one_at_a_time(self) -> None:
        """Select, measure and refit. A round that teaches nothing makes the later rounds fewer and sharper."""
        selecting = Fraction(1, 10) if self.zcdp else Fraction(1, 4)
        rounds = min(_ROUNDS_PER_COLUMN * len(self.shape), 2 * len(self.small_enough))
        model = self._model(_STEPS_PER_ROUND)
        while rounds:
            share = self.curator.left / rounds
            penalty = self._noise_error(share * (1 - selecting))
            among = self._eligible(penalty < model.total)
            if not len(among) and rounds > 1:
                rounds //= 2
                continue
            if not len(among):
                self._measure_columns(self.curator.left)
                return
            chosen = self.curator.select(self.curator.score(model, among, penalty), among, share * selecting)
            measurement = self.curator.measure(self.candidates.axes[chosen], share * (1 - selecting))
            expected = model.marginal(measurement.axes).ravel()
            self.estimator.add(measurement, expected)
            model = self._model(_STEPS_PER_ROUND)
            rounds -= 1
            if _surprise(measurement, expected) < 2:
                rounds = (rounds + 1) // 2

    def _eligible(self, affordable: np.ndarray) -> Ints:
        """The affordable candidates that would keep the model within its cap."""
        present = [axes for axes in self.estimator.measurements if len(axes) > 1]
        return np.array(
            [
                index
                for index in self.small_enough[affordable[self.small_enough]]
                if self.cap.allows(self.shape, [*present, self.candidates.axes[index]])
            ],
            dtype=np.int64,
        )

    def _forest_by_forest(self) -> None:
        """With many columns, refit only after a whole forest of marginals has been selected and measured."""
        selecting = Fraction(2, 5) if self.zcdp else Fraction(1, 2)
        picks = len(self.candidates.by_column) - 1
        model = self._model(_STEPS_PER_ROUND)
        forests = self._affordable_forests(model.total, picks)
        while forests:
            share = self.curator.left / forests
            penalty = self._noise_error(share * (1 - selecting) / picks)
            scores = self.curator.score(model, self.small_enough, penalty)
            floor = self.curator.left - share
            chosen = self._select_forest(scores, share * selecting / picks)
            each = (self.curator.left - floor) / len(chosen)
            added = self._add_surprising([self.curator.measure(self.candidates.axes[i], each) for i in chosen], model)
            forests = forests - 1 if added > len(chosen) / 20 else min(forests - 1, 1)
            if forests:
                model = self._model(_STEPS_PER_FOREST)

    def _affordable_forests(self, total: float, picks: int) -> int:
        """As many forests as leave the noise in a typical candidate at a few hundredths of the total."""
        for forests in range(_MOST_FORESTS, 1, -1):
            if np.median(self._noise_error(self.curator.left / (2 * forests * picks))) < total / 25:
                return forests
        return 1

    def _select_forest(self, scores: Scores, share: Fraction) -> list[int]:
        """Borůvka's method: the smallest group of linked columns selects a candidate that links it to another."""
        groups = {column: [column] for column in self.candidates.by_column}
        group_of = np.arange(len(self.shape))
        chosen = []
        while groups:
            label = min(groups, key=lambda key: len(groups[key]))
            among = np.unique(np.concatenate([self.candidates.by_column[column] for column in groups[label]]))
            leaves = (group_of[self.candidates.columns[among]] != label).any(axis=1)
            among = among[leaves & (self.candidates.cells[among] <= self.cap.clique_cells)]
            if not len(among):
                del groups[label]
                continue
            chosen.append(self.curator.select(scores, among, share))
            for other in set(group_of[self.candidates.columns[chosen[-1]]].tolist()) - {label}:
                group_of[groups[other]] = label
                groups[label] += groups.pop(other)
        return chosen

    def _add_surprising(self, measurements: list[Measurement], model: Model) -> int:
        """Add the measurements that the model misses by more than noise, the worst first, while the cap allows."""
        expected = {m.axes: model.marginal(m.axes).ravel() for m in measurements}
        surprise = {m.axes: _surprise(m, expected[m.axes]) for m in measurements}
        known = [m for m in measurements if m.axes in self.estimator.measurements]
        new = [m for m in measurements if m.axes not in self.estimator.measurements and surprise[m.axes] > 3]
        new.sort(key=lambda m: -surprise[m.axes])
        low, high = 0, len(new)
        while low < high:
            middle = (low + high + 1) // 2 if low or high < len(new) else high
            if self.cap.allows(self.shape, [*self.estimator.measurements, *(m.axes for m in new[:middle])]):
                low = middle
            else:
                high = middle - 1
        for measurement in known + new[:low]:
            self.estimator.add(measurement, expected[measurement.axes])
        return low


def _surprise(measurement: Measurement, expected: Floats) -> float:
    """By how many standard errors the squared distance from the model exceeds what noise alone would give."""
    squares = ((measurement.counts - expected) / measurement.deviation) ** 2
    return float((squares.sum() - squares.size) / math.sqrt(3 * squares.size))
