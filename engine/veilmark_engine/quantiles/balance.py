"""A score for ordered points: how far the gaps between them are from their shares of one total."""

from dataclasses import dataclass

import numpy as np

from veilmark_engine.weights import Floats


@dataclass(frozen=True)
class Balance:
    """Half of Σ |weight in a gap − its share × total|, at a given total or else at the total that makes it least.

    A row lies in one gap, so for every total it moves the sum by at most its weight, up or down. The least sum then
    moves by no more. With the half, the changes of all outcomes' scores lie within a range of that weight.
    """

    shares: Floats  # they add up to 1
    total: float | None = None
    nudge: float = 0.0  # every point is scored as if this much more weight lay before it

    def score(self, ranks: Floats, weights: Floats) -> Floats:
        """For each row of points' ranks, on a line of that row's weight."""
        gaps = np.diff(ranks + self.nudge, prepend=0.0, append=weights[:, None])
        # The sum is convex in the total and straight between these, where one of its terms is 0.
        totals = gaps / self.shares if self.total is None else np.full((len(gaps), 1), self.total)
        return np.asarray(np.abs(gaps[:, None] - totals[..., None] * self.shares).sum(axis=2).min(axis=1) / 2)

    def centres(self, weight: float) -> Floats:
        """The ranks that give each gap its share of this weight."""
        return np.cumsum(self.shares)[:-1] * weight - self.nudge
