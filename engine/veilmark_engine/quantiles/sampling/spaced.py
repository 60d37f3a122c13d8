"""Drawing ordered points from prior × exp(−rate × imbalance), quickly where they lie far apart.

Each point is proposed within bins of its own, without regard to order, and points out of order are rejected.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilmark_engine import noise
from veilmark_engine.quantiles.prior import Prior
from veilmark_engine.quantiles.ranks import Points, Ranks
from veilmark_engine.quantiles.sampling.bins import Bins, first_points_at
from veilmark_engine.quantiles.sampling.chain import Chain, Edges, bounds_for
from veilmark_engine.quantiles.scores import Imbalance
from veilmark_engine.weights import Floats, Ints

_REGIONS_TOGETHER = 64
_PROPOSALS = 8  # at once, for each region
_PROPOSALS_ALONE = 32  # at once, for one region drawn alone with no noisy count
_BATCHES_TOGETHER = 8  # after which each region that is left is drawn alone
_FINEST_POINT, _FINEST_TOTAL = 0.4, 3.0  # bins that are narrower are never split


@dataclass(frozen=True)
class Binning:
    """The edges of the bins for each point's offset and for the total's. They affect only the running time."""

    points: Edges
    totals: Edges
    batches_before_split: int = 3


def _both_sides(offsets: list[float]) -> Edges:
    return tuple(sorted({sign * offset for offset in [*offsets, np.inf] for sign in (1, -1)}))


# The bins widen away from 0, where the law has little weight.
USUAL_BINNING = Binning(
    _both_sides([0.8 * ((32 / left) ** 2 - 1) for left in range(1, 33)]), _both_sides([1.0, 3.0, 7.0, 20.0, 200.0])
)


def draw_by_imbalance(
    regions: Sequence[Ranks], prior: Prior, shares: Floats, rates: Sequence[float], nudges: Sequence[float]
) -> list[Points]:
    """An independent draw for each region, at its own rate. Regions that are alike share array calls, for speed."""
    alike, drawn = defaultdict(list), dict[int, Points]()
    for number, settings in enumerate(zip(rates, nudges, strict=True)):
        alike[settings].append(number)
    for (rate, nudge), numbers in alike.items():
        for start in range(0, len(numbers), _REGIONS_TOGETHER):
            some = numbers[start : start + _REGIONS_TOGETHER]
            points = _draw_together([regions[number] for number in some], prior, Imbalance(shares, nudge=nudge), rate)
            drawn.update(zip(some, points, strict=True))
    return [drawn[number] for number in range(len(regions))]


def attempts(
    region: Ranks, prior: Prior, imbalance: Imbalance, rate: float, binning: Binning = USUAL_BINNING
) -> Iterator[Points | None]:
    """Endless draws from the law, with None for each batch of proposals that were all rejected."""
    proposals = _PROPOSALS_ALONE
    if imbalance.total is not None:
        binning, proposals = replace(binning, totals=((imbalance.total - region.total) * rate / 2,) * 2), _PROPOSALS
    while True:
        proposer = _Proposer([region], prior, imbalance, rate, binning)
        for _ in range(binning.batches_before_split):
            drawn, total_bins, point_bins = proposer.attempt(np.zeros(proposals, dtype=np.int64))
            yield drawn.get(0)
        points = _split(binning.points, point_bins[0], _FINEST_POINT)
        binning = replace(binning, points=points, totals=_split(binning.totals, total_bins[:1], _FINEST_TOTAL))


def _draw_together(regions: Sequence[Ranks], prior: Prior, imbalance: Imbalance, rate: float) -> list[Points]:
    proposer, drawn = _Proposer(regions, prior, imbalance, rate, USUAL_BINNING), dict[int, Points]()
    for _ in range(_BATCHES_TOGETHER):
        if left := [number for number in range(len(regions)) if number not in drawn]:
            drawn |= proposer.attempt(np.repeat(left, max(_PROPOSALS, _PROPOSALS_ALONE // len(left))))[0]
    alone = (filter(None, attempts(region, prior, imbalance, rate)) for region in regions)
    return [drawn.get(number) or next(draws) for number, draws in enumerate(alone)]


class _Proposer:
    """Proposes points for several regions at once, and accepts or rejects each proposal."""

    def __init__(
        self, regions: Sequence[Ranks], prior: Prior, imbalance: Imbalance, rate: float, binning: Binning
    ) -> None:
        self._regions, self._imbalance, self._rate = regions, imbalance, rate
        levels, offsets = np.cumsum(imbalance.shares)[:-1, None], np.array(binning.points) * 2 / rate
        cuts = [first_points_at(region, levels * region.total - imbalance.nudge + offsets) for region in regions]
        self._bins = Bins(prior, Points(np.array([cut.cells for cut in cuts]), np.array([cut.parts for cut in cuts])))
        self._shape = (len(regions), len(levels), len(offsets) - 1)
        self._bounds = bounds_for(tuple(imbalance.shares.tolist()), binning.points, binning.totals)
        self._chain = Chain(self._bounds, self._bins.log_masses.reshape(-1, *self._shape))

    def attempt(self, numbers: Ints) -> tuple[dict[int, Points], Ints, Ints]:
        """Make one proposal for each region number. Return each region's first accepted one, and the bins proposed."""
        scales, total_bins, point_bins = self._chain.draw(numbers)
        penalties = self._bounds.penalties(point_bins)
        # Any bin of the total can propose these bins of the points. To count them once, keep only the lowest bound's.
        kept = penalties.argmin(axis=0) == total_bins
        numbers, proposed = numbers[kept], self._points_within(scales[kept], numbers[kept], point_bins[kept])
        cells, parts = np.diff(proposed.cells), np.diff(proposed.parts)
        in_order = ((cells > 0) | (cells == 0) & (parts >= 0)).all(axis=1)
        overshoots = self._rate * self._scores(numbers, proposed) - penalties.min(axis=0)[kept]
        accepted = np.flatnonzero(in_order & noise.survives(overshoots))
        return {int(numbers[row]): proposed[row] for row in accepted[::-1]}, total_bins, point_bins

    def _points_within(self, scales: Ints, numbers: Ints, bins: Ints) -> Points:
        positions = np.ravel_multi_index((numbers[:, None], np.arange(bins.shape[1]), bins), self._shape)
        flat = self._bins.draw(scales.repeat(bins.shape[1]), positions.ravel())
        return Points(flat.cells.reshape(bins.shape), flat.parts.reshape(bins.shape))

    def _scores(self, numbers: Ints, points: Points) -> Floats:
        ranks, weights = np.empty_like(points.parts), np.empty(len(numbers))
        for number in set(numbers.tolist()):
            region, own = self._regions[number], numbers == number
            ranks[own], weights[own] = region.at(points[own]), region.total
        return self._imbalance.score(ranks, weights)


def _split(edges: Edges, bins: Ints, finest: float) -> Edges:
    """Cut each of these bins in four. That tightens the bounds where the prior pulls points far from their ranks."""
    wide, spread = np.unique(bins[np.diff(edges)[bins] > finest]), np.arcsinh(np.clip(edges, -1e15, 1e15))
    cuts = np.sinh(np.linspace(spread[wide], spread[wide + 1], 5)[1:-1])
    return tuple(sorted([*edges, *cuts.ravel().tolist()]))
