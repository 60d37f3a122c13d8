"""All of a region's quantiles in one draw: steered by a noisy count or, in a large region, by no count at all."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.quantiles.accuracy import RELIABLY, Accuracy
from veilmark_engine.quantiles.balance import Balance
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.limits import COUNT_SHARE, ROUGH_SHARE
from veilmark_engine.quantiles.line import Line, Points
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.quantiles.selection import excess, select
from veilmark_engine.quantiles.spaced import draw_together
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

MOST_AT_ONCE = 9
_MOST_UNCOUNTED = 7  # with more quantiles, a draw with no count is slow and gains little
_REGIONS_TOGETHER = 16
# Beyond this many nats in a region, floats would blur the law. A lower rate is only more private.
_MOST_NATS = 2.0**36
# Aiming this far below each rank settles a quantile that falls between two rows on the lower, as ε grows.
_NUDGE_WEIGHT, _NUDGE_NATS = 2.0**-10, 1000.0  # whichever is less
# With no count, a gap resists being emptied only half as hard, so each must be this wide.
_LARGE_GAP_NATS = 60.0
_LARGE_DEVIATIONS = 11.0  # of the rough count, which then calls one empty region in ten million large


@dataclass(frozen=True)
class Count:
    """A region's noisy total weight."""

    weight: float
    large: bool = False  # by the rough count, so no closer one was bought


