"""Sums and tables over rows that carry codes 0, 1, 2, ..."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from veilmark_engine.weights import Floats

Codes = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]
Sparse = Any  # a scipy.sparse.csr_array
BLOCK_ROWS = 2**15


class Subset:
    """Some rows of a column, read when they are needed, so that many covariates are never copied at once."""

    def __init__(self, values: "Column", rows: Codes) -> None:
        self.values, self.rows = values, rows

    def __getitem__(self, rows: slice | Codes) -> Floats:
        return self.values[self.rows[rows]]


Column = Floats | Subset


class Tally:
    """How often each value occurs in many arrays. Its memory grows with the number of distinct values only."""

    def __init__(self) -> None:
        self._pieces: list[tuple[NDArray[Any], Codes]] = []

    def add(self, values: NDArray[Any]) -> None:
        self._pieces.append(np.unique(values, return_counts=True))
        if sum(len(counts) for _, counts in self._pieces) > 2 * len(self._pieces[0][1]):
            self._pieces = [self.totals()]

    def totals(self) -> tuple[NDArray[Any], Codes]:
        """The distinct values in rising order, and the count of each."""
        values, counts = (np.concatenate(arrays) for arrays in zip(*self._pieces, strict=True))
        order = np.argsort(values, kind="stable")
        firsts = np.flatnonzero(run_starts(values[order]))
        return values[order[firsts]], np.add.reduceat(counts[order], firsts)


def blocks(rows: int) -> Iterator[slice]:
    """Runs of rows that are small enough to stay in the processor's cache."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, rows, BLOCK_ROWS))


def sums(codes: Codes, values: Floats, size: int = 0) -> Floats:
    """Each code's total. It is added up in row order, so no other code's rows can change its rounding."""
    totals = np.zeros(size or int(codes.max(initial=-1)) + 1)
    np.add.at(totals, codes, values)  # np.bincount would first copy narrow codes
    return totals


def means(codes: Codes, values: Floats, size: int = 0) -> Floats:
    """Each code's mean, or 0 where it has no rows."""
    return sums(codes, values, size) / np.maximum(np.bincount(codes, minlength=size), 1)


def crosstab(rows: Codes, columns: Codes) -> Sparse:
    """How often each pair of codes occurs."""
    narrow = _index_type(len(rows))
    places = rows.astype(narrow, copy=False), columns.astype(narrow, copy=False)
    return sparse.csr_array((np.ones(len(rows), dtype=narrow), places)).astype(np.float64)


def compact(codes: Codes) -> tuple[Codes, Codes]:
    """Renumber codes without gaps, keeping their order. Return the new codes, and the old code of each."""
    present = np.zeros(int(codes.max()) + 1, dtype=bool)
    present[codes] = True
    return (np.cumsum(present, dtype=_index_type(len(present))) - 1)[codes], np.flatnonzero(present)


def renumber(codes: Codes, kept: Codes) -> Codes:
    """Replace each code by its position in the sorted `kept`, in place."""
    position = np.zeros(kept[-1] + 1, dtype=codes.dtype)
    position[kept] = np.arange(len(kept))
    for rows in blocks(len(codes)):
        codes[rows] = position.take(codes[rows])
    return codes


def run_starts(*columns: Codes) -> Mask:
    """Whether each row differs from the one before it."""
    starts = np.zeros(len(columns[0]), dtype=bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def _index_type(size: int) -> type[np.signedinteger[Any]]:
    return np.int32 if size < 2**31 else np.int64
