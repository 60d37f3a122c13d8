"""Packing a region and a cell into as few whole numbers as they need, so that they sort and add up quickly."""

from collections.abc import Sequence

import numpy as np

from veilmark_engine.weights import Histogram, Ints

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


def summed(keys: Ints, ticks: Ints, *, sorted_runs: bool = False) -> tuple[Ints, Ints]:
    """The distinct rows of words, in order, each with the sum of its ticks."""
    if keys.shape[1] > 1 or not len(keys):
        histogram = Histogram.of(keys, ticks)
        return histogram.cells, histogram.ticks
    order = np.argsort(keys[:, 0], kind="stable") if sorted_runs else _order(keys[:, 0])  # a stable sort merges runs
    ordered = keys[:, 0][order]
    lasts = np.append(ordered[1:] != ordered[:-1], True)
    # The running total may wrap around, and wraps back in the differences: the sums are exact.
    return ordered[lasts][:, None], np.diff(np.cumsum(ticks[order])[lasts], prepend=0)


def _order(keys: Ints) -> Ints:
    """As `argsort`. Where a key and its position fit in one number, NumPy sorts those twice as fast."""
    regions, cells = keys >> CELL_BITS, keys & CELL_MASK
    regions -= regions.min()
    cell_bits, position_bits = int(cells.max()).bit_length(), len(keys).bit_length()
    if int(regions.max()).bit_length() + cell_bits + position_bits > 63:
        return np.argsort(keys)
    packed = regions
    packed <<= cell_bits
    packed |= cells
    packed <<= position_bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= 2**position_bits - 1
    return packed
