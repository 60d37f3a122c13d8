"""A region's weight laid along the grid, with each cell's weight spread evenly over the cell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.weights import TICKS, Floats, Histogram, Ints


@dataclass(frozen=True)
class Points:
    """Places on the line: a cell, and how far through it, from 0 to 1."""

    cells: Ints
    parts: Floats

    def __getitem__(self, rows: int | NDArray[np.bool_]) -> "Points":
        return Points(self.cells[rows], self.parts[rows])


@dataclass(frozen=True)
class Line:
    """The cells from `first` to `last`. A point's rank is the weight before it, which is linear in every row's weight.

    A point can therefore cut a tie at any rank, and still be published as the tied value.
    """

    first: int
    last: int
    occupied: Ints
    ranks: Floats  # where each occupied cell begins, and then the total

    @classmethod
    def of(cls, histogram: Histogram, size: int) -> "Line":
        cells, ticks = histogram.cells, histogram.ticks
        if not ticks.all() or (cells[1:] < cells[:-1]).any():
            order = np.argsort(cells)
            order = order[ticks[order] > 0]
            cells, ticks = cells[order], ticks[order]
        return cls(0, size - 1, cells.astype(np.int64, copy=False), np.append(0, np.cumsum(ticks)) / TICKS)

    @property
    def total(self) -> float:
        return float(self.ranks[-1])

    def rank_of(self, points: Points) -> Floats:
        before = self.ranks[np.searchsorted(self.occupied, points.cells, side="left")]
        after = self.ranks[np.searchsorted(self.occupied, points.cells, side="right")]
        return before + points.parts * (after - before)

    def first_at(self, ranks: Floats) -> Points:
        """The first point that has each of these ranks or more, or else the line's end."""
        # One stop before the data and one after them catch the ranks that lie outside.
        stops = np.searchsorted(self.ranks, ranks)
        cells = np.concatenate([[self.first], self.occupied, [self.last]])[stops]
        parts, inside = (stops > 0).astype(np.float64), (stops > 0) & (stops < len(self.ranks))
        before, after = self.ranks[stops[inside] - 1], self.ranks[stops[inside]]
        parts[inside] = (ranks[inside] - before) / (after - before)
        return Points(cells, parts)

    def cut_at(self, ranks: Floats) -> tuple[Points, Floats]:
        """The line's ends, the data's ends and a point at each of these increasing inner ranks; and all their ranks."""
        if self.total == 0:
            return Points(np.array([self.first, self.last]), np.array([0.0, 1.0])), np.zeros(2)
        ranks = np.concatenate([[0.0, 0.0], ranks, [self.total, self.total]])
        cuts = self.first_at(ranks)
        cuts.cells[[1, -1]], cuts.parts[-1] = (self.occupied[0], self.last), 1.0
        return cuts, ranks

    def split(self, points: Points) -> list["Line"]:
        """The lines between these ordered points, which share out every row's weight."""
        cells = [self.first, *points.cells.tolist(), self.last]
        ranks = [0.0, *self.rank_of(points).tolist(), self.total]
        lines = []
        for first, last, low, high in zip(cells, cells[1:], ranks, ranks[1:], strict=False):
            ends = np.clip(self.ranks, low, high) - low
            held = np.diff(ends) > 0
            lines.append(Line(first, last, self.occupied[held], np.concatenate([[0.0], ends[1:][held]])))
        return lines
