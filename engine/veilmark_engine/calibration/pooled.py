"""What the first round reads: all regions together, on a coarse grid and with each unit weighing 1."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from veilmark_engine.calibration.ladder import OCTAVE_OF_BAND, OCTAVES, band_of, unit_ticks
from veilmark_engine.calibration.shares import WIDEST
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.weights import Histogram, Ints

LEAST_POWER = -9  # of ten, for the least magnitude that `bounds = "auto"` seeks
_EVEN_CUTS, _CUTS_NEAR_ZERO = 2**15, 2**10
_TABLE_BITS = 20


@dataclass(frozen=True)
class Pooled:
    """The confidential sum of `unit_ticks` for each occupied pair of a coarse cell and an octave of size.

    One unit adds at most `TICKS` to it in all, and changes no other unit's part.
    """

    cells: Ints  # the first cell of the coarse one
    octaves: Ints
    units: Ints

    @classmethod
    def of_rows(cls, grid: Grid | None, cells: Ints, rows_of_unit: Ints) -> "Pooled":
        """Add up the `unit_ticks` of rows in these cells of the grid. With no grid, only the units' sizes are kept."""
        cuts, places = np.zeros(1, dtype=np.int64), OCTAVE_OF_BAND.take(band_of(rows_of_unit))
        if grid is not None:
            cuts = cuts_of(grid)
            places += _coarse_cells(grid, cells) * OCTAVES
        sums = _sums(places, unit_ticks(rows_of_unit), len(cuts) * OCTAVES)
        occupied = np.flatnonzero(sums)
        return cls(cuts[occupied // OCTAVES], occupied % OCTAVES, sums[occupied])

    @classmethod
    def empty(cls) -> "Pooled":
        return cls(*np.empty((3, 0), dtype=np.int64))

    def __add__(self, other: "Pooled") -> "Pooled":
        keys = np.concatenate([each.cells * OCTAVES + each.octaves for each in (self, other)])
        sums = Histogram.of(keys, np.concatenate([self.units, other.units]))
        return Pooled(sums.cells // OCTAVES, sums.cells % OCTAVES, sums.ticks)

    def by_octave(self) -> Ints:
        return _sums(self.octaves, self.units, OCTAVES)

    def by_side_and_octave(self, cut: int) -> Ints:
        """A row of octaves for the cells below `cut`, and one for the rest."""
        return _sums((self.cells >= cut) * OCTAVES + self.octaves, self.units, 2 * OCTAVES).reshape(2, OCTAVES)

    def below(self, cuts: Ints) -> Ints:
        """The sum below each of these cells."""
        histogram = Histogram.of(self.cells, self.units)
        return np.append(0, np.cumsum(histogram.ticks))[np.searchsorted(histogram.cells, cuts)]


def widest_grid(digits: int) -> Grid:
    """The public grid behind `bounds = "auto"`. It keeps all its digits down to the least magnitude that is sought."""
    return Grid(-WIDEST, WIDEST, Fraction(10) ** (LEAST_POWER + 1 - digits), digits)


@lru_cache(maxsize=64)
def cuts_of(grid: Grid) -> Ints:
    """The first cell of each coarse cell. Near zero, where a grid's cells are equally wide, they lie closer."""
    zero, steps = grid.cells(np.zeros(1))[0], np.geomspace(1, grid.size, _CUTS_NEAR_ZERO).astype(np.int64)
    even = np.linspace(0, grid.size - 1, _EVEN_CUTS).astype(np.int64)
    return np.unique(np.clip(np.concatenate([even, [zero], zero + steps, zero - steps]), 0, grid.size - 1))


def _coarse_cells(grid: Grid, cells: Ints) -> Ints:
    """The position of each cell's coarse cell. Most are read from a table, which is many times faster than a search."""
    shift, table = _coarse_table(grid)
    found = table.take(cells >> shift)
    unsure = np.flatnonzero(found < 0)
    found[unsure] = np.searchsorted(cuts_of(grid), cells[unsure], side="right") - 1
    return found


@lru_cache(maxsize=4)
def _coarse_table(grid: Grid) -> tuple[int, Ints]:
    """For each block of 2^shift cells, the coarse cell that holds all of it, or −1."""
    shift, cuts = max(0, grid.size.bit_length() - _TABLE_BITS), cuts_of(grid)
    table: Ints = (np.cumsum(np.bincount(cuts >> shift, minlength=(grid.size >> shift) + 1)) - 1).astype(np.int32)
    table[cuts[cuts % (1 << shift) > 0] >> shift] = -1
    return shift, table


def _sums(positions: Ints, ticks: Ints, size: int) -> Ints:
    sums = np.zeros(size, dtype=np.int64)
    np.add.at(sums, positions, ticks)
    return sums
