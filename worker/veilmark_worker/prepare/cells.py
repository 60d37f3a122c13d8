"""Packing a region and a cell into as few whole numbers as they need, so that they sort and add up quickly."""

from collections.abc import Sequence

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
