"""With many candidates, the model is refitted only after a whole forest of them has been selected and measured."""

from bisect import bisect_left
from fractions import Fraction

import numpy as np

from veilmark_engine.graphical.curator import Curator, Scores
from veilmark_engine.graphical.estimation import Estimator, Measurement
from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.pairs import largest_clique
from veilmark_engine.graphical.structure import Cap
from veilmark_engine.graphical.workload import MAX_LISTED

_MODEL_CELLS, _CLIQUE_CELLS = 300_000, 100_000
_MOST_FORESTS = 5
_STEPS_PER_FOREST = 100


def measure_forests(curator: Curator, estimator: Estimator) -> None:
    candidates = curator.candidates
    cap = Cap(_MODEL_CELLS, largest_clique(curator.shape) if len(candidates.axes) > MAX_LISTED else _CLIQUE_CELLS)
    small_enough = np.flatnonzero(candidates.cells <= cap.clique_cells)
    selecting = Fraction(2, 5) if curator.zcdp else Fraction(1, 2)
    picks = len(candidates.by_column) - 1
    forests = _affordable_forests(curator, estimator.total()[0], picks) if len(small_enough) else 0
    while forests:
        model = Model.fitted(estimator, _STEPS_PER_FOREST)
        share = curator.left / forests
        for_later = curator.left - share
        scores = curator.score(model, small_enough, curator.noise_errors(share * (1 - selecting) / picks))
        chosen = _select_forest(curator, scores, share * selecting / picks, cap)
        each = (curator.left - for_later) / len(chosen)
        added = _add_surprising(estimator, [curator.measure(candidates.axes[i], each) for i in chosen], model, cap)
        # After a forest that adds little, one last and sharper forest takes all that is left.
        forests = forests - 1 if added > len(chosen) / 20 else min(forests - 1, 1)


def _affordable_forests(curator: Curator, total: float, picks: int) -> int:
    """As many forests as leave the noise in a typical candidate under a twelfth of the total."""
    forests = _MOST_FORESTS
    while forests > 1 and np.median(curator.noise_errors(curator.left / (2 * forests * picks))) > total / 12:
        forests -= 1
    return forests


def _select_forest(curator: Curator, scores: Scores, share: Fraction, cap: Cap) -> list[int]:
    """Borůvka's method: the smallest group of linked columns selects a candidate that links it to another."""
    candidates = curator.candidates
    groups = {column: [column] for column in candidates.by_column}
    group_of = np.arange(len(curator.shape))
    chosen = []
    while groups:
        label = min(groups, key=lambda key: len(groups[key]))
        is_open = np.zeros(len(candidates.axes), dtype=bool)
        for column in groups[label]:
            is_open[candidates.by_column[column]] = True
        among = np.flatnonzero(is_open)
        leaves = (group_of[candidates.columns[among]] != label).any(axis=1)
        among = among[leaves & (candidates.cells[among] <= cap.clique_cells)]
        if not len(among):
            del groups[label]
            continue
        chosen.append(curator.select(scores, among, share))
        for other in set(group_of[candidates.columns[chosen[-1]]].tolist()) - {label}:
            group_of[groups[other]] = label
            groups[label] += groups.pop(other)
    return chosen


def _add_surprising(estimator: Estimator, measurements: list[Measurement], model: Model, cap: Cap) -> int:
    """Add the measurements that the model misses by more than noise, the worst first, while the cap allows."""
    expected = {m.axes: model.marginal(m.axes).ravel() for m in measurements}
    surprise = {m.axes: m.surprise(expected[m.axes]) for m in measurements}
    new = [axes for axes in surprise if surprise[axes] > 3 and axes not in estimator.measurements]
    new.sort(key=lambda axes: -surprise[axes])

    def is_too_many(count: int) -> bool:
        return not cap.allows(estimator.shape, [*estimator.measurements, *new[:count]])

    added = bisect_left(range(1, len(new) + 1), True, key=is_too_many) if is_too_many(len(new)) else len(new)
    modelled = {*estimator.measurements, *new[:added]}
    for measurement in measurements:
        if measurement.axes in modelled:
            estimator.add(measurement, expected[measurement.axes])
        else:
            estimator.set_aside.append(measurement)
    return added
