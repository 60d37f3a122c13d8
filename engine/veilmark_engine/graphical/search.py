"""Which marginals of a wide table to measure, and with what share. Only public and noisy values decide."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.errors import BadInput
from veilmark_engine.graphical.causes import add_hidden_causes
from veilmark_engine.graphical.counting import SparseTable
from veilmark_engine.graphical.estimation import Estimator, surprise
from veilmark_engine.graphical.forests import measure_forests, room_to_grow
from veilmark_engine.graphical.inference import FOUND_EMPTY, Tree
from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.structure import SizeLimit, clique_sizes
from veilmark_engine.graphical.workload import FEW_COLUMNS, Candidates, Workload, check_workload
from veilmark_engine.mwem.answers import Reading
from veilmark_engine.mwem.confidential import Candidate, Measurement, TableSteps
from veilmark_engine.mwem.queries import Axes, Query, Shape
from veilmark_engine.mwem.required import Required, measure_required
from veilmark_engine.mwem.rules import NOTHING_POSSIBLE, Mask, Rule, possible_cells, rule_axes
from veilmark_engine.weights import TICKS, Histogram

SIZE_LIMIT = SizeLimit(cells=100_000, clique_cells=100_000)
MAX_REQUIRED_CELLS = 1_000_000
_MOST_GROWTH, _SIGNAL_PER_GROWTH = 4, 10_000
_COUNT_SHARE = Fraction(1, 50)
_ROUNDS_PER_COLUMN = 3
_CELLS_OF_NOISE = 8  # a thresholded marginal keeps about the noise of so many cells
_DENSELY_RELATED = 20  # candidates per column, from which links alone may not keep what the workload asks for
_STEPS_PER_ROUND, _FINAL_STEPS = 25, 500
_MOST_REFITS = 40  # while the required marginals are added

Steps = TableSteps[SparseTable]


def fit(
    histogram: Histogram,
    shape: Shape,
    workload: Workload,
    sensitivity: int,
    budget: Budget,
    *,
    queries: Sequence[Query] = (),
    measure: Sequence[Axes] = (),
    never: Sequence[Rule] = (),
    first_version: bool = False,
) -> Model:
    """Fit a model to a histogram of which one unit holds at most `sensitivity` ticks. It spends all of `budget`."""
    check_workload(shape, workload)
    curator = Curator(SparseTable(histogram, shape), budget)

    def possible(axes: Axes) -> Mask | None:
        """A hidden cause is a column beyond `shape`, of which the rules say nothing."""
        return possible_cells(shape, axes, never) if never and all(axis < len(shape) for axis in axes) else None

    steps = TableSteps(curator, sensitivity, TICKS, possible, first_version)
    queries = () if first_version else queries
    candidates, estimator = Candidates.of(shape, workload, budget.zcdp), Estimator(shape, never)
    required, direct = Required(shape, queries, measure), {}
    if candidates.axes and not (queries or measure) and _whole_table_is_best(steps, shape, candidates):
        estimator.add(steps.measure(tuple(range(len(shape))), curator.left))
    elif candidates.axes or queries or measure:
        is_few = candidates.axes and candidates.are_few
        _measure_columns(
            steps, estimator, Fraction(1, 3 if is_few and sum(shape) > 4 * len(shape) and not measure else 6)
        )
        direct = _measure_required(steps, estimator, required)
        if is_few:
            limit = SIZE_LIMIT if first_version else _grown_limit(steps, estimator)
            learner = _WideLearner(candidates, estimator, limit, first_version)
            steps.select_and_measure(learner, learner.affordable_rounds(steps), Fraction(1, 10 if budget.zcdp else 4))
        elif candidates.axes:
            if len(candidates.axes) > _DENSELY_RELATED * len(shape) and not first_version:
                steps = add_hidden_causes(steps, estimator, room_to_grow(candidates, estimator))
            measure_forests(steps, candidates, estimator)
    if steps.curator.left:  # there is no candidate, or none small enough to measure
        _measure_columns(steps, estimator, steps.curator.left)
    return Model.fitted(estimator, _FINAL_STEPS, direct)


def check_required(shape: Shape, measure: Sequence[Axes], never: Sequence[Rule]) -> None:
    """Refuse marginals and rules that the model cannot hold together, and rules that leave nothing possible."""
    if (cells := sum(clique_sizes(shape, [*measure, *rule_axes(never)]))) > MAX_REQUIRED_CELLS:
        raise BadInput(
            f"`measure` and `never` tie the columns together in tables of {cells:,} cells, and the limit is "
            f"{MAX_REQUIRED_CELLS:,}: use fewer categories, or fewer links between the largest columns"
        )
    if never:
        ruled = {axes: ~possible_cells(shape, axes, never).ravel() for axes in rule_axes(never)}
        broken = np.concatenate(list(ruled.values()))
        if Tree(shape, list(ruled)).marginals(FOUND_EMPTY * broken)[broken].any():
            raise BadInput(NOTHING_POSSIBLE)


def _measure_required(steps: Steps, estimator: Estimator, required: Required) -> dict[Query, Reading]:
    """Those of `measure` always join the model. Those of queries do while it stays within its size limit."""
    left, shape = steps.curator.left, estimator.shape
    shares = required.shares(
        lambda share: steps.deviation(left * share), steps.curator.budget.zcdp, estimator.total()[0]
    )
    taken, direct = measure_required(steps, shares)
    limit = SIZE_LIMIT.beyond(shape, [*estimator.links, *required.marginals])
    for place, measurement in enumerate(taken):
        if place % math.ceil(len(taken) / _MOST_REFITS) == 0:
            model = Model.fitted(estimator, _STEPS_PER_ROUND)
        if measurement.axes in required.marginals or limit.allows(shape, [*estimator.links, measurement.axes]):
            estimator.add(measurement, model.marginal(measurement.axes))
        else:
            estimator.unfitted.append(measurement)
    return direct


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


def _grown_limit(steps: Steps, estimator: Estimator) -> SizeLimit:
    """The size limit, raised where the noisy total is large beside the noise. Elsewhere more cells only cost time."""
    signal = estimator.total()[0] / steps.deviation(Fraction(1))
    growth = min(max(signal / _SIGNAL_PER_GROWTH, 1), _MOST_GROWTH)
    return SizeLimit(int(growth * SIZE_LIMIT.cells), int(growth * SIZE_LIMIT.clique_cells))


class _WideLearner:
    """Refits the model after each measurement, as AIM does (McKenna et al. 2022)."""

    def __init__(self, candidates: Candidates, estimator: Estimator, limit: SizeLimit, first_version: bool) -> None:
        self._thresholds = not first_version
        self.shape, self._all, self._estimator = estimator.shape, candidates, estimator
        self._model = Model.fitted(estimator, _STEPS_PER_ROUND)
        self._limit = limit.beyond(estimator.shape, estimator.links)
        self._too_large: set[Axes] = set()

    def affordable_rounds(self, steps: Steps) -> int:
        """As many rounds as keep the noise in the smallest candidate low. Linking every column is worth more noise."""
        columns, total = len(self.shape), self._model.total
        for rounds in range(_ROUNDS_PER_COLUMN * columns, 1, -1):
            deviation = steps.deviation(steps.curator.left / rounds)
            noise = self._all.noise_errors(deviation).min()
            # A threshold removes most of the noise from a marginal of many cells.
            noise = min(noise, _CELLS_OF_NOISE * deviation) if self._thresholds and rounds <= columns else noise
            if noise < total / (50 if rounds > 1.25 * columns else 15):
                return rounds
        return 1

    def candidates(self, deviation: float) -> list[Candidate]:
        """Those that keep the model within its size limit. Cells that cannot occur bring no noise."""
        offered, links, noises = [], self._estimator.links, self._all.noise_errors(deviation)
        for axes, noise, importance in zip(self._all.axes, noises, self._all.importance, strict=True):
            if noise >= self._model.total and not self._thresholds:
                continue
            if axes in self._too_large or not self._limit.allows(self.shape, [*links, axes]):
                self._too_large.add(axes)
                continue
            guess = self._model.marginal(axes)
            offered.append(Candidate(axes, guess, noise * np.count_nonzero(guess) / guess.size, importance))
        return offered

    def learn(self, measurement: Measurement) -> bool:
        expected = self._model.marginal(measurement.axes)
        self._estimator.add(measurement, expected)
        self._model = Model.fitted(self._estimator, _STEPS_PER_ROUND)
        return surprise(measurement, expected) > 2
