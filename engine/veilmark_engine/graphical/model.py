"""A fitted model: its counts, their margins and synthetic rows. All of it is DP output."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.graphical.counting import SparseTable, code_type, flat_cells
from veilmark_engine.graphical.estimation import Estimator
from veilmark_engine.graphical.inference import Distribution
from veilmark_engine.graphical.pairs import largest_clique, pair_matrix
from veilmark_engine.mwem.answers import Reading, answer
from veilmark_engine.mwem.confidential import Measurement
from veilmark_engine.mwem.estimate import least_noisy
from veilmark_engine.mwem.queries import Query, cell_count
from veilmark_engine.mwem.rows import assign_cells
from veilmark_engine.weights import Floats, Histogram

# Nine in ten Gaussian or Laplace draws lie within 1.65 deviations. The rest allows for the error of the total.
_DEVIATIONS_FOR_90 = 1.9
_SAMPLED_ROWS = 100_000


class Model:
    """`total` is the noisy total weight, and `total_deviation` the standard deviation of its noise."""

    def __init__(
        self,
        distribution: Distribution,
        total: tuple[float, float],
        measured: Iterable[Measurement],
        direct: Mapping[Query, Reading] | None = None,
        columns: int | None = None,
    ) -> None:
        self.total, self.total_deviation = total
        self.distribution, self.shape, self._measured = distribution, distribution.shape, list(measured)
        self._direct, self.columns = direct or {}, columns or len(self.shape)  # any further ones are hidden causes
        self._has_small_cliques = max(joint.size for joint in distribution.joints) <= largest_clique(self.shape)
        # One matrix of all pairs is quicker than pair by pair when there are many columns with few categories.
        self._pairs_at_once = len(self.shape) ** 2 >= 4 * sum(self.shape) and self._has_small_cliques

    @classmethod
    def fitted(cls, estimator: Estimator, steps: int, direct: Mapping[Query, Reading] | None = None) -> "Model":
        return cls(
            estimator.fit(steps),
            estimator.total(),
            [*estimator.measurements.values(), *estimator.unfitted],
            direct,
            estimator.columns,
        )

    def marginal(self, axes: Sequence[int]) -> Floats:
        """The counts over `axes`, with one dimension for each, in that order."""
        if len(axes) == 2 and self._pairs_at_once:
            starts, (a, b) = self.distribution.category_starts, axes
            return self.pair_counts[starts[a] : starts[a + 1], starts[b] : starts[b + 1]].copy()
        axes = tuple(axes)
        probabilities = self.distribution.marginal(axes)
        if probabilities is None:
            counts = np.bincount(
                flat_cells(self._sampled_columns, self.shape, axes), minlength=cell_count(self.shape, axes)
            )
            probabilities = counts.reshape([self.shape[axis] for axis in axes]) / _SAMPLED_ROWS
        return self.total * probabilities

    def margin(self, axes: Sequence[int]) -> float | None:
        """A bound on the error of 90% of a marginal's cells, or None if no measurement holds that marginal.

        It joins the noise in the best such measurement with the distance that the model keeps from it.
        """
        if (best := least_noisy(self._measured, tuple(axes))) is None:
            return None
        distance = np.quantile(np.abs(self.marginal(axes) - best.values), 0.9, method="higher")
        return math.hypot(_DEVIATIONS_FOR_90 * best.deviation, distance)

    def answer(self, query: Query) -> tuple[Floats, Floats]:
        """A query's answers, NaN where withheld, and their 90% margins, NaN where they come from the model alone."""
        fitted = self.marginal(query.axes) if query.axes else np.array(self.total)
        return answer(query, fitted, self._measured, self._direct.get(query))

    def sample(self, rows: int) -> NDArray[np.signedinteger]:
        """Codes of shape (rows, columns), in random order, as 16-bit integers where they fit."""
        random = np.random.default_rng()  # post-processing: the model is already private
        columns = np.zeros((len(self.shape), rows), dtype=code_type(self.shape))
        for clique, conditional in zip(self.distribution.tree.cliques, self.distribution.conditionals, strict=True):
            cells = assign_cells(conditional, flat_cells(columns, self.shape, clique.shared), random)
            columns[list(clique.own)] = np.unravel_index(cells, [self.shape[axis] for axis in clique.own])
        return columns[: self.columns].T

    @cached_property
    def pair_counts(self) -> Floats:
        """The count that each two categories of different columns share."""
        if self._has_small_cliques:
            return self.total * pair_matrix(self.distribution)
        # `measure` and `never` can force a clique so large that the exact sums would take gigabytes.
        rows = Histogram(self._sampled_columns.T, np.ones(_SAMPLED_ROWS, dtype=np.int64))
        return np.asarray(self.total / _SAMPLED_ROWS * SparseTable(rows, self.shape[: self.columns]).pair_matrix)

    @cached_property
    def _sampled_columns(self) -> NDArray[np.signedinteger]:
        return self.sample(_SAMPLED_ROWS).T
