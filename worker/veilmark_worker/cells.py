"""Packing a region and a cell into as few whole numbers as they need, so that they sort and add up quickly."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from veilmark_engine.weights import Ints

CELL_BITS = 40  # of each word; the first word holds the region above them
CELL_MASK = 2**CELL_BITS - 1


def places(shape: Sequence[int]) -> list[tuple[int, int]]:
    """For each column of a table, the word that holds its code and what the code is multiplied by."""
    word, stride, found = 0, 1, []
    for size in shape:
        if stride * size > 2**CELL_BITS:
            word, stride = word + 1, 1
        found.append((word, stride))
        stride *= size
    return found


def unpack(words: Ints, shape: Sequence[int]) -> Ints:
    """One row of category codes for each row of words."""
    codes = np.empty((len(words), len(shape)), dtype=np.int64, order="F")
    for column, (word, stride) in enumerate(places(shape)):
        codes[:, column] = words[:, word] // stride % shape[column]
    return codes


def narrow(numbers: Ints) -> np.ndarray:
    """The same numbers, none of them negative, in the fewest bytes."""
    return numbers.astype(np.min_scalar_type(-1 - int(numbers.max(initial=0))))


def summed(keys: Ints, ticks: Ints, *, sorted_runs: bool = False) -> tuple[Ints, Ints]:
    """The distinct rows of words, in order, each with the sum of its ticks."""
    if not len(keys):
        return keys, ticks
    first, *others = keys.T
    if others or not sorted_runs:
        order = _stable_order([first >> CELL_BITS, first & CELL_MASK, *others])
    elif (first[1:] > first[:-1]).all():
        return keys, ticks
    else:
        order = np.argsort(first, kind="stable")  # which merges the runs
    keys, ticks = keys.take(order, axis=0), ticks.take(order)
    ends = run_ends(*keys.T)
    return keys.take(ends, axis=0), run_sums(ticks, ends)


def sorted_columns(*columns: Ints) -> list[Ints]:
    """Sort rows of numbers that are not negative, the first column being the most significant. There must be a row.

    Where they fit, each row's numbers are packed into one. That sorts twice as fast in 32 bits as in 64.
    """
    lows = [column.min() for column in columns]
    widths = [int(column.max() - low).bit_length() for column, low in zip(columns, lows, strict=True)]
    if sum(widths) > 63:
        order = _stable_order(list(columns))
        return [column.take(order) for column in columns]
    packed: Ints = np.zeros(len(columns[0]), np.int32 if sum(widths) < 32 else np.int64)
    for column, low, width in zip(columns, lows, widths, strict=True):
        packed <<= width
        packed |= (column - low).astype(packed.dtype, copy=False)
    packed.sort()
    unpacked: list[Ints] = []
    for low, width in zip(lows[::-1], widths[::-1], strict=True):
        unpacked.insert(0, (packed & (1 << width) - 1).astype(low.dtype, copy=False) + low)
        packed >>= width
    return unpacked


def run_ends(*columns: Ints) -> Ints:
    """The last position of each run of equal rows. There must be a row."""
    return np.flatnonzero(np.append(reduce(np.logical_or, (column[1:] != column[:-1] for column in columns)), True))


def run_sums(values: Ints, ends: Ints) -> Ints:
    # The running total may wrap around, and wraps back in the differences: the sums are exact.
    return np.diff(np.cumsum(values)[ends], prepend=0)


def _stable_order(columns: list[Ints]) -> Ints:
    """As `np.lexsort`, with the first column the most significant. There must be a row.

    NumPy sorts plain numbers ten times as fast as it finds their order. So each pass sorts numbers that hold a row's
    position in their low bits, and above that as many columns as fit, beginning with the last.
    """
    rows = len(columns[0])
    position_bits, order = (rows - 1).bit_length(), None
    left = [(column, (int(column.max()) - int(column.min())).bit_length()) for column in columns]
    while left:
        packed, used = np.arange(rows, dtype=np.uint64), position_bits
        if used + left[-1][1] > 64:
            column, _ = left.pop()
            step = np.argsort(column if order is None else column.take(order), kind="stable")
        else:
            while left and used + left[-1][1] <= 64:
                column, bits = left.pop()
                digits = np.subtract(column if order is None else column.take(order), column.min(), dtype=np.int64)
                digits <<= used
                packed |= digits.view(np.uint64)
                used += bits
            packed.sort()
            packed &= np.uint64(2**position_bits - 1)
            step = packed.view(np.int64)
        order = step if order is None else order.take(step)
    assert order is not None
    return order
