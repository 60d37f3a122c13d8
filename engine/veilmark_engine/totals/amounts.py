"""Bounding a unit by its size, the total of its |values|, at a cap that may be chosen after the rows are read.

Prepare keeps each value as a part of its unit's size, in whole ticks, in a cell that names that size. A unit's ticks
therefore add up to at most `TICKS` for each column, and any cap can weigh the cells. Arrays of amounts and of sizes
have one row for each column: one for a sum, and two for a ratio.
"""

from collections.abc import Sequence

import numpy as np

from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

# A total is rounded once, so a unit can move it one tick further than its weight. A run has fewer totals than this.
ROUNDING_TICKS = 2**21
SENSITIVITY = TICKS + ROUNDING_TICKS

ROWS_CELL = 0  # holds a group's rows, in ticks, for the steward. It names a size of zero, so no total includes it

LIMBS = 3  # of 32 bits, which hold any size from a step of 2⁻³⁶ up to the widest bound
_STEPS = 2.0**36
_EXPONENT_BITS, _LEAST_EXPONENT = 8, -40
_FRACTION_BITS = 12  # of a size's code, shared among the columns
_FACTOR_BITS = 62


def limbs(amounts: Floats) -> Ints:
    """Each |amount|, rounded up to a step, as whole numbers. Their sums are the same in any order of rows."""
    high, rest = np.divmod(np.ceil(np.abs(amounts) * _STEPS), 2.0**64)
    return np.stack([high, *np.divmod(rest, 2.0**32)], axis=1).astype(np.int64)


def size_codes(summed_limbs: Ints) -> Ints:
    """One whole number for each unit, which names its size in every column, rounded up."""
    high, middle, low = summed_limbs.astype(np.float64).transpose(1, 0, 2)
    return _codes((high * 2.0**64 + middle * 2.0**32 + low) / _STEPS)


def sizes_of(codes: Ints, columns: int) -> Floats:
    bits = _FRACTION_BITS // columns
    own = np.stack([codes >> (column * (_EXPONENT_BITS + bits)) for column in range(columns)])
    own &= 2 ** (_EXPONENT_BITS + bits) - 1
    exponents, fractions = np.divmod(own, 2**bits)
    return np.where(own > 0, np.ldexp(fractions + 2.0**bits, exponents + _LEAST_EXPONENT - bits - 1), 0.0)


def rounded_up(caps: Sequence[float]) -> list[float]:
    """The caps, rounded as sizes are, so that a unit which just reaches them keeps its whole weight."""
    return [float(cap) for cap in sizes_of(_codes(np.maximum(caps, 1 / _STEPS)[:, None]), len(caps))[:, 0]]


def cells_and_ticks(amounts: Floats, codes: Ints) -> tuple[Ints, Ints]:
    """For each column and row, a cell and the amount as a signed part of its unit's size, rounded towards zero."""
    sizes = sizes_of(codes, len(amounts))
    parts = np.divide(amounts, sizes, out=np.zeros(amounts.shape), where=sizes > 0)
    return 2 * codes + np.arange(len(amounts))[:, None], (parts * TICKS).astype(np.int64)


def capped_totals(histogram: Histogram, caps: Sequence[float]) -> list[int]:
    """Each column's weighted total, in ticks of its cap. Over all groups a unit moves them by at most `SENSITIVITY`.

    A unit's rows weigh min(1, 1 / Σ size / cap), summed over the columns. Both columns of a ratio get the same weight.
    """
    codes, columns = np.divmod(histogram.cells, 2)
    loads = sizes_of(codes, len(caps)) / np.array(caps)[:, None]
    factors = loads / np.maximum(loads.sum(axis=0), 1)
    return [
        exact_dot(histogram.ticks[columns == column], factors[column, columns == column]) for column in range(len(caps))
    ]


def amounts_and_weights(histogram: Histogram, caps: Sequence[float]) -> tuple[Floats, Floats]:
    """For the steward: each cell's true amount in each column, and the weight that these caps give it."""
    codes, columns = np.divmod(histogram.cells, 2)
    sizes = sizes_of(codes, len(caps))
    amounts = sizes * (columns == np.arange(len(caps))[:, None]) * histogram.ticks / TICKS
    return amounts, 1 / np.maximum((sizes / np.array(caps)[:, None]).sum(axis=0), 1)


def exact_dot(ticks: Ints, factors: Floats) -> int:
    """Σ ticks × factor, for factors from 0 to 1, rounded down once. Python's whole numbers cannot overflow."""
    multipliers = np.ldexp(factors, _FACTOR_BITS).astype(np.int64)
    return int(ticks.astype(object) @ multipliers.astype(object)) >> _FACTOR_BITS if len(ticks) else 0


def _codes(sizes: Floats) -> Ints:
    """As in a float, a code is an exponent and then a fraction, so rounding the fraction up may carry. Zero stays 0."""
    bits = _FRACTION_BITS // len(sizes)
    fractions, exponents = np.frexp(sizes)
    own = (exponents.astype(np.int64) - _LEAST_EXPONENT - 1) * 2**bits + np.ceil(fractions * 2 ** (bits + 1))
    shifts = np.arange(len(sizes))[:, None] * (_EXPONENT_BITS + bits)
    return np.asarray((np.where(sizes > 0, own, 0).astype(np.int64) << shifts).sum(axis=0))
