"""All regions together, on a coarse grid and with each unit weighing 1, and the selections that are made from that."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from veilmark_engine.calibration.ladder import OCTAVE_OF_BAND, OCTAVES
from veilmark_engine.calibration.shares import WIDEST
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.weights import TICKS, Histogram, Ints

Range = tuple[float, float]

_EVEN_CUTS, _CUTS_NEAR_ZERO = 2**15, 2**10
_LEAST_POWER = -9
_MAGNITUDES = 10.0 ** np.arange(_LEAST_POWER, 18.1, 0.5)  # the edges of the half-decades in which values are sought
_KERNEL = np.array([1, 2, 3, 4, 3, 2, 1], dtype=object)  # over half-decades
_ONE_SIGN, _BOTH_SIGNS = 10, 9  # so both signs are chosen if the rarer has more than a tenth of the units
_HEADROOM = 300  # the range ends at this many times the typical value
_NO_RANGE = 4.0  # the prior odds of choosing no range, which is then the usual result where units are too few


@dataclass(frozen=True)
class Pooled:
    """The confidential sum of `unit_ticks` for each occupied pair of a coarse cell and an octave of size.

    One unit adds at most `TICKS` to it in all, and changes no other unit's part.
    """

    cells: Ints  # the first cell of the coarse one
    octaves: Ints
    units: Ints

    @classmethod
    def of(cls, grid: Grid | None, cells: Ints, bands: Ints, units: Ints) -> "Pooled":
        """Add up the `unit_ticks` of rows in these cells of the grid. With no grid, only the units' sizes are kept."""
        cuts, places = np.zeros(1, dtype=np.int64), OCTAVE_OF_BAND.take(bands)
        if grid is not None:
            cuts = cuts_of(grid)
            places += (np.searchsorted(cuts, cells, side="right") - 1) * OCTAVES
        sums = _sums(places, units, len(cuts) * OCTAVES)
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
        """The sum below each of these cells, as Python's whole numbers, which cannot overflow."""
        histogram = Histogram.of(self.cells, self.units)
        return np.append(0, np.cumsum(histogram.ticks))[np.searchsorted(histogram.cells, cuts)].astype(object)


def widest_grid(digits: int) -> Grid:
    """The public grid behind `bounds = "auto"`. It keeps all its digits down to the least magnitude that is sought."""
    return Grid(-WIDEST, WIDEST, Fraction(10) ** (_LEAST_POWER + 1 - digits), digits)


@lru_cache(maxsize=64)
def cuts_of(grid: Grid) -> Ints:
    """The first cell of each coarse cell. Near zero, where a grid's cells are equally wide, they lie closer."""
    zero, steps = grid.cells(np.zeros(1))[0], np.geomspace(1, grid.size, _CUTS_NEAR_ZERO).astype(np.int64)
    even = np.linspace(0, grid.size - 1, _EVEN_CUTS).astype(np.int64)
    return np.unique(np.clip(np.concatenate([even, [zero], zero + steps, zero - steps]), 0, grid.size - 1))


def draw_cut(curator: Curator[Pooled], share: Fraction, grid: Grid, likely: Range | None, quarters: int = 2) -> int:
    """A cell that has about this many quarters of the units below it, by the exponential mechanism."""
    cuts = cuts_of(grid)
    masses = np.diff(prior_for(grid, likely).mass_below(np.append(cuts, grid.size))).mean(axis=0)

    def score(pooled: Pooled) -> Ints:
        below = pooled.below(cuts)
        return np.asarray(np.minimum((4 - quarters) * below, quarters * (int(pooled.units.sum()) - below)))

    sensitivity = max(quarters, 4 - quarters) * TICKS
    return int(cuts[curator.select(score, sensitivity, share, monotone=True, log_prior=np.log(masses))])


def draw_range(curator: Curator[Pooled], share: Fraction, grid: Grid) -> Range | None:
    """A range from zero that amply holds the typical value, by the exponential mechanism; or None.

    A candidate is a magnitude with one sign or both, and scores the units near it. Zeros count for none.
    """
    zero = grid.cells(np.zeros(1))[0]
    positive, negative = np.maximum(grid.cells(_MAGNITUDES), zero + 1), np.minimum(grid.cells(-_MAGNITUDES), zero)

    def score(pooled: Pooled) -> Ints:
        ups, downs = (np.convolve(abs(np.diff(pooled.below(edges))), _KERNEL, "same") for edges in (positive, negative))
        return np.concatenate([_ONE_SIGN * ups, _ONE_SIGN * downs, _BOTH_SIGNS * (ups + downs), [0]])

    middles = np.sqrt(_MAGNITUDES[1:] * _MAGNITUDES[:-1])
    chances = np.append(np.repeat([0.8, 0.05, 0.15], len(middles)) / len(middles), _NO_RANGE)
    sensitivity = _ONE_SIGN * _KERNEL.max() * TICKS
    signs, place = divmod(
        curator.select(score, sensitivity, share, monotone=True, log_prior=np.log(chances)), len(middles)
    )
    end = min(float(f"{_HEADROOM * middles[place]:.0e}"), grid.high)
    if end < 2 * grid.unit:
        return None
    return [(0.0, end), (-end, 0.0), (-end, end), None][signs]


def _sums(positions: Ints, ticks: Ints, size: int) -> Ints:
    sums = np.zeros(size, dtype=np.int64)
    np.add.at(sums, positions, ticks)
    return sums
