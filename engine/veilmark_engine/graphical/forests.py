"""With many candidates, the model is refitted only after a whole forest of them has been selected and measured."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.graphical.counting import SparseTable
from veilmark_engine.graphical.estimation import Estimator, surprise
from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.pairs import largest_clique
from veilmark_engine.graphical.structure import SizeLimit
from veilmark_engine.graphical.workload import MAX_LISTED, Candidates
from veilmark_engine.mwem.confidential import Candidate, Measurement, TableSteps
from veilmark_engine.weights import TICKS, Floats, Ints

_MODEL_CELLS, _CLIQUE_CELLS = 300_000, 100_000
_MOST_FORESTS = 5
_STEPS_PER_FOREST = 100

Steps = TableSteps[SparseTable]
Scores = Callable[[SparseTable], NDArray[Any]]


def room_to_grow(candidates: Candidates, estimator: Estimator) -> SizeLimit:
    """The size that a search among many candidates may add to the model as it now stands."""
    clique_cells = largest_clique(estimator.shape) if len(candidates.axes) > MAX_LISTED else _CLIQUE_CELLS
    return SizeLimit(_MODEL_CELLS, clique_cells).beyond(estimator.shape, estimator.links)


def measure_forests(steps: Steps, candidates: Candidates, estimator: Estimator) -> None:
    curator, as_matrix = steps.curator, len(candidates.axes) > MAX_LISTED
    limit = room_to_grow(candidates, estimator)
    small = candidates.cells <= limit.clique_cells
    selecting = Fraction(2, 5) if curator.budget.zcdp else Fraction(1, 2)
    picks = len(candidates.by_column) - 1
    forests = _affordable_forests(steps, candidates, estimator.total()[0], picks) if small.any() else 0
    while forests:
        model, share = Model.fitted(estimator, _STEPS_PER_FOREST), curator.left / forests
        for_later = curator.left - share
        penalties = candidates.noise_errors(steps.deviation(share * (1 - selecting) / picks))
        scores = (
            pair_scores(model, candidates, penalties)
            if as_matrix
            else _listed_scores(steps, model, candidates, penalties, small)
        )
        chosen = _select_forest(steps, candidates, small, cache(scores), share * selecting / picks)
        each = (curator.left - for_later) / len(chosen)
        added = _add_surprising(estimator, [steps.measure(candidates.axes[i], each) for i in chosen], model, limit)
        # After a forest that adds little, one last and sharper forest takes all that is left.
        forests = forests - 1 if added > len(chosen) / 20 else min(forests - 1, 1)


def pair_scores(model: Model, pairs: Candidates, penalties: Floats) -> Scores:
    """`TableSteps.scores` for all pairs of columns at once, in floats."""

    def scores(table: SparseTable) -> Floats:
        starts = np.cumsum([0, *model.shape[: model.columns]])
        own = np.s_[: starts[-1], : starts[-1]]  # no candidate holds a hidden cause
        starts, gaps = starts[:-1], np.abs(table.pair_matrix[own] - model.pair_counts[own] * TICKS)
        errors = np.add.reduceat(np.add.reduceat(gaps, starts, axis=1), starts, axis=0)[tuple(pairs.columns.T)]
        return np.asarray(pairs.importance * (errors - penalties * TICKS))

    return scores


def _listed_scores(
    steps: Steps, model: Model, candidates: Candidates, penalties: Floats, small: NDArray[np.bool_]
) -> Scores:
    """The score of each small candidate, at its place among all. The other places are never read."""
    listed = zip(candidates.axes, penalties, candidates.importance, small, strict=True)
    scores = steps.scores([Candidate(axes, model.marginal(axes), *terms) for axes, *terms, kept in listed if kept])
    return lambda table: scores(table)[np.cumsum(small) - 1]


def _affordable_forests(steps: Steps, candidates: Candidates, total: float, picks: int) -> int:
    """As many forests as leave the noise in a typical candidate under a twelfth of the total."""
    for forests in range(_MOST_FORESTS, 1, -1):
        deviation = steps.deviation(steps.curator.left / (2 * forests * picks))
        if np.median(candidates.noise_errors(deviation)) <= total / 12:
            return forests
    return 1


def _select_forest(
    steps: Steps, candidates: Candidates, small: NDArray[np.bool_], scores: Scores, share: Fraction
) -> list[int]:
    """Borůvka's method: the smallest group of linked columns selects a small candidate that links it to another."""

    def select(among: Ints) -> int:
        return int(among[steps.curator.select(lambda table: scores(table)[among], steps.sensitivity, share)])

    groups = {column: [column] for column in candidates.by_column}
    group_of = np.arange(max(groups) + 1)
    chosen = []
    while groups:
        label = min(groups, key=lambda key: len(groups[key]))
        is_open = np.zeros(len(candidates.axes), dtype=bool)
        for column in groups[label]:
            is_open[candidates.by_column[column]] = True
        among = np.flatnonzero(is_open)
        leaves = (group_of[candidates.columns[among]] != label).any(axis=1)
        among = among[leaves & small[among]]
        if not len(among):
            del groups[label]
            continue
        chosen.append(select(among))
        for other in set(group_of[candidates.columns[chosen[-1]]].tolist()) - {label}:
            group_of[groups[other]] = label
            groups[label] += groups.pop(other)
    return chosen


def _add_surprising(estimator: Estimator, measurements: list[Measurement], model: Model, limit: SizeLimit) -> int:
    """Add the measurements that the model misses by more than noise, the worst first, while the limit allows."""
    expected = {m.axes: model.marginal(m.axes) for m in measurements}
    surprises = {m.axes: surprise(m, expected[m.axes]) for m in measurements}
    new = [axes for axes in surprises if surprises[axes] > 3 and axes not in estimator.measurements]
    new.sort(key=lambda axes: -surprises[axes])
    added = limit.room_for(estimator.shape, estimator.links, new)
    modelled = {*estimator.measurements, *new[:added]}
    for measurement in measurements:
        if measurement.axes in modelled:
            estimator.add(measurement, expected[measurement.axes])
        else:
            estimator.unfitted.append(measurement)
    return added
