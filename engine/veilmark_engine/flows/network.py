"""A published network, and its cuts. Everything here is DP output.

An estimate's *pull* is how far it lies above its raw measurement. Noise partly cancels in a sum, but pulls may all lean
one way. So a sum's margin is that of its noise, plus the size of its summed pulls.
"""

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
    """The pairs that were measured one by one, each with the 90% margin of its noise."""

    origin: Ints
    destination: Ints
    count: Floats
    margin: Floats
    pull: Floats

    @classmethod
    def joined(cls, parts: "Iterable[Pairs]") -> "Pairs":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def whole_margin(self) -> Floats:
        return np.asarray(self.margin + np.abs(self.pull))


@dataclass(frozen=True)
class Factors:
    """A layer that was not measured by pair: i sends j `out[i] × into[j]` moves, times their groups' affinity.

    `margin` is that of the noise in all the moves out of one node, or into one, in this layer. The pulls are of those.
    """

    out: Floats
    into: Floats
    margin: float
    out_pull: Floats
    into_pull: Floats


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
        pull = float(self.pairs.pull[crossing].sum())
        for layer, factors in self._modelled():
            count += float((factors.out * origins) @ self.reach(layer, factors.into * destinations))
            used, pulled = self._totals_used(layer, factors, origins, destinations)
            squares, pull = squares + factors.margin**2 * used, pull + pulled
        return Cut(count, None if math.isnan(squares) else math.sqrt(squares) + abs(pull))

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
        counts[measured], margins[measured] = self.pairs.count, self.pairs.whole_margin
        return counts, margins

    def totals(self, *, outgoing: bool) -> tuple[Floats, Floats]:
        """The count and the margin of all the moves out of each node, or into it, those to itself included."""
        node, nodes = self.pairs.origin if outgoing else self.pairs.destination, len(self.group)
        counts, squares = sums(node, self.pairs.count, nodes), sums(node, self.pairs.margin**2, nodes)
        pulls = sums(node, self.pairs.pull, nodes)
        affinity = self.affinity if outgoing or self.affinity is None else self.affinity.T
        for layer, factors in self._modelled():
            own, other = (factors.out, factors.into) if outgoing else (factors.into, factors.out)
            counts += own * reach(layer, self.group, affinity, other)
            squares += factors.margin**2 * (partners(layer, self.group) > 0)
            pulls += factors.out_pull if outgoing else factors.into_pull
        return counts, np.sqrt(squares) + np.abs(pulls)

    def _modelled(self) -> list[tuple[int, Factors]]:
        return [(layer, factors) for layer, factors in ((WITHIN, self.within), (BETWEEN, self.between)) if factors]

    def _totals_used(
        self, layer: int, factors: Factors, origins: Members, destinations: Members
    ) -> tuple[float, float]:
        """How many nodes' totals add up to the cut in a modelled layer, or NaN if none do, and their summed pulls."""
        used, everyone = [], partners(layer, self.group)
        for own, other, pulls in (
            (origins, destinations, factors.out_pull),
            (destinations, origins, factors.into_pull),
        ):
            reached = partners(layer, self.group, other.astype(np.int64))[own]
            if np.all((reached == 0) | (reached == everyone[own])):
                used.append((float(np.count_nonzero(reached)), float(pulls[own][reached > 0].sum())))
        return min(used, key=lambda each: each[0], default=(math.nan, 0.0))


def reach(layer: int, group: Ints, affinity: Floats | None, values: Floats) -> Floats:
    """For each node, the sum of `values` over its destinations in a layer, each times the affinity of their groups."""
    by_group = np.bincount(group, values)
    if layer == WITHIN:
        return np.maximum(by_group[group] - values, 0)
    return np.maximum(by_group.sum() - by_group if affinity is None else affinity @ by_group, 0)[group]


def margin_of(deviation: float) -> float:
    """The 90% margin of noise with this deviation. It is within 1% for Laplace noise, Gaussian noise and their sums."""
    return _NORMAL_90 * deviation
