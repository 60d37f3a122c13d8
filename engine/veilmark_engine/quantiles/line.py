"""A region's weight laid along the grid, with each cell's weight spread evenly over the cell."""

from dataclasses import dataclass

import numpy as np

from veilmark_engine.weights import TICKS, Floats, Histogram, Ints


@dataclass(frozen=True)
class Points:
    """Places on the line: a cell, and how far through it, from 0 to 1."""

    cells: Ints
    parts: Floats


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
        order = np.argsort(histogram.cells, kind="stable")
        order = order[histogram.ticks[order] > 0]
        ticks = np.concatenate([[0], np.cumsum(histogram.ticks[order])])
        return cls(0, size - 1, histogram.cells[order].astype(np.int64), ticks / TICKS)

    @property
    def total(self) -> float:
        return float(self.ranks[-1])

    def rank_of(self, points: Points) -> Floats:
        before = self.ranks[np.searchsorted(self.occupied, points.cells, side="left")]
        after = self.ranks[np.searchsorted(self.occupied, points.cells, side="right")]
        return before + points.parts * (after - before)

    def cut_at(self, ranks: Floats) -> tuple[Points, Floats]:
        """The line's ends, the data's ends and a point at each of these increasing inner ranks; and all their ranks."""
        if self.total == 0:
            return Points(np.array([self.first, self.last]), np.array([0.0, 1.0])), np.zeros(2)
        ranks = np.concatenate([[0.0], ranks, [self.total]])
        index = np.maximum(np.searchsorted(self.ranks, ranks) - 1, 0)
        parts = (ranks - self.ranks[index]) / (self.ranks[index + 1] - self.ranks[index])
        cells = np.concatenate([[self.first], self.occupied[index], [self.last]])
        return Points(cells, np.concatenate([[0.0], parts, [1.0]])), np.concatenate([[0.0], ranks, [self.total]])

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
