"""Which marginals to measure, and with what share. Only public and noised values decide: the data is the curator's."""

import math
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.graphical.curator import Curator
from veilmark_engine.graphical.estimation import Estimator
from veilmark_engine.graphical.forests import measure_forests
from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.structure import Cap
from veilmark_engine.graphical.workload import FEW_COLUMNS, Candidates, Shape, Workload, check_workload
from veilmark_engine.weights import Histogram, Ints

_CAP = Cap(cells=100_000, clique_cells=100_000)
_COUNT_SHARE = Fraction(1, 50)
_ROUNDS_PER_COLUMN = 3
_STEPS_PER_ROUND, _FINAL_STEPS = 25, 500


def fit(histogram: Histogram, shape: Shape, workload: Workload, sensitivity: int, budget: Budget) -> Model:
    """Fit a model to a histogram of which one unit holds at most `sensitivity` ticks.

    It spends exactly `budget`: the curator hands out shares that add up to 1, and the last step takes what is left.
    """
    check_workload(shape, workload)
    curator = Curator(histogram, shape, Candidates.of(shape, workload), sensitivity, budget)
    estimator = Estimator(shape)
    if not curator.candidates.axes:
        _measure_columns(curator, estimator, Fraction(1))
    elif _whole_table_is_best(curator):
        estimator.add(curator.measure(tuple(range(len(shape))), curator.left))
    elif curator.candidates.are_few:
        _measure_columns(curator, estimator, Fraction(1, 3 if sum(shape) > 4 * len(shape) else 6))
        _measure_one_at_a_time(curator, estimator)
    else:
        _measure_columns(curator, estimator, Fraction(1, 6))
        measure_forests(curator, estimator)
    if curator.left:  # no candidate was small enough to measure
        _measure_columns(curator, estimator, curator.left)
    return Model.fitted(estimator, _FINAL_STEPS)


def _whole_table_is_best(curator: Curator) -> bool:
    """Whether one measurement of every cell beats many of marginals. If it may, a noisy count decides."""
    cells, sizes = math.prod(curator.shape), curator.candidates.cells
    if cells > _CAP.cells or len(curator.shape) > FEW_COLUMNS:
        return False
    whole, split = curator.deviation(Fraction(1)), curator.deviation(Fraction(1, len(sizes)))
    if whole * np.sqrt(cells * sizes).sum() > split * sizes.sum():
        return False
    return float(curator.measure((), _COUNT_SHARE).counts[0]) > 2 * whole * cells


def _measure_columns(curator: Curator, estimator: Estimator, share: Fraction) -> None:
    """Measure each column, with the split that makes the sum of their L1 errors least."""
    parts = [round(10 * size ** (2 / 3 if curator.zcdp else 1 / 2)) for size in curator.shape]
    per_part = share / sum(parts)
    for axis, part in enumerate(parts):
        estimator.add(curator.measure((axis,), part * per_part))


def _measure_one_at_a_time(curator: Curator, estimator: Estimator) -> None:
    """Select, measure and refit, after AIM. A round that teaches nothing makes the later ones fewer and sharper."""
    selecting = Fraction(1, 10) if curator.zcdp else Fraction(1, 4)
    model = Model.fitted(estimator, _STEPS_PER_ROUND)
    rounds = _affordable_rounds(curator, model.total)
    while rounds:
        share = curator.left / rounds
        penalty = curator.noise_errors(share * (1 - selecting))
        among = _within_cap(curator, estimator, np.flatnonzero(penalty < model.total))
        if not len(among):
            rounds //= 2
            continue
        chosen = curator.select(curator.score(model, among, penalty), among, share * selecting)
        measurement = curator.measure(curator.candidates.axes[chosen], share * (1 - selecting))
        expected = model.marginal(measurement.axes).ravel()
        estimator.add(measurement, expected)
        model = Model.fitted(estimator, _STEPS_PER_ROUND)
        rounds = rounds - 1 if measurement.surprise(expected) > 2 else rounds // 2


def _affordable_rounds(curator: Curator, total: float) -> int:
    """As many rounds as keep the noise in the smallest candidate low. Linking every column is worth more noise."""
    columns = len(curator.shape)
    for rounds in range(_ROUNDS_PER_COLUMN * columns, 1, -1):
        if curator.noise_errors(curator.left / rounds).min() < total / (50 if rounds > 1.25 * columns else 15):
            return rounds
    return 1


def _within_cap(curator: Curator, estimator: Estimator, among: Ints) -> Ints:
    present = [axes for axes in estimator.measurements if len(axes) > 1]
    return among[[_CAP.allows(curator.shape, [*present, curator.candidates.axes[index]]) for index in among]]
