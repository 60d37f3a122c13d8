"""A published network, and its cuts. Everything here is DP output."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.akm.arrays import sums
from veilmark_engine.flows.layers import BETWEEN, WITHIN, partners
from veilmark_engine.weights import Floats, Ints

Members = NDArray[np.bool_]  # by node

_NORMAL_90 = 1.6449


@dataclass(frozen=True)
class Pairs:
    """The pairs that were measured one by one, each with its 90% margin."""

    origin: Ints
    destination: Ints
    count: Floats
    margin: Floats

    @classmethod
    def joined(cls, parts: "Iterable[Pairs]") -> "Pairs":
        columns = zip(*((part.origin, part.destination, part.count, part.margin) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class Factors:
    """A layer that was not measured by pair: i sends j `out[i] × into[j]` moves, times their groups' affinity.

    `margin` is that of all the moves out of one node, or into one, in this layer.
    """

    out: Floats
    into: Floats
    margin: float


@dataclass(frozen=True)
class Cut:
    """The moves from one set of nodes to another. The 90% margin is None where the figure rests on the model."""

    count: float
    margin: float | None

    @property
    def status(self) -> str:
        return "modelled" if self.margin is None else "ok"


@dataclass(frozen=True)
class Network:
    group: Ints  # by node
    pairs: Pairs
    within: Factors | None
    between: Factors | None
    affinity: Floats | None  # by the origin's and the destination's group; None stands for 1 between any two

    def cut(self, origins: Members, destinations: Members) -> Cut:
        crossing = origins[self.pairs.origin] & destinations[self.pairs.destination]
        count = float(self.pairs.count[crossing].sum())
        squares = float((self.pairs.margin[crossing] ** 2).sum())
        for layer, factors in self._modelled():
            count += float((factors.out * origins) @ self.reach(layer, factors.into * destinations))
            squares += factors.margin**2 * self._totals_used(layer, origins, destinations)
        return Cut(count, None if math.isnan(squares) else math.sqrt(squares))

    def reach(self, layer: int, values: Floats) -> Floats:
        return reach(layer, self.group, self.affinity, values)

    def table(self) -> tuple[Floats, Floats]:
        """The count and the margin of every pair, by origin and destination. A modelled count's margin is NaN."""
        same = self.group[:, None] == self.group
        counts, margins = np.zeros(same.shape), np.full(same.shape, np.nan)
        for layer, factors in self._modelled():
            affinity = ~same if self.affinity is None else self.affinity[np.ix_(self.group, self.group)]
            counts += np.outer(factors.out, factors.into) * (same if layer == WITHIN else affinity)
        measured = self.pairs.origin, self.pairs.destination
        counts[measured], margins[measured] = self.pairs.count, self.pairs.margin
        return counts, margins

    def totals(self, *, outgoing: bool) -> tuple[Floats, Floats]:
        """The count and the margin of all the moves out of each node, or into it, those to itself included."""
        node, nodes = self.pairs.origin if outgoing else self.pairs.destination, len(self.group)
        counts, squares = sums(node, self.pairs.count, nodes), sums(node, self.pairs.margin**2, nodes)
        affinity = self.affinity if outgoing or self.affinity is None else self.affinity.T
        for layer, factors in self._modelled():
            own, other = (factors.out, factors.into) if outgoing else (factors.into, factors.out)
            counts += own * reach(layer, self.group, affinity, other)
            squares += factors.margin**2 * (partners(layer, self.group) > 0)
        return counts, np.sqrt(squares)

    def _modelled(self) -> list[tuple[int, Factors]]:
        return [(layer, factors) for layer, factors in ((WITHIN, self.within), (BETWEEN, self.between)) if factors]

    def _totals_used(self, layer: int, origins: Members, destinations: Members) -> float:
        """How many nodes' measured totals add up to the cut in a modelled layer, or NaN if no sum of them does."""
        used, everyone = [], partners(layer, self.group)
        for own, other in ((origins, destinations), (destinations, origins)):
            reached = partners(layer, self.group, other.astype(np.int64))[own]
            if np.all((reached == 0) | (reached == everyone[own])):
                used.append(int(np.count_nonzero(reached)))
        return min(used, default=math.nan)


def reach(layer: int, group: Ints, affinity: Floats | None, values: Floats) -> Floats:
    """For each node, the sum of `values` over its destinations in a layer, each times the affinity of their groups."""
    by_group = np.bincount(group, values)
    if layer == WITHIN:
        return np.maximum(by_group[group] - values, 0)
    return np.maximum(by_group.sum() - by_group if affinity is None else affinity @ by_group, 0)[group]


def margin_of(deviation: float) -> float:
    """The 90% margin of noise with this deviation. It is within 1% for Laplace noise, Gaussian noise and their sums."""
    return _NORMAL_90 * deviation
