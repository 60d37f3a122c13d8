"""All of a region's quantiles in one draw, steered by a noisy count."""

import math
from dataclasses import dataclass

import numpy as np

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.quantiles.accuracy import Accuracy
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.limits import COUNT_SHARE
from veilmark_engine.quantiles.line import Line, Points
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.quantiles.selection import excess, select
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

MOST_AT_ONCE = 9
# Beyond this many nats in a region, floats would blur the law. A lower rate is only more private.
_MOST_NATS = 2.0**36
# Aiming this far below each rank settles a quantile that falls between two rows on the lower, as ε grows.
_NUDGE_WEIGHT, _NUDGE_NATS = 2.0**-10, 1000.0  # whichever is less


@dataclass(frozen=True)
class JointQuantiles:
    """The count is noised for a unit of `max_weight`, and the selection's log-odds move by at most rate × weight.

    Both losses follow a unit's weight in the region, so all regions together cost `budget` once.
    """

    grid: Grid
    quantiles: tuple[float, ...]  # increasing
    max_weight: int
    budget: Budget

    @property
    def rounds(self) -> int:
        return 1 if len(self.quantiles) <= MOST_AT_ONCE else 2

    @property
    def rate(self) -> float:
        """Nats per unit of weight, in each round. The score only rises as rows are added, so it is not halved."""
        return float(self.budget.share((1 - COUNT_SHARE) / self.rounds).softmax_epsilon / self.max_weight)

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy(self.quantiles, self.rate, noise.deviation(self.max_weight, self.budget.share(COUNT_SHARE)))

    def noisy_counts(self, histograms: list[Histogram]) -> Floats:
        """The first stage: each region's total weight, with noise."""
        totals = np.array([histogram.ticks.sum() for histogram in histograms], dtype=np.int64)
        return noise.measure(totals, self.max_weight * TICKS, self.budget.share(COUNT_SHARE)) / TICKS

    def draw(self, histogram: Histogram, count: float) -> Floats:
        """The second stage: the quantiles' values, given the region's noisy count."""
        return self.grid.values(self._cells(Line.of(histogram, self.grid.size), count))

    def margins(self, count: float) -> Floats:
        return self.accuracy.margins(count)

    def draw_points(self, histogram: Histogram, count: float) -> Points:
        """For audits of one round: the draw before it is reduced to values. It is just as private."""
        line = Line.of(histogram, self.grid.size)
        return select(line, prior_for(self.grid), self.targets(count), self._rate_at(count))

    def log_weight(self, histogram: Histogram, count: float, points: Points) -> float:
        """The log-density of `draw_points` against the prior, up to a constant of the histogram and the count."""
        return -self._rate_at(count) * excess(Line.of(histogram, self.grid.size), points, self.targets(count))

    def targets(self, count: float) -> Floats:
        """The weight that belongs in each gap: below the first quantile, between each pair, and above the last."""
        nudge = min(_NUDGE_WEIGHT, _NUDGE_NATS / self._rate_at(count))
        count = max(count, nudge)
        ranks = np.array(self.quantiles) * count
        return np.asarray(np.diff(ranks - np.minimum(nudge, ranks / 2), prepend=0.0, append=count))

    def _rate_at(self, count: float) -> float:
        return min(self.rate, _MOST_NATS / max(count, 1.0))

    def _cells(self, line: Line, count: float) -> Ints:
        prior, targets, rate = prior_for(self.grid), self.targets(count), self._rate_at(count)
        if self.rounds == 1:
            return select(line, prior, targets, rate).cells
        # Many quantiles: a few pivots first, then those between them. Each row lies between one pair of pivots.
        groups = np.array_split(targets, math.isqrt(len(targets)))
        pivots = select(line, prior, np.array([group.sum() for group in groups]), rate)
        parts = zip(line.split(pivots), groups, strict=True)
        return np.sort(np.concatenate([pivots.cells, *(select(part, prior, gaps, rate).cells for part, gaps in parts)]))
