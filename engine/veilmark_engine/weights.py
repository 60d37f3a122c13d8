"""Bounding a unit by weights, counted in whole ticks so that no sum is ever rounded."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

TICKS = 2**32  # in a weight of 1
MAX_ROWS = 10**9  # of one statistic; with more, sums and scores in ticks could overflow 64 bits

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]


def row_ticks(rows_of_unit: Ints, max_weight: int) -> Ints:
    """Each row's weight, min(1, max_weight / m) rounded down, where its unit has m rows over all regions."""
    return np.minimum(TICKS, max_weight * TICKS // rows_of_unit)


@dataclass(frozen=True)
class Histogram:
    """The weight in each occupied cell of a public domain. It is confidential, and so is its length.

    `cells` holds one number per cell, or one row of numbers per cell; no cell appears twice.
    """

    cells: Ints
    ticks: Ints

    @classmethod
    def of(cls, cells: Ints, ticks: Ints) -> "Histogram":
        """Add up the ticks of equal cells, and sort the cells."""
        if len(cells) == 0:
            return cls(cells, ticks)
        order = np.argsort(cells) if cells.ndim == 1 else np.lexsort(cells.T[::-1])
        cells = cells[order]
        differs = (cells[1:] != cells[:-1]).reshape(len(cells) - 1, cells[0].size).any(axis=1)
        starts = np.flatnonzero(np.concatenate([[True], differs]))
        return cls(cells[starts], np.add.reduceat(ticks[order], starts))
