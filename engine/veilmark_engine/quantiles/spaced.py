"""Drawing from prior × exp(−rate × balance) by rejection, quickly where the points lie far apart.

Each point has bins of its own, by its offset from its centre. The total has bins too, by its offset from the line's
weight. In those terms the score's lower bounds need no data, and one pass along the points sums them. Offsets are in
units of 2 / rate, which makes the score a plain sum of absolute values.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from veilmark_engine import noise
from veilmark_engine.quantiles.balance import Balance
from veilmark_engine.quantiles.bins import Bins
from veilmark_engine.quantiles.line import Line, Points
from veilmark_engine.quantiles.prior import Prior
from veilmark_engine.weights import Floats, Ints

_Edges = tuple[float, ...]

_MOST_PENALTY = 600.0  # of a gap, so that no sum underflows to 0. A lower penalty is still a bound
_PROPOSALS = 32  # at once
_BATCHES = 3  # before the bins that they fell in are split
_FINEST_POINT, _FINEST_TOTAL = 0.4, 3.0  # bins that are narrower are never split


def _widening(reach: float, count: int) -> _Edges:
    """From −∞ to ∞, with half of the edges within three times `reach` of 0."""
    steps = np.arange(1 - count, count)
    return (-np.inf, *(reach * np.sign(steps) * ((count / (count - np.abs(steps))) ** 2 - 1)).tolist(), np.inf)


_POINT_EDGES, _TOTAL_EDGES = _widening(0.8, 32), _widening(1.5, 6)


def attempts(line: Line, prior: Prior, balance: Balance, rate: float) -> Iterator[Points | None]:
    """Draws from the law, without end, and None for each batch of proposals that were all rejected."""
    stated = None if balance.total is None else (balance.total - line.total) * rate / 2
    points, totals = _POINT_EDGES, _TOTAL_EDGES if stated is None else (stated, stated)
    while True:
        bins = Bins(prior, line.first_at(balance.centres(line.total)[:, None] + np.array(points) * 2 / rate))
        log_masses = bins.log_masses.reshape(len(bins.log_masses), -1, len(points) - 1).swapaxes(0, 1)
        chain = Chain(bounds_for(tuple(balance.shares.tolist()), points, totals), log_masses)
        for _ in range(_BATCHES):
            scales, of_total, of_points = chain.draw(_PROPOSALS if stated is None else _PROPOSALS // 4)
            penalties = chain.bounds.penalties(of_points)
            # Every bin of the total proposes these bins of the points. Only the one that bounds their score may.
            kept = penalties.argmin(axis=0) == of_total
            proposed = _drawn(bins, scales[kept], of_points[kept], len(points) - 1)
            overshoots = rate * balance.score(line.rank_of(proposed), line.total) - penalties.min(axis=0)[kept]
            yield _first_accepted(proposed, overshoots)
        points, totals = _split(points, of_points[0], _FINEST_POINT), _split(totals, of_total[:1], _FINEST_TOTAL)


class Bounds:
    """The least that each gap can add to the score, by the bins of the total and of the points at its two ends."""

    def __init__(self, shares: tuple[float, ...], points: _Edges, totals: _Edges) -> None:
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


bounds_for = lru_cache(maxsize=8)(Bounds)


class Chain:
    """Bins weighted by the prior's mass in them (point × scale × bin) and by exp(−their bound on the score)."""

    def __init__(self, bounds: Bounds, log_masses: Floats) -> None:
        self.bounds = bounds
        # sums[j][total, scale, bin]: the log weight of points 0 to j, when point j is in that bin.
        self.sums = [log_masses[0] - bounds.gaps[0]]
        for factors, masses in zip(bounds.factors[1:-1], log_masses[1:], strict=True):
            self.sums.append(_log_product(self.sums[-1], factors) + masses)
        self._whole = _log_product(self.sums[-1], bounds.factors[-1])[..., 0]

    def draw(self, count: int) -> tuple[Ints, Ints, Ints]:
        """For each of some proposals: the prior's scale, the total's bin, and the points' bins from the last back."""
        chosen = noise.softmax_choices(np.tile(self._whole.ravel(), (count, 1)))
        totals, scales = np.divmod(chosen, self._whole.shape[1])
        bins = [np.zeros(count, dtype=np.int64)]
        for sums, gap in zip(self.sums[::-1], self.bounds.gaps[:0:-1], strict=True):
            bins.append(noise.softmax_choices(sums[totals, scales] - gap[totals, :, bins[-1]]))
        return scales, totals, np.column_stack(bins[:0:-1])


def _log_product(logs: Floats, factors: Floats) -> Floats:
    top = logs.max(axis=-1, keepdims=True)
    return np.asarray(np.log(np.exp(logs - top) @ factors) + top)


def _drawn(bins: Bins, scales: Ints, chosen: Ints, bins_per_point: int) -> Points:
    count = chosen.shape[1]
    flat = bins.draw(scales.repeat(count), (chosen + bins_per_point * np.arange(count)).ravel())
    return Points(flat.cells.reshape(chosen.shape), flat.parts.reshape(chosen.shape))


def _first_accepted(proposed: Points, overshoots: Floats) -> Points | None:
    cells, parts = np.diff(proposed.cells), np.diff(proposed.parts)
    in_order = ((cells > 0) | (cells == 0) & (parts >= 0)).all(axis=1)
    accepted = np.flatnonzero(in_order & noise.survives(overshoots))
    return Points(proposed.cells[accepted[0]], proposed.parts[accepted[0]]) if len(accepted) else None


def _split(edges: _Edges, bins: Ints, finest: float) -> _Edges:
    """Quartering the bins that proposals fall in tightens the bounds where the prior has drawn the points far out."""
    wide = (np.clip(edges[at : at + 2], -1e15, 1e15) for at in set(bins.tolist()) if edges[at + 1] - edges[at] > finest)
    cuts = (cut for ends in wide for cut in np.sinh(np.linspace(*np.arcsinh(ends), 5)[1:-1]).tolist())
    return tuple(sorted([*edges, *cuts]))
