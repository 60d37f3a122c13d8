"""Drawing ordered points from prior × exp(−rate × excess), however closely they crowd together."""

from itertools import islice

import numpy as np

from veilmark_engine import noise
from veilmark_engine.quantiles.prior import Prior
from veilmark_engine.quantiles.ranks import Points, Ranks
from veilmark_engine.quantiles.sampling import spaced
from veilmark_engine.quantiles.sampling.bins import Bins, first_points_at
from veilmark_engine.quantiles.sampling.envelope import Envelope
from veilmark_engine.quantiles.scores import Imbalance
from veilmark_engine.weights import Floats

_BINS_PER_POINT = 5  # on each side of every point's likeliest rank
_REACH = 2.5  # nats; half of those bins lie within three times this of that rank
_TRIES = 8  # before the bins are halved
_SPACED_TRIES = 4  # batches of the faster sampler, before this one takes over
_FAR_APART = 8.0  # nats between points, beyond which the faster sampler seldom proposes them out of order


def draw_by_excess(region: Ranks, prior: Prior, targets: Floats, rate: float) -> Points:
    """One point between each pair of gaps, whose target weights are given."""
    points, fineness = None, _BINS_PER_POINT * len(targets)
    if (rate * targets[1:-1] > _FAR_APART).all():
        # The excess and the imbalance at the targets' total differ by a constant, so the law is the same.
        imbalance = Imbalance(targets / targets.sum(), float(targets.sum()))
        points = next(filter(None, islice(spaced.attempts(region, prior, imbalance, rate), _SPACED_TRIES)), None)
    while points is None:
        points = attempt(region, prior, targets, rate, fineness)
        fineness *= 2
    return points


def attempt(region: Ranks, prior: Prior, targets: Floats, rate: float, fineness: int) -> Points | None:
    """A draw from the law, or None if a few proposals were all rejected."""
    cuts, ranks = _cuts(region, _inner_ranks(region.total, targets, rate, fineness))
    bins = Bins(prior, cuts)
    envelope = Envelope(rate * ranks, bins.log_masses, rate * targets)
    for _ in range(_TRIES):
        scale, chosen = envelope.draw()
        drawn = bins.draw(np.full_like(chosen, scale), chosen)
        order = np.lexsort([drawn.parts, drawn.cells])
        points = Points(drawn.cells[order], drawn.parts[order])
        if noise.survives(envelope.overshoot(chosen, rate * region.at(points))).item():
            return points
    return None


def _cuts(region: Ranks, inner_ranks: Floats) -> tuple[Points, Floats]:
    """Cuts at the ends of the region's cells, at the ends of its data and at these ranks; and the rank of each cut."""
    if region.total == 0:
        return Points(np.array([region.first, region.last]), np.array([0.0, 1.0])), np.zeros(2)
    ranks = np.concatenate([[0.0, 0.0], inner_ranks, [region.total, region.total]])
    cuts = first_points_at(region, ranks)
    cuts.cells[[1, -1]], cuts.parts[-1] = (region.occupied[0], region.last), 1.0
    return cuts, ranks


def _inner_ranks(total: float, targets: Floats, rate: float, fineness: int) -> Floats:
    """Ranks that are close together near each point's likeliest rank, and ever further apart up to the next one's."""
    centres = np.cumsum(targets)[:-1] * (total / targets.sum())
    steps = np.arange(1 - fineness, fineness)
    nats = _REACH * np.sign(steps) * ((fineness / (fineness - np.abs(steps))) ** 2 - 1)
    ranks = centres[:, None] + nats / rate
    borders = np.concatenate([[0.0], (centres[:-1] + centres[1:]) / 2, [total]])
    nearest = ranks[(ranks > borders[:-1, None]) & (ranks < borders[1:, None])]
    return np.unique(np.concatenate([nearest, borders]))[1:-1]
