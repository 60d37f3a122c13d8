"""Packing a region and a cell into as few whole numbers as they need, so that they sort and add up quickly."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow.compute as pc

from veilmark_engine.weights import Ints

CELL_BITS = 40  # of each word; the first word holds the region above them
CELL_MASK = 2**CELL_BITS - 1
_DIGIT_BITS = 12  # Arrow sorts so few values by counting them, and its sorts are stable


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


def summed(keys: Ints, ticks: Ints, *, sorted_runs: bool = False) -> tuple[Ints, Ints]:
    """The distinct rows of words, in order, each with the sum of its ticks."""
    if not len(keys):
        return keys, ticks
    if sorted_runs and keys.shape[1] == 1:
        order = np.argsort(keys[:, 0], kind="stable")  # which merges the runs
        keys, ticks = keys[:, 0][order][:, None], ticks[order]
    else:
        keys, ticks = in_order(keys, ticks)
    ends = run_ends(*keys.T)
    return keys.take(ends, axis=0), run_sums(ticks, ends)


def in_order(keys: Ints, values: Ints, ties: Ints | None = None) -> tuple[Ints, Ints]:
    """The rows of words, sorted, with their values. Equal rows are put in the order of `ties`, which are bytes."""
    if keys.shape[1] > 1:
        order = np.lexsort([*([] if ties is None else [ties]), *keys.T[::-1]])
        return keys[order], values[order]
    words = keys[:, 0]
    if ties is not None:
        order = pc.array_sort_indices(ties).to_numpy().view(np.int64)
        words, values = words.take(order), values.take(order)
    words, values = _sorted_by_digits(words, values)
    return words[:, None], values


def run_ends(*columns: Ints) -> Ints:
    """The last position of each run of equal rows. There must be a row."""
    return np.flatnonzero(np.append(reduce(np.logical_or, (column[1:] != column[:-1] for column in columns)), True))


def run_sums(values: Ints, ends: Ints) -> Ints:
    # The running total may wrap around, and wraps back in the differences: the sums are exact.
    return np.diff(np.cumsum(values)[ends], prepend=0)


def _sorted_by_digits(words: Ints, ticks: Ints) -> tuple[Ints, Ints]:
    """A radix sort that skips the bits which all words share. It takes a third of the time of NumPy's sorts."""
    varying = int(np.bitwise_or.reduce(words) ^ np.bitwise_and.reduce(words))
    while varying:
        shift = (varying & -varying).bit_length() - 1
        digits = (words >> shift).astype(np.uint16) & (2**_DIGIT_BITS - 1)
        order = pc.array_sort_indices(digits).to_numpy().view(np.int64)
        words, ticks = words.take(order), ticks.take(order)
        varying &= -1 << (shift + _DIGIT_BITS)
    return words, ticks
