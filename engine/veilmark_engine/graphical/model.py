"""A fitted model: its counts, their margins and synthetic rows. All of it is DP output."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.graphical.counting import code_type, flat_cells
from veilmark_engine.graphical.estimation import Estimator, Measurement
from veilmark_engine.graphical.inference import Distribution, sum_onto
from veilmark_engine.graphical.pairs import largest_clique, pair_matrix
from veilmark_engine.graphical.workload import cell_count
from veilmark_engine.weights import Floats, Ints

# Nine in ten Gaussian or Laplace draws lie within 1.65 deviations. The rest allows for the error of the total.
_DEVIATIONS_FOR_90 = 1.9
_STAND_IN_ROWS = 100_000


class Model:
    """`total` is the noisy total weight, and `total_deviation` the standard deviation of its noise."""

    def __init__(self, distribution: Distribution, total: tuple[float, float], measured: Iterable[Measurement]) -> None:
        self.total, self.total_deviation = total
        self._distribution, self._shape = distribution, distribution.shape
        self._measured: dict[int, list[Measurement]] = {axis: [] for axis in range(len(self._shape))}
        for measurement in measured:
            for axis in measurement.axes:
                self._measured[axis].append(measurement)
        largest = max(joint.size for joint in distribution.joints)
        # The matrix of all pairs pays when the columns are many beside their categories.
        self._pairs_at_once = len(self._shape) ** 2 >= 4 * sum(self._shape) and largest <= largest_clique(self._shape)

    @classmethod
    def fitted(cls, estimator: Estimator, steps: int) -> "Model":
        return cls(estimator.fit(steps), estimator.total(), [*estimator.measurements.values(), *estimator.set_aside])

    def marginal(self, axes: Sequence[int]) -> Floats:
        """The counts over `axes`, with one dimension for each, in that order."""
        if len(axes) == 2 and self._pairs_at_once:
            starts, (a, b) = self._distribution.category_starts, axes
            return self.pair_counts[starts[a] : starts[a + 1], starts[b] : starts[b + 1]].copy()
        axes = tuple(axes)
        probabilities = self._distribution.marginal(axes)
        if probabilities is None:
            counts = np.bincount(flat_cells(self._stand_in, self._shape, axes), minlength=cell_count(self._shape, axes))
            probabilities = counts.reshape([self._shape[axis] for axis in axes]) / _STAND_IN_ROWS
        return self.total * probabilities

    def margin(self, axes: Sequence[int]) -> float | None:
        """A bound on the error of 90% of a marginal's cells, or None if no measurement holds that marginal.

        It joins the noise in the best such measurement with the distance that the model keeps from it.
        """
        wanted = set(axes)
        nearby = min((self._measured[axis] for axis in axes), key=len)
        holders = [measurement for measurement in nearby if wanted.issubset(measurement.axes)]
        if not holders:
            return None
        best = min(holders, key=lambda measurement: measurement.deviation**2 * measurement.counts.size)
        table = best.counts.reshape([self._shape[axis] for axis in best.axes])
        measured = sum_onto(table, best.axes, axes)
        deviation = best.deviation * math.sqrt(table.size / measured.size)
        distance = np.quantile(np.abs(self.marginal(axes) - measured), 0.9, method="higher")
        return math.hypot(_DEVIATIONS_FOR_90 * deviation, distance)

    def sample(self, rows: int) -> NDArray[np.signedinteger]:
        """Codes of shape (rows, columns), in random order, as 16-bit integers where they fit."""
        random = np.random.default_rng()  # post-processing: the model is already private
        columns = np.zeros((len(self._shape), rows), dtype=code_type(self._shape))
        for clique, conditional in zip(self._distribution.tree.cliques, self._distribution.conditionals, strict=True):
            cells = _deal(conditional, flat_cells(columns, self._shape, clique.shared), random)
            columns[list(clique.own)] = np.unravel_index(cells, [self._shape[axis] for axis in clique.own])
        return columns.T

    @cached_property
    def pair_counts(self) -> Floats:
        """The count that each two categories of different columns share."""
        return self.total * pair_matrix(self._distribution)

    @cached_property
    def _stand_in(self) -> NDArray[np.signedinteger]:
        return self.sample(_STAND_IN_ROWS).T


def _deal(conditional: Floats, groups: Ints, random: np.random.Generator) -> Ints:
    """Give each group's rows their cells, each cell within 1 of its expected count, in a fresh random order.

    Without the fresh order, columns that are independent in the model would line up in the rows.
    """
    sizes = np.bincount(groups, minlength=len(conditional))[:, None]
    running = np.minimum(np.floor(conditional.cumsum(axis=1) * sizes + random.random(sizes.shape)), sizes)
    running[:, -1:] = sizes
    counts = np.diff(running, axis=1, prepend=0).astype(np.int64)
    shuffled = random.permutation(len(groups))
    by_group = shuffled[np.argsort(groups[shuffled].astype(np.min_scalar_type(len(conditional))), kind="stable")]
    cells = np.empty(len(groups), dtype=np.int64)
    cells[by_group] = np.repeat(np.arange(counts.size) % counts.shape[1], counts.ravel())
    return cells
