"""The marginals that are asked for, and the ones worth measuring to answer them. All of it is public."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from veilmark_engine.errors import BadInput
from veilmark_engine.mwem.queries import Axes, Shape, cell_count
from veilmark_engine.weights import Floats, Ints

Workload = int | Sequence[Axes]

MAX_COLUMNS = 2_000
MAX_CATEGORIES = 100_000  # over all columns
MAX_ORDER = 20
MAX_PAIRS = 2_100_000  # marginals, when none has more than two columns
MAX_MARGINALS = 200_000
MAX_MARGINAL_CELLS = 2_000_000
MAX_WORKLOAD_CELLS = 30_000_000
# More candidates than this are affordable only as pairs, in one matrix with a row for each category.
MAX_LISTED = 10_000
MAX_MATRIX_WIDTH = 4_096
# Up to these, there is time to refit and score again after every measurement.
MAX_FEW, FEW_COLUMNS = 500, 32


def check_workload(shape: Shape, workload: Workload) -> None:
    """Refuse a workload that cannot fit, with its size and the limit. A number means all marginals up to that order."""
    _refuse_above(len(shape), MAX_COLUMNS, "the table has", "columns")
    _refuse_above(sum(shape), MAX_CATEGORIES, "the columns have", "categories in all")
    if not shape or min(shape) < 1:
        raise BadInput("a table needs at least one column, and each column at least one category")
    if isinstance(workload, int):
        order = min(workload, len(shape))
        marginals, largest, cells, pairs = _size_up_to(shape, order)
    else:
        order = max(map(len, workload), default=0)
        marginals, largest, cells, pairs = _size_of_list(shape, workload)
    _refuse_above(marginals, MAX_MARGINALS if order > 2 else MAX_PAIRS, "the workload has", "marginals")
    _refuse_above(largest, MAX_MARGINAL_CELLS, "the workload's largest marginal has", "cells")
    _refuse_above(cells, MAX_WORKLOAD_CELLS, "the workload has", "cells")
    if pairs > MAX_LISTED:
        subject = f"the workload relates more than {MAX_LISTED:,} pairs of columns, and the columns have"
        _refuse_above(sum(shape), MAX_MATRIX_WIDTH, subject, "categories in all")


def _refuse_above(size: int, limit: int, subject: str, things: str) -> None:
    if size > limit:
        raise BadInput(
            f"{subject} {size:,} {things}, and the limit is {limit:,}: "
            "use fewer columns or categories, or list the marginals that matter"
        )


def _size_up_to(shape: Shape, order: int) -> tuple[int, int, int, int]:
    if order < 1:
        raise BadInput("the order of the marginals must be at least 1")
    _refuse_above(order, MAX_ORDER, "a marginal has", "columns")
    cells_by_order = [1] + [0] * order
    for size in shape:
        for k in range(order, 0, -1):
            cells_by_order[k] += cells_by_order[k - 1] * size
    marginals = sum(math.comb(len(shape), k) for k in range(1, order + 1))
    pairs = math.comb(len(shape), 2) if order > 1 else 0
    return marginals, math.prod(sorted(shape)[-order:]), sum(cells_by_order[1:]), pairs


def _size_of_list(shape: Shape, workload: Sequence[Axes]) -> tuple[int, int, int, int]:
    if not workload:
        raise BadInput("list at least one marginal")
    for axes in workload:
        if not axes or len(set(axes)) < len(axes) or min(axes) < 0 or max(axes) >= len(shape):
            raise BadInput("each marginal must name one or more different columns of the table")
        _refuse_above(len(axes), MAX_ORDER, "a marginal has", "columns")
    cells = [cell_count(shape, axes) for axes in workload]
    pairs = min(sum(math.comb(len(axes), 2) for axes in workload), math.comb(len(shape), 2))
    return len(workload), max(cells), sum(cells), pairs


@dataclass(frozen=True)
class Candidates:
    """Marginals that may be selected, each with its cells and its importance in (0, 1]."""

    axes: list[Axes]
    cells: Floats
    importance: Floats
    gaussian: bool

    @classmethod
    def of(cls, shape: Shape, workload: Workload, gaussian: bool) -> "Candidates":
        """The parts of the workload's marginals, up to the highest order at which they are few enough to score."""
        if isinstance(workload, int):
            marginals, uses = [tuple(range(len(shape)))], Counter(range(len(shape)))
            order = min(workload, len(shape))
        else:
            marginals = sorted({tuple(sorted(axes)) for axes in workload})
            uses = Counter(axis for axes in marginals for axis in axes)
            order = max(map(len, marginals))
        varying = [tuple(axis for axis in axes if shape[axis] > 1) for axes in marginals]
        found: list[Axes] = []
        for k in range(2, order + 1):
            if k > 2 and len(found) + sum(math.comb(len(axes), k) for axes in varying) > MAX_LISTED:
                break
            found += dict.fromkeys(part for axes in varying for part in combinations(axes, k))
        if found and len(found) <= MAX_FEW and len(shape) <= FEW_COLUMNS:
            found = [(axis,) for axis in sorted({axis for axes in varying for axis in axes})] + found
        overlap = np.array([sum([uses[axis] for axis in axes]) for axes in found], dtype=np.float64)
        cells = np.array([cell_count(shape, axes) for axes in found], dtype=np.float64)
        return cls(found, cells, overlap / overlap.max(initial=1), gaussian)

    def noise_errors(self, deviation: float) -> Floats:
        """The expected L1 size of the noise in each, were it measured with this standard deviation."""
        return self.cells * (deviation * math.sqrt(2 / math.pi if self.gaussian else 1 / 2))

    @property
    def are_few(self) -> bool:
        """Whether they are selected one at a time, in which case single columns are among them."""
        return len(self.axes[0]) == 1

    @cached_property
    def columns(self) -> Ints:
        """One row per candidate, filled to the same length by repeating its last column."""
        order = len(self.axes[-1])
        return np.array([axes + axes[-1:] * (order - len(axes)) for axes in self.axes])

    @cached_property
    def by_column(self) -> dict[int, Ints]:
        """The positions of the candidates that hold each column."""
        flat = self.columns.ravel()
        order = np.argsort(flat, kind="stable")
        columns, starts = np.unique(flat[order], return_index=True)
        groups = np.split(order // self.columns.shape[1], starts[1:])
        return {int(column): np.unique(group) for column, group in zip(columns, groups, strict=True)}
