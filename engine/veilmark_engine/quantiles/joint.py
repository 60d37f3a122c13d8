"""The joint mechanism: all of a region's quantiles in one draw, after one or two noisy counts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from itertools import compress

import numpy as np

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.limits import COUNT_SHARE, MOST_AT_ONCE, ROUGH_SHARE
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.quantiles.ranks import Points, Ranks
from veilmark_engine.quantiles.sampling.ordered import draw_by_excess
from veilmark_engine.quantiles.sampling.spaced import draw_by_imbalance
from veilmark_engine.quantiles.scores import rank_distance
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

Regions = Sequence[Histogram]

_MOST_IN_A_LARGE_REGION = 7  # with more quantiles, the imbalance is slow to draw from and gains little
# The imbalance resists an empty gap only half as hard as the excess, so each gap of a large region is this wide.
_LARGE_GAP_NATS = 60.0
_LARGE_DEVIATIONS = 11.0  # of the rough count, which then calls one empty region in ten million large
# Beyond this many nats in a region, floats would blur the law. A lower rate is only more private.
_MOST_NATS = 2.0**36
# Aiming this far below each rank settles a quantile that falls between two rows on the lower, as ε grows.
_NUDGE_WEIGHT, _NUDGE_NATS = 2.0**-10, 1000.0  # whichever is less


@dataclass(frozen=True)
class Draw:
    """All that the mechanism reveals of one region."""

    count: float  # the noisy total weight
    large: bool  # the count is then the rough one
    points: Points  # one for each quantile


@dataclass(frozen=True)
class Candidates:
    """Rows of points for a region to choose among, and the log of each one's prior. Both must be public."""

    points: Points
    log_prior: Floats


@dataclass(frozen=True)
class JointQuantiles:
    """A rough count decides how each region spends the rest of `budget`.

    A large region draws its points by the imbalance. Any other buys a closer count, and draws by the excess over its
    shares of that count or, if it is given candidates, selects one by its rank distance. In every step a unit of
    weight w in a region loses at most w / `max_weight` of the step's share, so all regions together cost `budget`
    once.
    """

    grid: Grid
    quantiles: tuple[float, ...]  # increasing
    max_weight: int
    budget: Budget
    likely: tuple[float, float] | None = None  # a public range within the grid that the prior favours

    @cached_property
    def shares(self) -> Floats:
        """The part of a region's weight that belongs in each gap."""
        return np.diff([0.0, *self.quantiles, 1.0])

    @cached_property
    def large_from(self) -> float:
        """The rough count from which a region is large."""
        if len(self.quantiles) > _MOST_IN_A_LARGE_REGION:
            return math.inf
        wide_gaps = _LARGE_GAP_NATS / self.rate(1 - ROUGH_SHARE) / float(self.shares.min())
        return max(wide_gaps, _LARGE_DEVIATIONS * noise.deviation(self.max_weight, self.budget.share(ROUGH_SHARE)))

    def rate(self, share: Fraction) -> float:
        """The nats that a weight of 1 is worth, in a draw that spends this share of the budget."""
        return float(self.budget.share(share).softmax_epsilon / self.max_weight)

    def draw(
        self, histograms: Regions, offer: Callable[[int, float], Candidates | None] = lambda *_: None
    ) -> list[Draw]:
        """One independent draw for each region. `offer` gets a small region's position and its noisy count."""
        curator = Curator(histograms, self.budget)
        counts = curator.measure(_totals, self.max_weight * TICKS, ROUGH_SHARE) / TICKS
        is_large = counts >= self.large_from
        large, small = curator.split(
            lambda data: [list(compress(data, kept)) for kept in (is_large, ~is_large)], curator.left
        )
        counts[~is_large] = small.measure(_totals, self.max_weight * TICKS, COUNT_SHARE / (1 - ROUGH_SHARE)) / TICKS
        of_large = iter(large.sample(partial(self._by_imbalance, counts[is_large]), large.left))
        offered = map(offer, np.flatnonzero(~is_large).tolist(), counts[~is_large])
        each_small = small.split(lambda data: map(self._ranks, data), small.left)
        of_small = map(self._draw_small, each_small, counts[~is_large], offered)
        regions = zip(counts.tolist(), is_large.tolist(), strict=True)
        return [Draw(count, large, next(of_large if large else of_small)) for count, large in regions]

    def _by_imbalance(self, counts: Floats, histograms: Regions, epsilon: Fraction) -> list[Points]:
        rates = [self._rate(epsilon, count) for count in counts]
        nudges = np.minimum(list(map(_nudge, rates)), self.quantiles[0] * np.maximum(counts, 0) / 2).tolist()
        return draw_by_imbalance(
            list(map(self._ranks, histograms)), prior_for(self.grid, self.likely), self.shares, rates, nudges
        )

    def _select(self, curator: Curator[Ranks], candidates: Candidates) -> Points:
        """The distance moves by half of a unit's weight, up or down. Doubled, it has the sensitivity `max_weight`."""
        levels = np.array(self.quantiles)
        chosen = curator.select(
            lambda ranks: -2 * rank_distance(ranks, candidates.points, levels),
            self.max_weight,
            curator.left,
            log_prior=candidates.log_prior,
        )
        return candidates.points[chosen]

    def _draw_small(self, curator: Curator[Ranks], count: float, candidates: Candidates | None) -> Points:
        """Many quantiles take two draws: a few pivots, and then the points between each pair of pivots."""
        if candidates is not None:
            return self._select(curator, candidates)
        share = Fraction(1, 1 if len(self.quantiles) <= MOST_AT_ONCE else 2)
        targets = self._targets(count, self._rate(curator.budget.share(share).softmax_epsilon, count))
        if share == 1:
            return curator.sample(partial(self._by_excess, count, targets), share)
        groups = np.array_split(targets, math.isqrt(len(targets)))
        pivots = curator.sample(partial(self._by_excess, count, np.array([group.sum() for group in groups])), share)
        between = zip(curator.split(lambda ranks: ranks.split(pivots), share), groups, strict=True)
        drawn = [pivots, *(gap.sample(partial(self._by_excess, count, group), gap.left) for gap, group in between)]
        cells, parts = np.concatenate([each.cells for each in drawn]), np.concatenate([each.parts for each in drawn])
        order = np.lexsort([parts, cells])
        return Points(cells[order], parts[order])

    def _by_excess(self, count: float, targets: Floats, ranks: Ranks, epsilon: Fraction) -> Points:
        return draw_by_excess(ranks, prior_for(self.grid, self.likely), targets, self._rate(epsilon, count))

    def _targets(self, count: float, rate: float) -> Floats:
        """The weight that belongs in each gap, by the noisy count."""
        nudge = _nudge(rate)
        total = max(count, nudge)
        ranks = np.array(self.quantiles) * total
        return np.asarray(np.diff(ranks - np.minimum(nudge, ranks / 2), prepend=0.0, append=total))

    def _rate(self, epsilon: Fraction, count: float) -> float:
        return float(min(float(epsilon / self.max_weight), _MOST_NATS / max(count, 1.0)))

    def _ranks(self, histogram: Histogram) -> Ranks:
        return Ranks.of(histogram, self.grid.size)


def _totals(histograms: Regions) -> Ints:
    return np.array([histogram.ticks.sum() for histogram in histograms], dtype=np.int64)


def _nudge(rate: float) -> float:
    return min(_NUDGE_WEIGHT, _NUDGE_NATS / rate)
