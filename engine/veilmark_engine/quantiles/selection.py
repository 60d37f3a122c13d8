"""The exponential mechanism over ordered points on a line, drawn exactly by rejection.

The law has the density prior(points) · exp(−rate · excess), where the excess is Σ max(0, weight in a gap − its target).
The bins below follow the data, but they shape only the proposals: what is accepted has that law whatever they are.
"""

import numpy as np

from veilmark_engine import noise
from veilmark_engine.quantiles.envelope import Ordered, Unordered
from veilmark_engine.quantiles.line import Line, Points
from veilmark_engine.quantiles.prior import Prior
from veilmark_engine.weights import Floats, Ints

_BINS_PER_POINT = 5  # on each side of every point's likeliest rank
_REACH = 2.5  # nats; half of those bins lie within three times this of that rank
_TRIES = 8  # before the bins are halved
_FAR_APART = 8.0  # nats between points, beyond which their order seldom binds


def excess(line: Line, points: Points, targets: Floats) -> float:
    """The score to be kept low. A row lies in one gap, so adding it raises this by between 0 and its weight."""
    gaps = np.diff(line.rank_of(points), prepend=0.0, append=line.total)
    return float(np.maximum(gaps - targets, 0).sum())


def select(line: Line, prior: Prior, targets: Floats, rate: float) -> Points:
    """One point between each pair of gaps. A unit of weight w loses at most rate · w."""
    fineness = _BINS_PER_POINT * len(targets)
    far_apart = (rate * targets[1:-1] > _FAR_APART).all()
    points = attempt(line, prior, targets, rate, Unordered, 2 * fineness) if far_apart else None
    while points is None:
        points = attempt(line, prior, targets, rate, Ordered, fineness)
        fineness *= 2
    return points


def attempt(
    line: Line, prior: Prior, targets: Floats, rate: float, kind: type[Ordered | Unordered], fineness: int
) -> Points | None:
    """A draw from the law, or None if a few proposals were all rejected."""
    cuts, ranks = line.cut_at(_inner_ranks(line.total, targets, rate, fineness))
    bins = _Bins(prior, cuts)
    envelope = kind(rate * ranks, bins.log_masses, rate * targets)
    for _ in range(_TRIES):
        scale, chosen = envelope.draw()
        points = bins.draw(scale, chosen)
        if noise.survives(envelope.overshoot(chosen, rate * line.rank_of(points))):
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


class _Bins:
    """The prior between consecutive cuts: the rest of one cell, then whole cells, then the start of another."""

    def __init__(self, prior: Prior, cuts: Points) -> None:
        self._prior, self._cuts = prior, cuts
        self._below, self._through = prior.mass_below(np.stack([cuts.cells, cuts.cells + 1])).swapaxes(0, 1)
        own, apart = self._through - self._below, cuts.cells[1:] > cuts.cells[:-1]
        self._head_ends = np.where(apart, 1.0, cuts.parts[1:])
        head = own[:, :-1] * (self._head_ends - cuts.parts[:-1])
        body = (self._below[:, 1:] - self._through[:, :-1]) * apart
        tail = own[:, 1:] * cuts.parts[1:] * apart
        with np.errstate(divide="ignore"):
            self._log_pieces = np.log(np.stack([head, body, tail], axis=-1))
            self.log_masses: Floats = np.log(head + body + tail)

    def draw(self, scale: int, bins: Ints) -> Points:
        """A point from the prior within each of these bins, in order."""
        pieces = noise.softmax_choices(self._log_pieces[scale, bins])
        first, last = self._cuts.cells[bins], self._cuts.cells[bins + 1]
        cells, inner = np.where(pieces == 0, first, last), pieces == 1
        masses = noise.integers(self._through[scale, bins[inner]], self._below[scale, bins[inner] + 1])
        cells[inner] = self._prior.cell_at(scale, masses, first[inner] + 1, last[inner])
        low = np.where(pieces == 0, self._cuts.parts[bins], 0.0)
        high = np.choose(pieces, [self._head_ends[bins], 1.0, self._cuts.parts[bins + 1]])
        parts = low + (high - low) * noise.uniforms(len(bins))
        order = np.lexsort([parts, cells])
        return Points(cells[order], parts[order])
