"""How likely each cell is before any data are seen. It depends on public facts alone, so it costs no privacy."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.weights import Floats, Ints

_TOTAL_MASS = 2.0**60
_SLOTS_PER_CELL = 32  # so multiples of 10, of 100 and so on each add a thirty-second to the total
_ZERO_SHARE = 1 / 32
_BOUND_SHARE = 1 / 256
_UNLIKELY_SHARE = 1 / 1000  # spread over the grid outside a likely range, so that enough data can overrule that range
_KNEES = (1e-9, 3e-3)  # each logarithmic scale turns linear below this part of the larger bound
_EVERY_SCALE = slice(None)
_PROBES = np.arange(17)  # each step of a search cuts its range into sixteen


@dataclass(frozen=True)
class Prior:
    """Whole-number masses for every cell, on each of several scales. One draw uses one scale for all its quantiles.

    The scales are linear and logarithmic. The grid is cut into stretches of numbers with the same leading digit, and a
    scale gives each stretch its share. That is divided equally among slots, of which round numbers have more than
    other cells, since ties lie there.
    """

    first_code: int
    strides: Ints  # a cell whose code is a multiple of a stride has that many more slots
    starts: Ints  # of the stretches, and then the grid's size
    mass_per_slot: Ints  # scale × stretch
    offsets: Ints  # scale × stretch: the mass below a cell, less mass_per_slot × the slots below it
    linear_below: float  # for values smaller than this, no scale is logarithmic

    def mass_below(self, cells: Ints, scales: Ints | slice = _EVERY_SCALE) -> Ints:
        """The mass of all cells before each of these: on every scale, or each on its own."""
        stretch = np.searchsorted(self.starts[1:-1], cells, side="right")
        slots = _slots_below(cells, self.first_code, self.strides)
        return self.offsets[scales, stretch] + self.mass_per_slot[scales, stretch] * slots

    def cell_at(self, scales: Ints, masses: Ints, low: Ints, high: Ints) -> Ints:
        """The cell that holds each cumulative mass on its scale, known to be from `low` to before `high`."""
        rows = np.arange(len(masses))
        while (high - low > 1).any():
            probes = low[:, None] + (high - low)[:, None] * _PROBES // _PROBES[-1]
            above = (self.mass_below(probes, scales[:, None]) <= masses[:, None]).sum(axis=1)
            low, high = probes[rows, above - 1], probes[rows, above]
        return low


@lru_cache(maxsize=64)
def prior_for(grid: Grid, likely: tuple[float, float] | None = None) -> Prior:
    """The prior on a grid. With a `likely` range, nearly all of its mass lies within that."""
    likely = likely and tuple(grid.values(grid.cells(np.array(likely))).tolist())
    starts = _stretches(grid, likely or ())
    strides = np.array([10**power for power in range(1, grid.digits) if 10**power <= grid.size / 100], dtype=np.int64)
    slots = _slots_below(starts, grid.first_code, strides)
    mass_per_slot = np.maximum(1, _TOTAL_MASS * _shares(grid, starts, likely) / np.diff(slots)).astype(np.int64)
    mass_to_end = np.cumsum(mass_per_slot * np.diff(slots), axis=1)
    # These products may wrap around, and wrap back in mass_below: the sums are exact.
    offsets = mass_to_end - mass_per_slot * slots[1:]
    return Prior(grid.first_code, strides, starts, mass_per_slot, offsets, float(_knees(grid, likely).min()))


def _slots_below(cells: Ints, first_code: int, strides: Ints) -> Ints:
    last_codes = cells + (first_code - 1)
    slots = _SLOTS_PER_CELL * cells
    for stride in strides.tolist():
        slots += last_codes // stride * stride
    return slots


def _stretches(grid: Grid, also_alone: tuple[float, ...]) -> Ints:
    """The first cell of each stretch, and then the grid's size. Zero and each bound are a stretch of their own."""
    decades = len(str(int(max(-grid.low, grid.high) / grid.unit)))
    leading = np.outer(10.0 ** np.arange(decades), np.arange(1, 10)).ravel() * float(grid.unit)
    alone = grid.cells(np.array([grid.low, 0.0, grid.high, *also_alone]))
    return np.unique(np.concatenate([grid.cells(leading), grid.cells(-leading) + 1, alone, alone + 1]))


def _knees(grid: Grid, likely: tuple[float, float] | None) -> Floats:
    low, high = likely or (grid.low, grid.high)
    return np.asarray(np.maximum(max(-low, high) * np.array(_KNEES), float(grid.unit)))


def _shares(grid: Grid, starts: Ints, likely: tuple[float, float] | None) -> Floats:
    """Each stretch's share on a linear scale and on the logarithmic ones."""
    low, high = likely or (grid.low, grid.high)
    firsts, lasts = grid.values(starts[:-1]), grid.values(starts[1:] - 1)
    middles = (lasts[:-1] + firsts[1:]) / 2
    edges = np.concatenate([[2 * grid.low - middles[0]], middles, [2 * grid.high - middles[-1]]])
    widths = np.diff([edges, *np.arcsinh(edges / _knees(grid, likely)[:, None])])
    inside = (low <= lasts) & (firsts <= high)
    least = np.where(firsts == 0, _ZERO_SHARE, 0.0)
    least[[0, -1]] = np.maximum(least[[0, -1]], _BOUND_SHARE)
    within = np.maximum(widths / (widths * inside).sum(axis=1, keepdims=True), least)
    outside = _UNLIKELY_SHARE * np.maximum(widths[1] / widths[1].sum(), least)
    return np.asarray(np.where(inside, within, outside))
