"""A junction tree that holds given marginals, found by eliminating the cheapest column first."""

import heapq
import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from veilmark_engine.mwem.queries import Axes, Shape, cell_count
from veilmark_engine.weights import Ints


@dataclass(frozen=True)
class Clique:
    """A table with one row per cell of the columns `shared` with its parent, and one column per cell of its `own`."""

    shared: Axes
    own: Axes
    parent: int | None

    @property
    def axes(self) -> Axes:
        return self.shared + self.own


def junction_tree(shape: Shape, marginals: Iterable[Axes]) -> list[Clique]:
    """A forest of cliques, parents first, in which each marginal lies within a clique and each column has one owner."""
    cliques: list[Clique] = []
    place: dict[int, tuple[int, int]] = {}  # a column's owner, and how late it was added
    for rank, (column, neighbours) in enumerate(reversed(_eliminate(shape, marginals))):
        parent = place[max(neighbours, key=lambda other: place[other][1])][0] if neighbours else None
        if parent is not None and len(neighbours) == len(cliques[parent].axes):
            grown = cliques[parent]
            cliques[parent] = Clique(grown.shared, (*grown.own, column), grown.parent)
            place[column] = parent, rank
        else:
            place[column] = len(cliques), rank
            cliques.append(Clique(tuple(sorted(neighbours)), (column,), parent))
    return cliques


@dataclass(frozen=True)
class SizeLimit:
    """The most cells that a model may have in all its cliques, and in one."""

    cells: int
    clique_cells: int

    def allows(self, shape: Shape, marginals: Iterable[Axes]) -> bool:
        sizes = clique_sizes(shape, marginals)
        return sum(sizes) <= self.cells and max(sizes, default=0) <= self.clique_cells

    def room_for(self, shape: Shape, held: Sequence[Axes], wanted: Sequence[Axes]) -> int:
        """How many of `wanted`, from the first onwards, a model can hold together with `held`."""

        def is_too_many(count: int) -> bool:
            return not self.allows(shape, [*held, *wanted[:count]])

        everything = len(wanted)
        return bisect_left(range(1, everything + 1), True, key=is_too_many) if is_too_many(everything) else everything

    def beyond(self, shape: Shape, marginals: Iterable[Axes]) -> "SizeLimit":
        """This much room on top of marginals that the model must hold."""
        sizes = clique_sizes(shape, marginals)
        return SizeLimit(self.cells + sum(sizes), max([self.clique_cells, *sizes]))


def clique_sizes(shape: Shape, marginals: Iterable[Axes]) -> list[int]:
    return [cell_count(shape, clique.axes) for clique in junction_tree(shape, marginals) if len(clique.axes) > 1]


def _eliminate(shape: Shape, marginals: Iterable[Axes]) -> list[tuple[int, set[int]]]:
    """Each column in the order of its removal, with the neighbours that it had then."""
    linked: dict[int, set[int]] = {column: set() for column in range(len(shape))}
    for axes in marginals:
        for column in axes:
            linked[column].update(axes)
            linked[column].discard(column)

    def cost(column: int) -> tuple[bool, int]:
        neighbours = linked[column]
        # Removing a column whose neighbours already form a clique adds nothing to the model.
        adds_links = any(len(neighbours - linked[other]) > 1 for other in neighbours)
        return adds_links, shape[column] * math.prod([shape[other] for other in neighbours])

    costs = {column: cost(column) for column in linked}
    heap = sorted((price, column) for column, price in costs.items())
    removed = []
    while heap:
        price, column = heapq.heappop(heap)
        if column not in linked or price != costs[column]:
            continue
        neighbours = linked.pop(column)
        removed.append((column, neighbours))
        for other in neighbours:
            linked[other] |= neighbours
            linked[other] -= {other, column}
        for other in neighbours:
            costs[other] = cost(other)
            heapq.heappush(heap, (costs[other], other))
    return removed


def projection(shape: Shape, axes: Axes, onto: Axes) -> Ints:
    """For each cell of the table over `axes`, the cell of the table over `onto` that it adds to."""
    strides = {axis: cell_count(shape, onto[position + 1 :]) for position, axis in enumerate(onto)}
    index = np.zeros(1, dtype=np.int64)
    for axis in axes:
        index = np.add.outer(index, np.arange(shape[axis]) * strides.get(axis, 0)).ravel()
    return index