@dataclass(frozen=True)
class JointQuantiles:
    """Counts are noised for a unit of `max_weight`, and the selection's log-odds move by at most rate × weight.

    After the rough count, a region spends the rest of `budget` either on a closer count and a selection, or on a
    selection alone. Every loss follows a unit's weight in the region, so all regions together cost `budget` once.
    """

    grid: Grid
    quantiles: tuple[float, ...]  # increasing
    max_weight: int
    budget: Budget

    @property
    def rounds(self) -> int:
        return 1 if len(self.quantiles) <= MOST_AT_ONCE else 2

    @cached_property
    def rate(self) -> float:
        """Nats per unit of weight, in each round. The score only rises as rows are added, so it is not halved."""
        return self._nats(self.budget.share((1 - ROUGH_SHARE - COUNT_SHARE) / self.rounds))

    @cached_property
    def large_rate(self) -> float:
        return self._nats(self.budget.share(1 - ROUGH_SHARE))

    @cached_property
    def large_from(self) -> float:
        """The rough count from which a region is large."""
        if len(self.quantiles) > _MOST_UNCOUNTED:
            return math.inf
        wide_gaps = _LARGE_GAP_NATS / self.large_rate / float(self._shares.min())
        return max(wide_gaps, _LARGE_DEVIATIONS * self._large_accuracy.count_deviation)

    def noisy_counts(self, histograms: list[Histogram]) -> list[Count]:
        """The first stage: each region's total weight, with noise."""
        totals = np.array([histogram.ticks.sum() for histogram in histograms], dtype=np.int64)
        weights = noise.measure(totals, self.max_weight * TICKS, self.budget.share(ROUGH_SHARE)) / TICKS
        large = weights >= self.large_from
        weights[~large] = noise.measure(totals[~large], self.max_weight * TICKS, self.budget.share(COUNT_SHARE)) / TICKS
        return list(map(Count, weights.tolist(), large.tolist()))

    def draw(self, histograms: Sequence[Histogram], counts: Sequence[Count]) -> Floats:
        """The second stage: a row of the quantiles' values for each region, given its noisy count."""
        if self.rounds == 1:
            cells = [points.cells for points in self.draw_points(histograms, counts)]
        else:
            cells = list(map(self._cells_in_two_rounds, map(self._line, histograms), counts))
        return np.array(list(map(self.grid.values, cells))).reshape(len(counts), len(self.quantiles))

    def margins(self, count: Count) -> Floats:
        return (self._large_accuracy if count.large else self._accuracy).margins(count.weight)

    def expected_margins(self, weight: float) -> Floats:
        return self.margins(Count(weight, weight >= self.large_from))

    def weight_for(self, margin: float, *, reliably: bool = False) -> float:
        """The total weight beyond which margins are below this many points: typically, or in nearly every draw."""
        large_from = self.large_from + (RELIABLY * self._large_accuracy.count_deviation if reliably else 0)
        if (large := self._large_accuracy.weight_for(margin, reliably=reliably)) > large_from:
            return large
        return min(large_from, self._accuracy.weight_for(margin, reliably=reliably))

    def draw_points(self, histograms: Sequence[Histogram], counts: Sequence[Count]) -> list[Points]:
        """The draws of a single round, before they are reduced to values. They are just as private."""
        prior, drawn, alike = prior_for(self.grid), dict[int, Points](), defaultdict(list)
        for region, (histogram, count) in enumerate(zip(histograms, counts, strict=True)):
            if count.large:
                alike[self._rate_at(count), self._large_nudge(count)].append(region)
            else:
                drawn[region] = select(self._line(histogram), prior, self._targets(count), self._rate_at(count))
        for (rate, nudge), regions in alike.items():
            for start in range(0, len(regions), _REGIONS_TOGETHER):
                some = regions[start : start + _REGIONS_TOGETHER]
                lines = [self._line(histograms[region]) for region in some]
                drawn.update(
                    zip(some, draw_together(lines, prior, Balance(self._shares, nudge=nudge), rate), strict=True)
                )
        return [drawn[region] for region in range(len(counts))]

    def log_weight(self, histogram: Histogram, count: Count, points: Points) -> float:
        """The log-density of `draw_points` against the prior, up to a constant of the histogram and the count."""
        line = self._line(histogram)
        if not count.large:
            return -self._rate_at(count) * excess(line, points, self._targets(count))
        balance = Balance(self._shares, nudge=self._large_nudge(count))
        return -self._rate_at(count) * float(balance.score(line.rank_of(points)[None], np.array([line.total]))[0])

    @cached_property
    def _shares(self) -> Floats:
        """Of each gap: below the first quantile, between each pair, and above the last."""
        return np.diff([0.0, *self.quantiles, 1.0])

    @cached_property
    def _accuracy(self) -> Accuracy:
        return Accuracy(self.quantiles, self.rate, noise.deviation(self.max_weight, self.budget.share(COUNT_SHARE)))

    @cached_property
    def _large_accuracy(self) -> Accuracy:
        deviation = noise.deviation(self.max_weight, self.budget.share(ROUGH_SHARE))
        return Accuracy(self.quantiles, self.large_rate, deviation, steered=False)

    def _line(self, histogram: Histogram) -> Line:
        return Line.of(histogram, self.grid.size)

    def _nats(self, budget: Budget) -> float:
        return float(budget.softmax_epsilon / self.max_weight)

    def _rate_at(self, count: Count) -> float:
        return min(self.large_rate if count.large else self.rate, _MOST_NATS / max(count.weight, 1.0))

    def _nudge(self, count: Count) -> float:
        return min(_NUDGE_WEIGHT, _NUDGE_NATS / self._rate_at(count))

    def _large_nudge(self, count: Count) -> float:
        return min(self._nudge(count), self.quantiles[0] * count.weight / 2)

    def _targets(self, count: Count) -> Floats:
        """The weight that belongs in each gap."""
        nudge = self._nudge(count)
        total = max(count.weight, nudge)
        ranks = np.array(self.quantiles) * total
        return np.asarray(np.diff(ranks - np.minimum(nudge, ranks / 2), prepend=0.0, append=total))

    def _cells_in_two_rounds(self, line: Line, count: Count) -> Ints:
        """A few pivots first, then the quantiles between them. Each row lies between one pair of pivots."""
        prior, targets, rate = prior_for(self.grid), self._targets(count), self._rate_at(count)
        groups = np.array_split(targets, math.isqrt(len(targets)))
        pivots = select(line, prior, np.array([group.sum() for group in groups]), rate)
        parts = zip(line.split(pivots), groups, strict=True)
        return np.sort(np.concatenate([pivots.cells, *(select(part, prior, gaps, rate).cells for part, gaps in parts)]))
