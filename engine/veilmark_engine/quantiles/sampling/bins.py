"""Bins of the grid: where to cut them, the prior's mass in each, and points drawn from the prior within them."""

import numpy as np

from veilmark_engine import noise
from veilmark_engine.quantiles.prior import Prior
from veilmark_engine.quantiles.ranks import Points, Ranks
from veilmark_engine.weights import Floats, Ints


def first_points_at(region: Ranks, ranks: Floats) -> Points:
    """The first point that has each of these ranks or more. For a rank above the total, the end of the last cell."""
    # The first and last cells stand for the ranks that lie outside the data.
    stops = np.searchsorted(region.starts, ranks)
    cells = np.concatenate([[region.first], region.occupied, [region.last]])[stops]
    parts, inside = (stops > 0).astype(np.float64), (stops > 0) & (stops < len(region.starts))
    before, after = region.starts[stops[inside] - 1], region.starts[stops[inside]]
    parts[inside] = (ranks[inside] - before) / (after - before)
    return Points(cells, parts)


class Bins:
    """The bins between `cuts`. Each has a head (the rest of a cell), a body (whole cells) and a tail (a cell's start).

    `cuts` may have several rows, each in order. Their bins are then numbered row after row.
    """

    def __init__(self, prior: Prior, cuts: Points) -> None:
        self._prior = prior
        self._lows = Points(cuts.cells[..., :-1].ravel(), cuts.parts[..., :-1].ravel())
        self._highs = Points(cuts.cells[..., 1:].ravel(), cuts.parts[..., 1:].ravel())
        masses = prior.mass_below(np.stack([cuts.cells, cuts.cells + 1]))
        below_low, self._body_starts = masses[..., :-1].reshape(len(masses), 2, -1).swapaxes(0, 1)
        self._body_ends, through_high = masses[..., 1:].reshape(len(masses), 2, -1).swapaxes(0, 1)
        apart = self._highs.cells > self._lows.cells
        self._head_ends = np.where(apart, 1.0, self._highs.parts)
        head = (self._body_starts - below_low) * (self._head_ends - self._lows.parts)
        body = (self._body_ends - self._body_starts) * apart
        tail = (through_high - self._body_ends) * self._highs.parts * apart
        with np.errstate(divide="ignore"):
            self._log_pieces = np.log(np.stack([head, body, tail], axis=-1))
            self.log_masses: Floats = np.log(head + body + tail)  # scale × bin

    def draw(self, scales: Ints, bins: Ints) -> Points:
        """An independent point from the prior within each of these bins, on its own scale."""
        pieces = noise.softmax_choices(self._log_pieces[scales, bins])
        first, last, in_head, inner = self._lows.cells[bins], self._highs.cells[bins], pieces == 0, pieces == 1
        cells, bodies = np.where(in_head, first, last), (scales[inner], bins[inner])
        masses = noise.integers(self._body_starts[bodies], self._body_ends[bodies])
        cells[inner] = self._prior.cell_at(scales[inner], masses, first[inner] + 1, last[inner])
        low = np.where(in_head, self._lows.parts[bins], 0.0)
        high = np.where(in_head, self._head_ends[bins], np.where(inner, 1.0, self._highs.parts[bins]))
        return Points(cells, low + (high - low) * noise.uniforms(len(bins)))
