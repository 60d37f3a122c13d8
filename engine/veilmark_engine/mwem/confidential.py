"""The private steps of every table, dense or wide: measure a marginal, and select one that a model gets wrong."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.curator import Curator
from veilmark_engine.mwem.queries import Axes, Query, Shape, marginals
from veilmark_engine.mwem.rules import Mask
from veilmark_engine.mwem.sparse import is_sparse, threshold
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

# Two numbers of ticks within this bound can be subtracted without overflow. It is a weight of a billion.
MAX_TICKS = 4 * 10**18
_PART_BITS = 52  # a public part of a count is a whole number of 2⁻⁵²
_LEAST_PER_COUNT = 512  # parts of whole counts are kept this finely, which totals below 2⁵³ leave room for
_ROUNDS_PER_SPARSE = 3
# A sparse marginal's penalties: in thresholds for its error beyond them, and in deviations a cell for its whole error.
_THRESHOLDS_TO_GAIN, _NOISE_LEFT = 10, 0.35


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
    """A marginal with independent noise of this standard deviation on each cell, in multiples of `step`.

    Cells that are not `possible` are 0, with no noise.
    """

    axes: Axes
    values: Floats
    deviation: float
    step: float = 1 / TICKS
    gaussian: bool = False
    possible: Mask | None = None

    @property
    def noisy(self) -> Mask:
        return np.ones(self.values.shape, dtype=bool) if self.possible is None else self.possible


class Candidate(NamedTuple):
    """A marginal that may be selected. All is public: a model's `guess` at it, a `penalty` and an `importance` ≤ 1.

    A sparse one has a `threshold`, below which its measurement would not show a cell's error.
    """

    axes: Axes
    guess: Floats
    penalty: float
    importance: float = 1
    threshold: float | None = None


class Learner(Protocol):
    shape: Shape

    def candidates(self, deviation: float) -> Sequence[Candidate]:
        """The marginals that may be measured, with their penalties for noise of this standard deviation."""

    def learn(self, measurement: Measurement) -> bool:
        """Refit the model, and say whether the measurement told it something new."""


@dataclass(frozen=True)
class TableSteps(Generic[Held]):
    """One region's curator. A unit adds at most `sensitivity` ticks to its counts, and `per_count` ticks weigh 1."""

    curator: Curator[Held]
    sensitivity: int
    per_count: int = TICKS
    possible: Callable[[Axes], Mask | None] = lambda axes: None
    # For a run that was charged under a first version's name: nothing is measured first, or selected by a threshold.
    first_version: bool = False

    @property
    def max_weight(self) -> float:
        return self.sensitivity / self.per_count

    def deviation(self, share: Fraction) -> float:
        """The standard deviation, in weight, of each cell that is measured with this share."""
        return max(self.curator.deviation(self.max_weight, share), 1 / TICKS)

    def measure(self, axes: Axes, share: Fraction) -> Measurement:
        """Each row falls in one cell of a marginal, so a unit moves it by its own ticks in L1."""
        noisy = self.curator.measure(lambda counts: counts.marginals([axes])[axes], self.sensitivity, share)
        possible, gaussian = self.possible(axes), self.curator.budget.zcdp
        values = np.asarray((noisy if possible is None else noisy * possible) / self.per_count)
        return Measurement(axes, values, self.deviation(share), 1 / self.per_count, gaussian, possible)

    def measure_query(self, query: Query, share: Fraction) -> Measurement:
        """Measure the cells of `query.condensed`, which a unit moves by at most its own ticks in L1."""
        per_count = max(self.per_count, _LEAST_PER_COUNT)
        finer = per_count // self.per_count
        noisy = self.curator.measure(
            lambda counts: condense(counts.marginals([query.axes])[query.axes] * finer, query),
            self.sensitivity * finer,
            share,
        )
        axes, gaussian = query.condensed[0].axes, self.curator.budget.zcdp
        return Measurement(axes, noisy / per_count, self.deviation(share), 1 / per_count, gaussian)

    def scores(self, candidates: Sequence[Candidate]) -> Callable[[Counts], NDArray[Any]]:
        """The function that gives each candidate importance × (the L1 error of its guess − its penalty), in ticks.

        A sparse candidate's error counts in each cell only beyond its threshold, if that gives the higher score.
        Only public numbers are rounded, so a unit moves each score, up or down, by at most its own ticks.
        """

        def score(truth: Ints, candidate: Candidate) -> float:
            scale = min(self.per_count, MAX_TICKS / max(float(candidate.guess.sum()), 1))
            errors = np.abs(truth - np.rint(candidate.guess * scale).astype(np.int64))
            gain = int(errors.sum()) - int(candidate.penalty * self.per_count)
            if candidate.threshold is not None:
                floor = min(int(candidate.threshold * self.per_count), MAX_TICKS)
                gain = max(gain, int(np.maximum(errors - floor, 0).sum()) - _THRESHOLDS_TO_GAIN * floor)
            return candidate.importance * gain

        def score_all(counts: Counts) -> NDArray[Any]:
            truths = counts.marginals([candidate.axes for candidate in candidates])
            return np.array([score(truths[candidate.axes], candidate) for candidate in candidates], dtype=object)

        return score_all

    def select_and_measure(self, learner: Learner, rounds: int, selecting: Fraction) -> None:
        """Spend what is left in rounds that each select a marginal, with `selecting` of their share, and measure it.

        A round that teaches nothing, or has no candidate, halves the rounds that are left, and so sharpens them.
        A sparse marginal takes up to a column's share of the rounds at once, to keep its threshold low.
        """
        per_sparse = min(max(rounds // len(learner.shape), 1), _ROUNDS_PER_SPARSE)
        while rounds:
            share, used, taught = self.curator.left / rounds, 1, False
            most = min(per_sparse, rounds)
            offered = learner.candidates(self.deviation(share * (1 - selecting)))
            if offered := [self._with_threshold(each, share * (most - selecting)) for each in offered]:
                chosen = offered[self.curator.select(self.scores(offered), self.sensitivity, share * selecting)]
                used = 1 if chosen.threshold is None else most
                taught = learner.learn(self.measure(chosen.axes, share * (used - selecting)))
            rounds = rounds - used if taught else min(rounds // 2, rounds - used)

    def _with_threshold(self, candidate: Candidate, share: Fraction) -> Candidate:
        cells, deviation = candidate.guess.size, self.deviation(share)
        if self.first_version or not is_sparse(cells, candidate.penalty / cells / 3, float(candidate.guess.sum())):
            return candidate
        penalty = _NOISE_LEFT * deviation * np.count_nonzero(candidate.guess)
        return candidate._replace(penalty=penalty, threshold=threshold(cells, deviation, self.curator.budget.zcdp))


def condense(ticks: Ints, query: Query) -> Ints:
    """The cells of `query.condensed`, from the ticks of the marginal on its axes.

    Each group's part is summed in Python's integers and rounded once. So d more ticks move a sum's cell by at most d,
    and raise a mean's two cells by whole numbers that add up to d.
    """
    parts = np.rint(np.clip(query.condensed[1], -1, 1) * 2**_PART_BITS).astype(np.int64)
    ticks = ticks if query.counted is None else ticks * (query.counted > 0)
    summed = tuple(place for place, axis in enumerate(query.axes) if axis not in query.kept)
    products = np.sum(np.multiply(ticks, parts, dtype=object), axis=summed)
    taken = np.array((products + 2 ** (_PART_BITS - 1)) >> _PART_BITS, dtype=np.int64)
    return np.stack([ticks.sum(axis=summed) - taken, taken] if query.mean else [taken], axis=-1)
