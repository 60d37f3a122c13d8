"""The private steps of every table, dense or wide: measure a marginal, and select one that a model gets wrong."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.curator import Curator
from veilmark_engine.mwem.queries import Axes, Shape, marginals
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

# Two numbers of ticks within this bound can be subtracted without overflow. It is a weight of a billion.
MAX_TICKS = 4 * 10**18


class Counts(Protocol):
    def marginals(self, wanted: Collection[Axes]) -> dict[Axes, Ints]:
        """The confidential ticks in each cell of at least the `wanted` marginals."""


Held = TypeVar("Held", bound=Counts)


@dataclass(frozen=True, eq=False)
class Table:
    """A dense table: whole ticks per cell, `per_count` of them in a weight of 1. A unit adds at most `sensitivity`."""

    ticks: Ints
    sensitivity: int = 1
    per_count: int = 1
    _summed: dict[Axes, Ints] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, histogram: Histogram, shape: Shape, max_weight: int) -> "Table":
        ticks = np.zeros(shape, dtype=np.int64)
        ticks[tuple(histogram.cells.reshape(-1, len(shape)).astype(np.intp).T)] = histogram.ticks
        return cls(ticks, max_weight * TICKS, TICKS)

    def marginals(self, wanted: Collection[Axes]) -> dict[Axes, Ints]:
        self._summed.update(marginals(self.ticks, set(wanted) - set(self._summed)))
        return self._summed


@dataclass(frozen=True, eq=False)
class Measurement:
    """A marginal with independent noise of this standard deviation on each cell, in multiples of `step`."""

    axes: Axes
    values: Floats
    deviation: float
    step: float = 1 / TICKS
    gaussian: bool = False


class Candidate(NamedTuple):
    """A marginal that may be selected. All is public: a model's `guess` at it, a `penalty` and an `importance` ≤ 1."""

    axes: Axes
    guess: Floats
    penalty: float
    importance: float = 1


class Learner(Protocol):
    def candidates(self, deviation: float) -> Sequence[Candidate]:
        """The marginals that are worth measuring with noise of this standard deviation."""

    def learn(self, measurement: Measurement) -> bool:
        """Refit the model, and say whether the measurement told it something new."""


@dataclass(frozen=True)
class TableSteps(Generic[Held]):
    """One region's curator. A unit adds at most `sensitivity` ticks to its counts, and `per_count` ticks weigh 1."""

    curator: Curator[Held]
    sensitivity: int
    per_count: int = TICKS

    @property
    def max_weight(self) -> float:
        return self.sensitivity / self.per_count

    def deviation(self, share: Fraction) -> float:
        """The standard deviation, in weight, of each cell that is measured with this share."""
        return max(self.curator.deviation(self.max_weight, share), 1 / TICKS)

    def measure(self, axes: Axes, share: Fraction) -> Measurement:
        """Each row falls in one cell of a marginal, so a unit moves it by its own ticks in L1."""
        noisy = self.curator.measure(lambda counts: counts.marginals([axes])[axes], self.sensitivity, share)
        values = np.asarray(noisy / self.per_count)
        return Measurement(axes, values, self.deviation(share), 1 / self.per_count, self.curator.budget.zcdp)

    def scores(self, candidates: Sequence[Candidate]) -> Callable[[Counts], NDArray[Any]]:
        """The function that gives each candidate importance × (the L1 error of its guess − its penalty), in ticks.

        Only public numbers are rounded, so a unit moves each score, up or down, by at most its own ticks.
        """

        def score(truth: Ints, candidate: Candidate) -> float:
            scale = min(self.per_count, MAX_TICKS / max(float(candidate.guess.sum()), 1))
            error = int(np.abs(truth - np.rint(candidate.guess * scale).astype(np.int64)).sum())
            return candidate.importance * (error - int(candidate.penalty * self.per_count))

        def score_all(counts: Counts) -> NDArray[Any]:
            truths = counts.marginals([candidate.axes for candidate in candidates])
            return np.array([score(truths[candidate.axes], candidate) for candidate in candidates], dtype=object)

        return score_all

    def select_and_measure(self, learner: Learner, rounds: int, selecting: Fraction) -> None:
        """Spend what is left in rounds that each select a marginal, with `selecting` of their share, and measure it.

        A round that teaches nothing, or has no candidate, halves the rounds that are left, and so sharpens them.
        """
        while rounds:
            share, taught = self.curator.left / rounds, False
            if candidates := learner.candidates(self.deviation(share * (1 - selecting))):
                chosen = candidates[self.curator.select(self.scores(candidates), self.sensitivity, share * selecting)]
                taught = learner.learn(self.measure(chosen.axes, share * (1 - selecting)))
            rounds = rounds - 1 if taught else rounds // 2
