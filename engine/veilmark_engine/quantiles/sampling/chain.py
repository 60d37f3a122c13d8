"""The proposals of the `spaced` sampler: lower bounds on the imbalance that are constant on bins.

A point is binned by its offset from its ideal rank, and the total T by its offset from the region's weight. In those
terms the bounds need no data. Offsets are in units of 2 / rate, which makes the score a sum of absolute values.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from veilmark_engine import noise
from veilmark_engine.weights import Floats, Ints

Edges = tuple[float, ...]

_MOST_PENALTY = 600.0  # of a gap, so that no sum underflows to 0. A lower penalty is still a bound


class ScoreBounds:
    """The least that each gap can add to the score, by the bins of the total and of the points at its two ends."""

    def __init__(self, shares: tuple[float, ...], points: Edges, totals: Edges) -> None:
        ends = [np.zeros(2), *[np.array(points)] * (len(shares) - 1), np.zeros(2)]
        self.gaps: list[Floats] = []
        for share, (left, right) in zip(shares, pairwise(ends), strict=True):
            target = share * np.array(totals)[:, None, None]
            over, under = right[:-1] - left[1:, None] - target[1:], left[:-1, None] - right[1:] + target[:-1]
            self.gaps.append(np.clip(np.maximum(over, under), 0.0, _MOST_PENALTY))
        self.factors = [np.exp(-gap) for gap in self.gaps]

    def penalties(self, bins: Ints) -> Floats:
        """For each bin of the total, the bound on the score of each row of the points' bins."""
        ends = pairwise([0, *bins.T, 0])
        return np.asarray(sum(gap[:, left, right] for gap, (left, right) in zip(self.gaps, ends, strict=True)))


bounds_for = lru_cache(maxsize=4)(ScoreBounds)


class Chain:
    """Weighs a choice of bins by the prior's mass in them, times exp(−their bound on the score).

    `log_masses` has the axes scale, region, point and bin. The weights are summed one point at a time.
    """

    def __init__(self, bounds: ScoreBounds, log_masses: Floats) -> None:
        self._bounds, self._regions = bounds, log_masses.shape[1]
        first, *others = log_masses.reshape(-1, *log_masses.shape[2:]).swapaxes(0, 1)
        # _sums[j][total, scale and region, bin]: the log weight of points 0 to j, when point j is in that bin.
        self._sums = [first - bounds.gaps[0]]
        for factors, masses in zip(bounds.factors[1:-1], others, strict=True):
            self._sums.append(_log_product(self._sums[-1], factors) + masses)
        # For each region, the log weight of each total and scale.
        self.log_totals: Floats = _log_product(self._sums[-1], bounds.factors[-1]).reshape(-1, self._regions).T

    def draw(self, regions: Ints) -> tuple[Ints, Ints, Ints]:
        """For each of these regions: the prior's scale, the total's bin, and the points' bins from the last back."""
        totals, scales = np.divmod(
            noise.softmax_choices(self.log_totals[regions]), self._sums[0].shape[1] // self._regions
        )
        bins, rows = [np.zeros_like(regions)], scales * self._regions + regions
        for sums, gap in zip(self._sums[::-1], self._bounds.gaps[:0:-1], strict=True):
            bins.append(noise.softmax_choices(sums[totals, rows] - gap[totals, :, bins[-1]]))
        return scales, totals, np.column_stack(bins[:0:-1])


def _log_product(logs: Floats, factors: Floats) -> Floats:
    top = logs.max(axis=-1, keepdims=True)
    return np.asarray(np.log(np.exp(logs - top) @ factors) + top)
