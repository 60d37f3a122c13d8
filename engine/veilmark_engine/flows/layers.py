"""The three layers of a network, and all that is asked of its confidential moves.

A pair of nodes lies in exactly one layer: a node with itself, two nodes of one group, or two nodes of different
groups. Every query here adds each move's ticks to its answer once, so a unit moves it in L1 by its ticks in that layer.
"""

from dataclasses import dataclass

import numpy as np

from veilmark_engine.weights import Histogram, Ints

LOOPS, WITHIN, BETWEEN = range(3)
MAX_PAIRS = 1_000_000  # that are measured one by one, or listed in one table


def layer_of(origin: Ints, destination: Ints, group: Ints) -> Ints:
    return np.where(origin == destination, LOOPS, np.where(group[origin] == group[destination], WITHIN, BETWEEN))


def partners(layer: int, group: Ints, among: Ints | None = None) -> Ints:
    """How many nodes each node is paired with in a layer. `among` holds 1 for the nodes that count, and else 0."""
    among = np.ones(len(group), np.int64) if among is None else among
    in_group = np.bincount(group, among).astype(np.int64)[group]
    return (among, in_group - among, among.sum() - in_group)[layer]


def pairs_of(layer: int, group: Ints) -> tuple[Ints, Ints]:
    """The origin and destination of every pair in a layer, sorted."""
    nodes = np.arange(len(group))
    if layer == LOOPS:
        return nodes, nodes
    if layer == BETWEEN:
        # Group by group, so that memory follows the layer's pairs and not the square of the nodes.
        outside = [np.flatnonzero(group != each) for each in range(int(group.max()) + 1)]
        return np.repeat(nodes, partners(layer, group)), np.concatenate([outside[each] for each in group])
    sizes, by_group = np.bincount(group), np.argsort(group, kind="stable")
    origin = np.repeat(nodes, sizes[group])
    place = np.arange(len(origin)) - (np.cumsum(sizes[group]) - sizes[group])[origin]
    destination = by_group[(np.cumsum(sizes) - sizes)[group[origin]] + place]
    return origin[origin != destination], destination[origin != destination]


@dataclass(frozen=True)
class Moves:
    """The ticks of each occupied pair in one layer. `group` holds each node's public group."""

    origin: Ints
    destination: Ints
    ticks: Ints
    group: Ints

    @classmethod
    def by_layer(cls, histogram: Histogram, group: Ints) -> "list[Moves]":
        origin, destination = histogram.cells.reshape(-1, 2).T
        layers = layer_of(origin, destination, group)
        masks = (layers == layer for layer in (LOOPS, WITHIN, BETWEEN))
        return [cls(origin[mask], destination[mask], histogram.ticks[mask], group) for mask in masks]

    def by_pair(self, origin: Ints, destination: Ints) -> Ints:
        """For all the layer's pairs, as `pairs_of` lists them."""
        nodes = len(self.group)
        places = np.searchsorted(origin * nodes + destination, self.origin * nodes + self.destination)
        return self._summed(places, len(origin))

    def by_origin(self) -> Ints:
        return self._summed(self.origin, len(self.group))

    def by_destination(self) -> Ints:
        return self._summed(self.destination, len(self.group))

    def by_groups(self) -> Ints:
        groups = int(self.group.max()) + 1
        cells = self.group[self.origin] * groups + self.group[self.destination]
        return self._summed(cells, groups**2).reshape(groups, groups)

    def light_and_heavy(self, limit: int) -> Ints:
        """The pairs' ticks up to `limit`, and beyond it. Both parts grow with a pair, and add up to it."""
        light = np.minimum(self.ticks, limit).sum()
        return np.array([light, self.ticks.sum() - light])

    def _summed(self, cells: Ints, size: int) -> Ints:
        totals = np.zeros(size, np.int64)
        np.add.at(totals, cells, self.ticks)
        return totals
