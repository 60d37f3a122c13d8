"""All of a region's quantiles in one draw, steered by a noisy count."""

from dataclasses import dataclass

import numpy as np

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.limits import COUNT_SHARE
from veilmark_engine.quantiles.line import Line
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.quantiles.selection import select
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

MOST_AT_ONCE = 9
# Beyond this many nats in a region, floats would blur the law. A lower rate is only more private.
_MOST_NATS = 2.0**36
# Aiming this far below each rank settles a quantile that falls between two rows on the lower, as ε grows.
_NUDGE = 2.0**-13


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
    def count_deviation(self) -> float:
        return noise.deviation(self.max_weight, self.budget.share(COUNT_SHARE))

    def draw(self, histogram: Histogram) -> tuple[Floats, Floats]:
        """The quantiles' values, and their margins in percentile points."""
        count = float(self.noisy_counts([histogram])[0])
        return self.grid.values(self.draw_cells(histogram, count)), self.margins(count)

    def noisy_counts(self, histograms: list[Histogram]) -> Floats:
        totals = np.array([histogram.ticks.sum() for histogram in histograms], dtype=np.int64)
        return noise.measure(totals, self.max_weight * TICKS, self.budget.share(COUNT_SHARE)) / TICKS

    def targets(self, count: float) -> Floats:
        """The weight that belongs in each gap: below the first quantile, between each pair, and above the last."""
        count = max(count, _NUDGE)
        ranks = np.array(self.quantiles) * count
        return np.diff(ranks - np.minimum(_NUDGE, ranks / 2), prepend=0.0, append=count)

    def draw_cells(self, histogram: Histogram, count: float) -> Ints:
        """The second stage alone, given the noisy count."""
        line, prior, targets = Line.of(histogram, self.grid.size), prior_for(self.grid), self.targets(count)
        rate = min(self.rate, _MOST_NATS / max(count, 1.0))
        if self.rounds == 1:
            return select(line, prior, targets, rate).cells
        # Many quantiles: a few pivots first, then those between them. Each row lies between one pair of pivots.
        groups = np.array_split(targets, int(np.ceil(np.sqrt(len(targets)))))
        pivots = select(line, prior, np.array([group.sum() for group in groups]), rate)
        between = [
            select(part, prior, group, rate).cells for part, group in zip(line.split(pivots), groups, strict=True)
        ]
        return np.sort(np.concatenate([pivots.cells, *between]))

    def margins(self, count: float) -> Floats:
        quantiles = np.array(self.quantiles)
        ranks = 2 * np.hypot(3 / self.rate, 0.3 * self.count_deviation) + 0.5
        return 100 * np.minimum(ranks / max(count, 1e-9), np.maximum(quantiles, 1 - quantiles))
