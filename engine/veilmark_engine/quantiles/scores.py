"""The scores for a set of ordered points. Lower is better, and a draw has the density prior × exp(−rate × score).

The points cut a region into gaps: before the first point, between each pair, and after the last. A row lies in one
gap, or is shared between gaps in parts that add up to its weight. With each score, adding a unit of weight w changes
the scores of all outcomes by amounts that lie within a range of w. So no probability changes by more than a factor of
exp(rate × w).
"""

from dataclasses import dataclass

import numpy as np

from veilmark_engine.quantiles.ranks import Points, Ranks
from veilmark_engine.weights import Floats


def excess(ranks: Ranks, points: Points, targets: Floats) -> float:
    """Σ max(0, weight in a gap − that gap's public target). Adding a unit raises it by between 0 and its weight."""
    gaps = np.diff(ranks.at(points), prepend=0.0, append=ranks.total)
    return float(np.maximum(gaps - targets, 0).sum())


def rank_distance(ranks: Ranks, candidates: Points, quantiles: Floats) -> Floats:
    """For each row of ordered points, a weighted sum of |a point's rank − its quantile q × the total weight|.

    A row moves a term by at most (1 − q) of its weight if it lies before the point, and by q of it if after. Summed,
    that is largest for a row before all the points or after them all. The sum is scaled so that this is half the row's
    weight, up or down. Central quantiles weigh most, as they say most about where the region lies.
    """
    importance = np.minimum(quantiles, 1 - quantiles)
    importance /= 2 * max(importance @ quantiles, importance @ (1 - quantiles))
    return np.asarray(np.abs(ranks.at(candidates) - quantiles * ranks.total) @ importance)


@dataclass(frozen=True)
class Imbalance:
    """½ Σ |weight in a gap − its share × T|, where T is `total` or, without one, the number that makes this least.

    For every T, adding a unit moves the sum by at most its weight, up or down, and so it moves the least sum by no
    more. The ½ brings that range to one weight.
    """

    shares: Floats  # of the gaps; they add up to 1
    total: float | None = None
    nudge: float = 0.0  # every point is scored as if this much more weight lay before it

    def score(self, point_ranks: Floats, region_weights: Floats) -> Floats:
        """One score for each row of points' ranks, in a region of that row's total weight."""
        gaps = np.diff(point_ranks + self.nudge, prepend=0.0, append=region_weights[:, None])
        # The sum is convex and piecewise linear in T, so it is least where one of its terms is 0.
        totals = gaps / self.shares if self.total is None else np.full((len(gaps), 1), self.total)
        return np.asarray(np.abs(gaps[:, None] - totals[..., None] * self.shares).sum(axis=2).min(axis=1) / 2)
