"""Exact sums of ticks over marginals. The results are confidential."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.mwem.queries import Axes, Shape, cell_count
from veilmark_engine.weights import Floats, Histogram, Ints

# Floats add whole numbers exactly below 2⁵³, which 2¹² rows of 2⁴⁰ cannot reach.
_CHUNK_ROWS = 2**12
_LIMB_BITS = 40
# A matrix product beats counting pair by pair up to about this many categories in a column.
_FEW_CATEGORIES = 7

Codes = NDArray[np.signedinteger]  # one row per column of the table, and one column per record


def code_type(shape: Shape) -> type[np.signedinteger]:
    """A narrow type for codes: a thousand columns of 64-bit codes would take most of a gigabyte."""
    return np.int16 if max(shape) < 2**15 else np.int32


def flat_cells(columns: Codes, shape: Shape, axes: Axes) -> Ints:
    """Each record's cell in the marginal over `axes`."""
    index = np.zeros(columns.shape[1], dtype=np.int64)
    for axis in axes:
        index *= shape[axis]
        index += columns[axis]
    return index


def add_points(points: Sequence[NDArray[np.int32]], columns: Codes) -> NDArray[np.int32]:
    """For each record, the sum of its categories' points. Each column's `points` have one row per category."""
    sums = np.zeros((columns.shape[1], *points[0].shape[1:]), dtype=np.int32)
    for of_category, codes in zip(points, columns, strict=False):
        sums += of_category.take(codes, axis=0)
    return sums


@dataclass(frozen=True, eq=False)
class Index:
    """A column made from a record's own categories: the band, between `cuts`, of the sum of their points."""

    points: Sequence[NDArray[np.int32]]
    cuts: Floats

    def codes(self, columns: Codes) -> Ints:
        return np.searchsorted(self.cuts, add_points(self.points, columns))


class SparseTable:
    """A wide table, held as its occupied cells."""

    def __init__(self, histogram: Histogram, shape: Shape) -> None:
        self._shape, self._ticks = shape, histogram.ticks.astype(np.int64)
        self._columns = np.ascontiguousarray(histogram.cells.reshape(-1, len(shape)).T, dtype=code_type(shape))
        self._summed: dict[Axes, Ints] = {}

    def marginals(self, wanted: Collection[Axes]) -> dict[Axes, Ints]:
        self._summed.update({axes: self._sum(axes) for axes in wanted if axes not in self._summed})
        return self._summed

    def with_index(self, index: Index) -> "SparseTable":
        """The same records, with the index as a last column."""
        columns = np.vstack([self._columns, index.codes(self._columns).astype(self._columns.dtype)])
        return SparseTable(Histogram(columns.T, self._ticks), (*self._shape, len(index.cuts) + 1))

    def ticks_outside(self, points: Sequence[NDArray[np.int32]], low: Floats, high: Floats) -> Ints:
        """For each of several sets of points, the ticks of the records whose sum is below `low` or above `high`."""
        outside = np.zeros(len(low), dtype=np.int64)
        for start in range(0, len(self._ticks), _CHUNK_ROWS):
            sums = add_points(points, self._columns[:, start : start + _CHUNK_ROWS])
            outside += self._ticks[start : start + _CHUNK_ROWS] @ ((sums < low) | (sums > high))
        return outside

    def _sum(self, axes: Axes) -> Ints:
        sums = np.zeros(cell_count(self._shape, axes), dtype=np.int64)
        np.add.at(sums, flat_cells(self._columns, self._shape, axes), self._ticks)
        return sums.reshape([self._shape[axis] for axis in axes])

    @cached_property
    def pair_matrix(self) -> Ints:
        """The ticks that each two categories of different columns share. The diagonal blocks mean nothing."""
        shape, starts = self._shape, np.cumsum([0, *self._shape])
        if starts[-1] <= _FEW_CATEGORIES * len(shape):
            return self._with_first_categories(self._with_first_categories(self._products()).T)
        matrix = np.zeros((starts[-1], starts[-1]), dtype=np.int64)
        for a, b in combinations(range(len(shape)), 2):
            matrix[starts[a] : starts[a + 1], starts[b] : starts[b + 1]] = self._sum((a, b))
        return matrix + matrix.T

    def _products(self) -> Ints:
        """Xᵀ·diag(ticks)·X, where X has a column of ones and marks every category but each column's first."""
        sources = np.repeat(np.arange(len(self._shape)), np.array(self._shape) - 1)
        codes = np.concatenate([np.arange(1, size, dtype=self._columns.dtype) for size in self._shape])
        products = np.zeros((len(codes) + 1, len(codes) + 1), dtype=np.int64)
        for start in range(0, len(self._ticks), _CHUNK_ROWS):
            ticks = self._ticks[start : start + _CHUNK_ROWS]
            marks = np.ones((len(codes) + 1, len(ticks)))
            marks[1:] = self._columns[sources, start : start + _CHUNK_ROWS] == codes[:, None]
            high, low = np.divmod(ticks, 2**_LIMB_BITS)
            heavy = marks[:, high > 0]
            products += ((marks * low) @ marks.T).astype(np.int64)
            products += ((heavy * high[high > 0]) @ heavy.T).astype(np.int64) << _LIMB_BITS
        return products

    def _with_first_categories(self, products: Ints) -> Ints:
        """Replace the row of totals by a row for each column's first category: what the others leave over."""
        blocks = np.split(products[1:], np.cumsum(np.array(self._shape) - 1)[:-1])
        return np.concatenate([part for block in blocks for part in (products[:1] - block.sum(axis=0), block)])
