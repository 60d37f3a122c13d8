"""The exponential mechanism over ordered points on a line, drawn exactly by rejection.

The law has the density prior(points) · exp(−rate · excess), where the excess is Σ max(0, weight in a gap − its target).
The bins below follow the data, but they shape only the proposals: what is accepted has that law whatever they are.
"""

from itertools import islice

import numpy as np

from veilmark_engine import noise
from veilmark_engine.quantiles import spaced
from veilmark_engine.quantiles.balance import Balance
from veilmark_engine.quantiles.bins import Bins
from veilmark_engine.quantiles.envelope import Envelope
from veilmark_engine.quantiles.line import Line, Points
from veilmark_engine.quantiles.prior import Prior
from veilmark_engine.weights import Floats

_BINS_PER_POINT = 5  # on each side of every point's likeliest rank
_REACH = 2.5  # nats; half of those bins lie within three times this of that rank
_TRIES = 8  # before the bins are halved
_SPACED_TRIES = 4  # batches, before the slower sampler that keeps points in order
_FAR_APART = 8.0  # nats between points, beyond which their order seldom binds


def excess(line: Line, points: Points, targets: Floats) -> float:
    """The score to be kept low. A row lies in one gap, so adding it raises this by between 0 and its weight."""
    gaps = np.diff(line.rank_of(points), prepend=0.0, append=line.total)
    return float(np.maximum(gaps - targets, 0).sum())


def select(line: Line, prior: Prior, targets: Floats, rate: float) -> Points:
    """One point between each pair of gaps. A unit of weight w loses at most rate · w."""
    points, fineness = None, _BINS_PER_POINT * len(targets)
    if (rate * targets[1:-1] > _FAR_APART).all():
        # The excess and the balance at the targets' total differ by a constant, so the law is the same.
        balance = Balance(targets / targets.sum(), float(targets.sum()))
        points = next(filter(None, islice(spaced.attempts(line, prior, balance, rate), _SPACED_TRIES)), None)
    while points is None:
        points = attempt(line, prior, targets, rate, fineness)
        fineness *= 2
    return points


def attempt(line: Line, prior: Prior, targets: Floats, rate: float, fineness: int) -> Points | None:
    """A draw from the law, or None if a few proposals were all rejected."""
    cuts, ranks = line.cut_at(_inner_ranks(line.total, targets, rate, fineness))
    bins = Bins(prior, cuts)
    envelope = Envelope(rate * ranks, bins.log_masses, rate * targets)
    for _ in range(_TRIES):
        scale, chosen = envelope.draw()
        drawn = bins.draw(np.full_like(chosen, scale), chosen)
        order = np.lexsort([drawn.parts, drawn.cells])
        points = Points(drawn.cells[order], drawn.parts[order])
        if noise.survives(envelope.overshoot(chosen, rate * line.rank_of(points))).item():
            return points
    return None


def _inner_ranks(total: float, targets: Floats, rate: float, fineness: int) -> Floats:
    """Cuts that are close together near each point's likeliest rank, and ever wider up to the next one's."""
    centres = np.cumsum(targets)[:-1] * (total / targets.sum())
    steps = np.arange(1 - fineness, fineness)
    nats = _REACH * np.sign(steps) * ((fineness / (fineness - np.abs(steps))) ** 2 - 1)
    ranks = centres[:, None] + nats / rate
    borders = np.concatenate([[0.0], (centres[:-1] + centres[1:]) / 2, [total]])
    nearest = ranks[(ranks > borders[:-1, None]) & (ranks < borders[1:, None])]
    return np.unique(np.concatenate([nearest, borders]))[1:-1]
