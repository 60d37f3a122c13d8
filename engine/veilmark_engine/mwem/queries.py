"""Marginals, ranges and weighted sums: all that can be asked of a table."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.weights import Floats

Axes = tuple[int, ...]
Shape = tuple[int, ...]


def marginal(table: NDArray[Any], axes: Axes) -> NDArray[Any]:
    """Sum out all other axes. `axes` is sorted, here and throughout."""
    # einsum is several times faster than sum over many short axes.
    return np.asarray(np.einsum(table, range(table.ndim), axes))


def sum_onto(table: NDArray[Any], axes: Axes, onto: Sequence[int]) -> NDArray[Any]:
    """Sum a table over `axes` down to the axes `onto`, in that order."""
    return marginal(table, tuple(map(axes.index, onto)))


def marginals(table: NDArray[Any], wanted: Collection[Axes]) -> dict[Axes, NDArray[Any]]:
    """Many marginals at once, sharing the sums that they have in common."""
    found = {}
    pending = [(table, 0, set(wanted))] if wanted else []
    while pending:
        partial, axis, group = pending.pop()
        if axis == table.ndim:
            found[group.pop()] = np.asarray(partial)
            continue
        keeping = {axes for axes in group if axis in axes}
        if keeping:
            pending.append((partial, axis + 1, keeping))
        if group - keeping:
            pending.append((partial.sum(axis - table.ndim), axis + 1, group - keeping))
    return found


def cell_count(shape: Shape, axes: Axes) -> int:
    return math.prod([shape[axis] for axis in axes])


def aligned(values: NDArray[Any], axes: Axes, onto: Axes) -> NDArray[Any]:
    """Reshape an array over `axes` so that it broadcasts against one over `onto`."""
    lengths = dict(zip(axes, values.shape, strict=True))
    return values.reshape([lengths.get(axis, 1) for axis in onto])


@dataclass(frozen=True, eq=False)
class Query:
    """Sums over the marginal on `axes`: one for each category of `by` and each run of categories of `ranges`.

    `counted` (0 or 1) and `coefficients` have that marginal's shape. With `mean`, each sum is divided by its count.
    """

    axes: Axes
    by: Axes = ()
    ranges: Axes = ()
    counted: Floats | None = None
    coefficients: Floats | None = None
    mean: bool = False

    @property
    def kept(self) -> Axes:
        """The axes of the answers."""
        return tuple(sorted(self.by + self.ranges))

    @property
    def weights(self) -> Floats | None:
        """What each cell is multiplied by; None where all count once."""
        if self.counted is None or self.coefficients is None:
            return self.coefficients if self.counted is None else self.counted
        return self.counted * self.coefficients

    def answer_shape(self, shape: Shape) -> Shape:
        return tuple(math.comb(shape[axis] + 1, 2) if axis in self.ranges else shape[axis] for axis in self.kept)

    def answers(self, counts: Floats) -> Floats:
        """The answers, from the marginal on `axes`. The mean of an empty group is that of its coefficients."""
        sums = self.sums(counts, self.weights)
        if not self.mean:
            return sums
        totals, ones = self.sums(counts, self.counted), np.ones(counts.shape)
        fallback = self.sums(ones, self.weights) / np.maximum(self.sums(ones, self.counted), 1)
        means: Floats = np.divide(sums, totals, out=np.array(fallback), where=totals > 0)
        return means.clip(*self.extremes())

    def sums(self, counts: NDArray[Any], weights: NDArray[Any] | None) -> NDArray[Any]:
        """Each group's sum of `counts` × `weights`, flat, in the type of `counts`."""
        summed = tuple(place for place, axis in enumerate(self.axes) if axis not in self.kept)
        sums = np.sum(counts if weights is None else counts * weights, axis=summed, keepdims=True)
        for axis in self.ranges:
            sums = _run_sums(sums, self.axes.index(axis))
        return np.ravel(sums)

    def extremes(self) -> tuple[float, float]:
        """The least and the greatest that a mean can be."""
        values = np.ones(1) if self.coefficients is None else self.coefficients
        return float(values.min()), float(values.max())

    def noise_variance(self, variances: Floats) -> float:
        """The mean variance of the groups' sums, given that of each cell. A mean's are taken about their middle."""
        weights = np.ones(()) if self.coefficients is None else self.coefficients
        centred = weights - (sum(self.extremes()) / 2 if self.mean else 0)
        squares = variances * centred**2 * (1 if self.counted is None else self.counted)
        groups = math.prod(length for axis, length in zip(self.axes, squares.shape, strict=True) if axis in self.kept)
        return float(squares.sum()) / groups

    @cached_property
    def condensed(self) -> "tuple[Query, Floats]":
        """The same query on a table with one cell per group, or two for a mean, and the part of a count that it takes.

        A sum's cell has its group's largest coefficient, and takes a part within ±1 of each count. A mean's two cells
        have the least and the greatest. The second takes a part from 0 to 1 of each count, and the first the rest.
        """
        assert self.coefficients is not None
        summed = tuple(place for place, axis in enumerate(self.axes) if axis not in self.kept)
        counted = np.ones(self.coefficients.shape, dtype=bool) if self.counted is None else self.counted > 0
        if self.mean:
            least, greatest = self.extremes()
            low = self.coefficients.min(summed, keepdims=True, where=counted, initial=greatest)
            high = self.coefficients.max(summed, keepdims=True, where=counted, initial=least)
        else:
            high = np.abs(self.coefficients).max(summed, keepdims=True, where=counted, initial=0)
            low = np.zeros(high.shape)
        parts = np.where(counted, self.coefficients - low, 0) / np.where(high > low, high - low, 1)
        ends = np.stack([end.squeeze(summed) for end in ([low, high] if self.mean else [high])], axis=-1)
        axes = (*self.kept, max(self.axes, default=0) + 1)
        return Query(axes, self.by, self.ranges, coefficients=ends, mean=self.mean), parts

    def box(self, shape: Shape, answer: int) -> tuple[slice, ...]:
        """The cells of the table that one answer sums."""
        box = [slice(None)] * len(shape)
        for axis, place in zip(self.kept, np.unravel_index(answer, self.answer_shape(shape)), strict=True):
            first, last = runs(shape[axis])[:, place] if axis in self.ranges else (place, place)
            box[axis] = slice(first, last + 1)
        return tuple(box)


def runs(categories: int) -> NDArray[np.intp]:
    """The first (row 0) and last (row 1) category of every run of neighbours, in the order of the answers."""
    return np.array(np.triu_indices(categories))


def _run_sums(counts: NDArray[Any], axis: int) -> NDArray[Any]:
    first, last = runs(counts.shape[axis])
    running = np.cumsum(counts, axis)
    return np.asarray(running.take(last, axis) - running.take(first, axis) + counts.take(first, axis))
