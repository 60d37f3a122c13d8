"""The private steps of the first round for sums, means and ratios. Each reads all regions together.

For sums and ratios, a cell of `Pooled` names a unit's sizes and the sign of a row. A unit adds at most `TICKS` in all.
"""

from fractions import Fraction

import numpy as np

from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.totals.amounts import sizes_of
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

SMALLEST, OCTAVES = 2.0**-30, 91  # octave k of an amount ends at SMALLEST × 2^k
LOG_QUOTIENTS = np.arange(-60, 60, 1 / 16)  # the candidates for a ratio's typical value, in doublings
DISTANCES = np.geomspace(0.02, 5, 25)  # and for a unit's typical distance from that


def pooled_amounts(codes: Ints, negative: np.ndarray, units: Ints) -> Pooled:
    """For rows whose units have these size codes, and which are these `unit_ticks` of their units."""
    sums = Histogram.of(2 * codes + negative, units)
    return Pooled(sums.cells, np.zeros_like(sums.cells), sums.ticks)


def count_signs(curator: Curator[Pooled], share: Fraction) -> Floats:
    """The noisy units that the other rows make up, and that the negative ones do."""
    return curator.measure(lambda pooled: _sums(pooled.cells % 2, pooled.units, 2), TICKS, share) / TICKS


def count_sizes(curator: Curator[Pooled], share: Fraction) -> Floats:
    """The noisy number of a sum's units in each octave of size."""

    def units(pooled: Pooled) -> Ints:
        return np.asarray(_by_side_and_octave(sizes_of(pooled.cells // 2, 1)[0], 0, pooled.units)[0])

    return curator.measure(units, TICKS, share) / TICKS


def count_magnitudes(curator: Curator[Pooled], share: Fraction, grid: Grid, cap: int) -> Floats:
    """A mean's noisy weight in each octave of its positive values, and of its negative ones, in caps."""

    def weights(pooled: Pooled) -> Ints:
        values = grid.near_values(pooled.cells)
        return _by_side_and_octave(np.abs(values), values < 0, pooled.units * np.minimum(2**pooled.octaves, cap))

    return curator.measure(weights, cap * TICKS, share) / (cap * TICKS)


def draw_quotient(curator: Curator[Pooled], share: Fraction) -> float:
    """About the median of the units' own ratios of sizes. A priori it is within a few powers of ten of 1."""
    log_prior = -np.log1p((LOG_QUOTIENTS / 8) ** 2)
    chosen = curator.select(
        lambda pooled: _balance(*_log_quotients(pooled), LOG_QUOTIENTS),
        TICKS,
        share,
        monotone=True,
        log_prior=log_prior,
    )
    return float(2 ** LOG_QUOTIENTS[chosen])


def draw_distance(curator: Curator[Pooled], share: Fraction, quotient: float) -> float:
    """About the median distance of a unit's own ratio from `quotient`, in doublings."""

    def score(pooled: Pooled) -> Ints:
        logs, units = _log_quotients(pooled)
        return _balance(np.abs(logs - np.log2(quotient)), units, DISTANCES)

    return float(DISTANCES[curator.select(score, TICKS, share, monotone=True)])


def count_by_quotient(curator: Curator[Pooled], share: Fraction, cut: float, rate: float) -> Floats:
    """A ratio's noisy units in each octave of size, whose own ratio is below `cut` and above it.

    A size is the denominator's, plus the numerator's divided by `rate`.
    """

    def units(pooled: Pooled) -> Ints:
        numerators, denominators = sizes_of(pooled.cells // 2, 2)
        return _by_side_and_octave(numerators / rate + denominators, numerators > cut * denominators, pooled.units)

    return curator.measure(units, TICKS, share) / TICKS


def _log_quotients(pooled: Pooled) -> tuple[Floats, Ints]:
    sizes = sizes_of(pooled.cells // 2, 2)
    both = (sizes > 0).all(axis=0)
    return np.log2(sizes[0, both] / sizes[1, both]), pooled.units[both]


def _balance(points: Floats, units: Ints, candidates: Floats) -> Ints:
    """For each candidate, the lesser of the units up to it and those from it on. Points are rounded up."""
    at = _sums(np.searchsorted(candidates[:-1], points), units, len(candidates))
    return np.minimum(np.cumsum(at), np.cumsum(at[::-1])[::-1])


def _by_side_and_octave(sizes: Floats, sides: np.ndarray | int, ticks: Ints) -> Ints:
    """A size of zero is in no octave."""
    octaves = np.searchsorted(SMALLEST * 2.0 ** np.arange(OCTAVES - 1), sizes)
    return _sums(sides * OCTAVES + octaves, ticks * (sizes > 0), 2 * OCTAVES).reshape(2, OCTAVES)


def _sums(positions: Ints, ticks: Ints, size: int) -> Ints:
    sums = np.zeros(size, dtype=np.int64)
    np.add.at(sums, positions, ticks)
    return sums
