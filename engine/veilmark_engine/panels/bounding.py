"""Sums over the units of a panel, with each unit's part bounded before the noise is added.

The privacy of employer effects and of histories rests on `bounded_sums`. It bounds whatever terms it is given, so a
query has only to make each unit's terms from that unit's own rows and from DP output.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

import numpy as np

from veilmark_engine.akm.arrays import sums
from veilmark_engine.curator import Curator
from veilmark_engine.weights import TICKS, Floats, Ints

Data = TypeVar("Data")

_STEPS = 2**24  # in a term that is as large as the bound
_LARGEST_TERM = 64  # times the bound; steps times ticks then stay within 63 bits
_FALSE_CELL = 1e-5  # the chance that noise alone makes any cell of a histogram stand out
_RUNGS_SUMMED, _VISIBLE = 3, 11  # deviations, which noise in three cells reaches about once in 10,000 histograms
_BOUNDS = 2.0 ** (np.arange(-40, 41) / 2)


@dataclass(frozen=True)
class Terms:
    """Each term adds its value to one cell, on behalf of one unit. A value that is NaN adds nothing."""

    unit: Ints
    cell: Ints
    value: Floats

    @classmethod
    def joined(cls, *parts: "Terms") -> "Terms":
        return cls(*map(np.concatenate, zip(*((part.unit, part.cell, part.value) for part in parts), strict=True)))

    @classmethod
    def ones(cls, unit: Ints, cell: Ints) -> "Terms":
        return cls(unit, cell, np.ones(len(unit)))

    def merged(self) -> "Terms":
        """One term for each unit and cell, so that a unit's terms of opposite signs cancel before they are bounded."""
        cells = int(self.cell.max(initial=0)) + 1
        keys, position = np.unique(self.unit * cells + self.cell, return_inverse=True)
        return Terms(keys // cells, keys % cells, sums(position, np.nan_to_num(self.value), len(keys)))


@dataclass(frozen=True)
class Noisy:
    values: Floats
    deviation: float  # of the noise in each


def bounded_sums(terms: Terms, cells: int, bound: float) -> Ints:
    """Each cell's sum, with TICKS for `bound`. A unit whose |values| add up to more is scaled down to that.

    The scaling is in whole numbers and rounds towards 0, so one unit moves the sums by at most TICKS in L1.
    """
    values = np.clip(np.nan_to_num(terms.value), -_LARGEST_TERM * bound, _LARGEST_TERM * bound)
    steps = np.rint(values / bound * _STEPS).astype(np.int64)
    sizes, totals = np.zeros(int(terms.unit.max(initial=0)) + 1, np.int64), np.zeros(cells, np.int64)
    np.add.at(sizes, terms.unit, np.abs(steps))
    np.add.at(totals, terms.cell, np.sign(steps) * (np.abs(steps) * TICKS // np.maximum(sizes, _STEPS)[terms.unit]))
    return totals


def measure_sums(
    curator: Curator[Data], terms: Callable[[Data], Terms], cells: int, bound: float, share: Fraction
) -> Noisy:
    noisy = curator.measure(lambda data: bounded_sums(terms(data), cells, bound), TICKS, share)
    return Noisy(noisy / TICKS * bound, curator.deviation(bound, share))


def choose_bound(
    curator: Curator[Data],
    terms: Callable[[Data], Terms],
    share: Fraction,
    *,
    usual: float,
    passing: float,
    at_least: float = 0,
) -> float:
    """A bound that about the part `passing` of the units with any terms exceed, and about `at_least` of them.

    It comes from a noisy histogram of the units' sizes. If that shows only noise, the bound is the public `usual`.
    """

    def sizes(data: Data) -> Terms:
        found = terms(data)
        totals = np.bincount(found.unit, np.abs(np.nan_to_num(found.value)))
        units = np.flatnonzero(totals > _BOUNDS[0])
        return Terms.ones(units, np.searchsorted(_BOUNDS[:-1], totals[units]))

    histogram = measure_sums(curator, sizes, len(_BOUNDS), 1, share)
    if np.convolve(histogram.values, np.ones(_RUNGS_SUMMED), "same").max() < _VISIBLE * histogram.deviation:
        return usual
    below = np.cumsum(standing_out(histogram))
    return float(
        _BOUNDS[np.searchsorted(below, max(min((1 - passing) * below[-1], below[-1] - at_least), below[-1] / 10))]
    )


def standing_out(histogram: Noisy) -> Floats:
    """The histogram with 0 for its tails, beyond the outermost cells that noise can hardly have filled."""
    counts = np.maximum(histogram.values, 0)
    sure = counts >= min(counts.max(), histogram.deviation * np.log(len(counts) / _FALSE_CELL / 2) / np.sqrt(2))
    first, last = np.flatnonzero(sure)[[0, -1]]
    while first > 0 and counts[first - 1] > histogram.deviation:
        first -= 1
    while last < len(counts) - 1 and counts[last + 1] > histogram.deviation:
        last += 1
    kept = np.zeros(len(counts))
    kept[first : last + 1] = counts[first : last + 1] + 1e-9
    return kept


def quantiles_of(counts: Floats, edges: Floats, levels: Floats) -> Floats:
    """Quantiles of a histogram with no negative count, spread evenly within each cell. `edges` has one more entry."""
    below = np.cumsum(np.append(0, counts))
    cell = np.clip(np.searchsorted(below, levels * below[-1]) - 1, 0, len(counts) - 1)
    within = (levels * below[-1] - below[cell]) / np.maximum(counts[cell], 1e-300)
    return np.asarray(edges[cell] + np.clip(within, 0, 1) * np.diff(edges)[cell])
