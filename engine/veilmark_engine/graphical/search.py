"""Which marginals of a wide table to measure, and with what share. Only public and noisy values decide."""

import math
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.graphical.counting import SparseTable
from veilmark_engine.graphical.estimation import Estimator, surprise
from veilmark_engine.graphical.forests import measure_forests
from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.structure import SizeLimit
from veilmark_engine.graphical.workload import FEW_COLUMNS, Candidates, Workload, check_workload
from veilmark_engine.mwem.confidential import Candidate, Measurement, TableSteps
from veilmark_engine.mwem.queries import Shape
from veilmark_engine.weights import Histogram

SIZE_LIMIT = SizeLimit(cells=100_000, clique_cells=100_000)
_COUNT_SHARE = Fraction(1, 50)
_ROUNDS_PER_COLUMN = 3
_STEPS_PER_ROUND, _FINAL_STEPS = 25, 500

Steps = TableSteps[SparseTable]


def fit(histogram: Histogram, shape: Shape, workload: Workload, sensitivity: int, budget: Budget) -> Model:
    """Fit a model to a histogram of which one unit holds at most `sensitivity` ticks. It spends all of `budget`."""
    check_workload(shape, workload)
    curator = Curator(SparseTable(histogram, shape), budget)
    steps, candidates = TableSteps(curator, sensitivity), Candidates.of(shape, workload, budget.zcdp)
    estimator = Estimator(shape)
    if candidates.axes and _whole_table_is_best(steps, shape, candidates):
        estimator.add(steps.measure(tuple(range(len(shape))), curator.left))
    elif candidates.axes and candidates.are_few:
        _measure_columns(steps, estimator, Fraction(1, 3 if sum(shape) > 4 * len(shape) else 6))
        learner = _WideLearner(candidates, estimator)
        steps.select_and_measure(learner, learner.affordable_rounds(steps), Fraction(1, 10 if budget.zcdp else 4))
    elif candidates.axes:
        _measure_columns(steps, estimator, Fraction(1, 6))
        measure_forests(steps, candidates, estimator)
    if curator.left:  # there is no candidate, or none small enough to measure
        _measure_columns(steps, estimator, curator.left)
    return Model.fitted(estimator, _FINAL_STEPS)


def _whole_table_is_best(steps: Steps, shape: Shape, candidates: Candidates) -> bool:
    """Whether one measurement of every cell beats many of marginals. If it may, a noisy count decides."""
    cells, sizes = math.prod(shape), candidates.cells
    if cells > SIZE_LIMIT.cells or len(shape) > FEW_COLUMNS:
        return False
    whole, split = steps.deviation(Fraction(1)), steps.deviation(Fraction(1, len(sizes)))
    if whole * np.sqrt(cells * sizes).sum() > split * sizes.sum():
        return False
    return float(steps.measure((), _COUNT_SHARE).values) > 2 * whole * cells


def _measure_columns(steps: Steps, estimator: Estimator, share: Fraction) -> None:
    """Measure each column, with the split that makes the sum of their L1 errors least."""
    parts = [round(10 * size ** (2 / 3 if steps.curator.budget.zcdp else 1 / 2)) for size in estimator.shape]
    for axis, part in enumerate(parts):
        estimator.add(steps.measure((axis,), share * Fraction(part, sum(parts))))


class _WideLearner:
    """Refits the model after each measurement, as AIM does (McKenna et al. 2022)."""

    def __init__(self, candidates: Candidates, estimator: Estimator) -> None:
        self._all, self._estimator = candidates, estimator
        self._model = Model.fitted(estimator, _STEPS_PER_ROUND)

    def affordable_rounds(self, steps: Steps) -> int:
        """As many rounds as keep the noise in the smallest candidate low. Linking every column is worth more noise."""
        columns = len(self._estimator.shape)
        for rounds in range(_ROUNDS_PER_COLUMN * columns, 1, -1):
            noise = self._all.noise_errors(steps.deviation(steps.curator.left / rounds)).min()
            if noise < self._model.total / (50 if rounds > 1.25 * columns else 15):
                return rounds
        return 1

    def candidates(self, deviation: float) -> list[Candidate]:
        """Those whose noise would be less than the total, and that keep the model within its size limit."""
        present = [axes for axes in self._estimator.measurements if len(axes) > 1]
        return [
            Candidate(axes, self._model.marginal(axes), noise, importance)
            for axes, noise, importance in zip(
                self._all.axes, self._all.noise_errors(deviation), self._all.importance, strict=True
            )
            if noise < self._model.total and SIZE_LIMIT.allows(self._estimator.shape, [*present, axes])
        ]

    def learn(self, measurement: Measurement) -> bool:
        expected = self._model.marginal(measurement.axes)
        self._estimator.add(measurement, expected)
        self._model = Model.fitted(self._estimator, _STEPS_PER_ROUND)
        return surprise(measurement, expected) > 2
