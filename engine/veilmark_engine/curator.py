"""The one object that holds a task's confidential data and its budget. Whatever its steps return is DP output.

A step takes a function of the data, that function's sensitivity, and a share of the budget. The caller vouches for two
things: one unit moves the function by at most the sensitivity, and the function keeps nothing of what it sees.

A unit that moves a step's function by only a part of the sensitivity loses at most that part of the step's share. That
holds whichever earlier answers chose the step and its share, so losses add up over steps and over regions.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Floats, Ints

Data = TypeVar("Data")
Part = TypeVar("Part")
Drawn = TypeVar("Drawn")


class Overspent(AssertionError):
    """A mechanism asked for more of its budget than is left. This is a bug, never a fault in the input."""


class Curator(Generic[Data]):
    """Every `share` is a fraction of `budget`, and together they cannot pass 1. `left` is the share not yet spent."""

    def __init__(self, data: Data, budget: Budget) -> None:
        self._data, self.budget, self.left = data, budget, Fraction(1)

    def deviation(self, sensitivity: float, share: Fraction) -> float:
        """The standard deviation of the noise that `measure` would add to each number. Asking costs nothing."""
        return noise.deviation(sensitivity, self.budget.share(share))

    def measure(self, query: Callable[[Data], Ints], sensitivity: int, share: Fraction) -> Ints:
        """Add noise to whole numbers, of a public shape, that one unit moves by at most `sensitivity` in L1."""
        budget = self._spend(share)
        return noise.measure(query(self._data), sensitivity, budget)

    def select(
        self,
        score: Callable[[Data], NDArray[Any]],
        sensitivity: int,
        share: Fraction,
        *,
        monotone: bool = False,
        log_prior: Floats | float = 0.0,
    ) -> int:
        """Draw the index of a high score by the exponential mechanism. One unit moves each by at most `sensitivity`.

        The log-ratios of the probabilities then span at most ε. Scores are `monotone` if adding a unit moves them all
        the same way, which halves that span and so doubles the rate. `log_prior` must be public.
        """
        rate = self._spend(share).softmax_epsilon / (sensitivity if monotone else 2 * sensitivity)
        scores = score(self._data)
        # Whole-number scores are subtracted exactly before they become floats.
        return noise.softmax_choice((scores - scores.max()).astype(np.float64) * float(rate) + log_prior)

    def sample(self, sampler: Callable[[Data, Fraction], Drawn], share: Fraction) -> Drawn:
        """Run an exponential mechanism that has its own sampler, as `sampler(data, ε)`.

        The sampler must keep the span of its log-probability ratios within that ε, and return only what it drew.
        """
        epsilon = self._spend(share).softmax_epsilon
        return sampler(self._data, epsilon)

    def first_above(
        self, queries: Callable[[Data], Ints], sensitivity: int, share: Fraction, *, monotone: bool = False
    ) -> int:
        """The index of the first whole number that is at least 0 after noise, or their count if none is.

        This is the sparse-vector search (Lyu, Su and Li 2017, Algorithm 1 with one answer): subtract the threshold in
        `queries`. One unit moves each number by at most `sensitivity`, and all the same way if they are `monotone`.
        Half of ε hides the threshold and half the number at which the search stops, however many there are.
        """
        scale = 2 * sensitivity / self._spend(share).pure_epsilon
        threshold = noise.add_laplace(np.zeros(1, dtype=np.int64), scale)
        above = noise.add_laplace(queries(self._data), scale if monotone else 2 * scale) >= threshold
        return int(np.argmax(np.append(above, True)))

    def delegate(self, view: Callable[[Data], Part], share: Fraction) -> "Curator[Part]":
        """Hand `share` to a new curator of `view(data)`, as its whole budget."""
        return self.split(lambda data: [view(data)], share)[0]

    def split(self, parts: Callable[[Data], Iterable[Part]], share: Fraction) -> "list[Curator[Part]]":
        """A curator for each of a public list of disjoint parts, such as regions. Each may spend all of `share`.

        Together they cost `share` once, provided that a unit has fractions, one for each part and adding up to at most
        1, such that it moves every step on a part by at most that fraction of the step's sensitivity.
        """
        budget = self._spend(share)
        return [Curator(part, budget) for part in parts(self._data)]

    def _spend(self, share: Fraction) -> Budget:
        if not 0 < share <= self.left:
            raise Overspent(f"a step asked for {share} of the budget, and {self.left} is left")
        self.left -= share
        return self.budget.share(share)
