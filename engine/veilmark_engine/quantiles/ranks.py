"""A region's confidential weights, as the rank of every point on the grid."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.weights import TICKS, Floats, Histogram, Ints


@dataclass(frozen=True)
class Points:
    """Positions on the grid. Each is a cell, and the part of that cell that lies before it, from 0 to 1."""

    cells: Ints
    parts: Floats

    def __getitem__(self, rows: int | NDArray[np.bool_]) -> "Points":
        return Points(self.cells[rows], self.parts[rows])


@dataclass(frozen=True)
class Ranks:
    """The weights in the cells from `first` to `last`. A point's rank is the weight before it.

    A cell's weight is spread evenly across the cell, so a point can cut a tie at any rank and still be published as
    the tied value. A rank is a sum over rows, to which each row adds a part of its own weight.
    """

    first: int
    last: int
    occupied: Ints  # the cells that hold weight, in order
    starts: Floats  # the rank at which each of them begins, and then the total

    @classmethod
    def of(cls, histogram: Histogram, grid_size: int) -> "Ranks":
        cells, ticks = histogram.cells, histogram.ticks
        if not ticks.all() or (cells[1:] < cells[:-1]).any():
            order = np.argsort(cells)
            order = order[ticks[order] > 0]
            cells, ticks = cells[order], ticks[order]
        return cls(0, grid_size - 1, cells.astype(np.int64, copy=False), np.append(0, np.cumsum(ticks)) / TICKS)

    @property
    def total(self) -> float:
        return float(self.starts[-1])

    def at(self, points: Points) -> Floats:
        """The rank of each point."""
        before = self.starts[np.searchsorted(self.occupied, points.cells, side="left")]
        after = self.starts[np.searchsorted(self.occupied, points.cells, side="right")]
        return before + points.parts * (after - before)

    def split(self, points: Points) -> list["Ranks"]:
        """The weights in each gap that these ordered points leave. A row's parts add up to its weight."""
        cells = [self.first, *points.cells.tolist(), self.last]
        ranks = [0.0, *self.at(points).tolist(), self.total]
        gaps = []
        for first, last, low, high in zip(cells, cells[1:], ranks, ranks[1:], strict=False):
            ends = np.clip(self.starts, low, high) - low
            held = np.diff(ends) > 0
            gaps.append(Ranks(first, last, self.occupied[held], np.concatenate([[0.0], ends[1:][held]])))
        return gaps
