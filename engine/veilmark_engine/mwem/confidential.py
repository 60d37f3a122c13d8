"""The confidential table, and the steps that spend budget on it. Whatever they return is DP output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.mwem.queries import Axes, Shape, marginal
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

# Two numbers of ticks within this bound can be subtracted without overflow. It is a weight of a billion.
MAX_TICKS = 4 * 10**18


@dataclass(frozen=True, eq=False)
class Measurement:
    """A marginal with independent noise on each cell, in weight. The noise is a multiple of `step`."""

    axes: Axes
    values: Floats
    deviation: float
    step: float
    gaussian: bool


@dataclass(frozen=True, eq=False)
class Table:
    """Whole ticks per cell, `per_count` of them in a weight of 1. A unit adds at most `sensitivity` in all."""

    ticks: Ints
    sensitivity: int = 1
    per_count: int = 1

    @classmethod
    def of(cls, histogram: Histogram, shape: Shape, max_weight: int) -> "Table":
        ticks = np.zeros(shape, dtype=np.int64)
        ticks[tuple(histogram.cells.reshape(-1, len(shape)).astype(np.intp).T)] = histogram.ticks
        return cls(ticks, max_weight * TICKS, TICKS)

    @property
    def max_weight(self) -> float:
        return self.sensitivity / self.per_count

    def measure(self, axes: Axes, budget: Budget) -> Measurement:
        """Each row falls in one cell of a marginal, so a unit moves it by its own weight in L1."""
        noisy = noise.measure(np.atleast_1d(marginal(self.ticks, axes)), self.sensitivity, budget)
        values = (noisy / self.per_count).reshape([self.ticks.shape[axis] for axis in axes])
        return Measurement(axes, values, noise.deviation(self.max_weight, budget), 1 / self.per_count, budget.zcdp)


def distance(ticks: Ints, guess: Floats) -> int:
    """The L1 distance to a public guess. Only the guess is rounded, so a unit moves it by at most its own ticks."""
    return int(np.abs(ticks - np.rint(guess).astype(np.int64)).sum())


def choose(scores: Ints | Sequence[int], sensitivity: int, budget: Budget) -> int:
    """The exponential mechanism on whole-number scores that a unit moves, up or down, by at most `sensitivity`.

    The log-probability ratios then span at most ε, and a lighter unit's span is less in proportion.
    """
    exact = scores if isinstance(scores, np.ndarray) else np.array(scores, dtype=object)
    behind = (exact - exact.max()).astype(np.float64)
    return noise.softmax_choice(behind * float(budget.softmax_epsilon / (2 * sensitivity)))
