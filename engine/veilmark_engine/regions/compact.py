"""Making clusters more compact: neighbouring clusters are merged into a pool, which is then cut up again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.regions.geometry import Points, centres, nearest, renumber, sums
from veilmark_engine.weights import Floats, Ints

_ROUNDS = 18
_MOVE_EVERY = 6
_LEADING = 0.4  # the share of clusters that gather a pool in one round
_TOLERANCE_KM = 0.01  # smaller differences decide nothing, so that rounding errors do not


def tighten(points: Points, weights: Floats, counts: Ints, minimum: int, labels: Ints) -> Ints:
    """Lower the weighted distance from places to their clusters' centres. No step takes a cluster under the minimum.

    Each choice depends on nearby places alone, so a count that changes leaves distant clusters as they were.
    """
    search = _Search(points.spaced(), weights, counts, minimum)
    lots = (points.lat * 7919.137 + points.lon * 6563.719) % 1
    labels = search.improve(labels, pools=labels, turn=0)
    for turn in range(1, _ROUNDS + 1):
        labels = search.improve(labels, search.pools(labels, lots, turn), turn)
        if turn % _MOVE_EVERY == 0:
            labels = search.move_to_nearest(labels)
    return search.improve(labels, pools=labels, turn=0)


@dataclass(frozen=True)
class _Search:
    """Every step works on all clusters at once."""

    positions: Floats
    weights: Floats
    counts: Ints
    minimum: int

    def pools(self, labels: Ints, lots: Floats, turn: int) -> Ints:
        """Number each place's pool: about `_LEADING` of the clusters lead one, and the others join the nearest.

        `lots` is a pseudo-random number for each place, from its coordinates. No pool crosses a zone.
        """
        middles = centres(self.positions, self.weights, labels)
        lot = np.ones(len(middles))
        np.minimum.at(lot, labels, lots)
        leaders = np.flatnonzero((lot * 1009 * turn**1.5) % 1 < _LEADING)
        if len(leaders) == 0:
            return labels
        leader = leaders[nearest(middles[leaders], middles)]
        same_zone = np.abs(middles[leader, 3] - middles[:, 3]) < 1
        return renumber(np.where(same_zone, leader, np.arange(len(middles))))[labels]

    def improve(self, labels: Ints, pools: Ints, turn: int) -> Ints:
        """Cut each pool into as many clusters as reach the minimum, and keep them where they are more compact."""
        fresh = self._cut_up(pools, turn)
        gain = np.bincount(pools, self._costs(labels) - self._costs(fresh))
        better = gain > _TOLERANCE_KM * np.bincount(pools, self.weights)
        return renumber(np.where(better[pools], fresh + labels.max() + 1, labels))

    def move_to_nearest(self, labels: Ints) -> Ints:
        """Move places to a nearer centre, the largest gains first, while their own clusters can spare them."""
        middles = centres(self.positions, self.weights, labels)
        target = nearest(middles, self.positions)
        gain = _lengths(self.positions - middles[labels]) - _lengths(self.positions - middles[target])
        spare = _totals(self.counts, labels) - self.minimum
        movers = np.flatnonzero((gain > _TOLERANCE_KM) & (self.counts <= spare[labels]))
        if len(movers) == 0:
            return labels
        movers = movers[np.lexsort((-gain[movers], labels[movers]))]
        leaving = _running_sums(self.counts[movers], renumber(labels[movers]))
        movers = movers[leaving <= spare[labels[movers]]]
        moved = labels.copy()
        moved[movers] = target[movers]
        return moved

    def _costs(self, labels: Ints) -> Floats:
        xyz = self.positions[:, :3]
        return self.weights * _lengths(xyz - centres(xyz, self.weights, labels)[labels])

    def _cut_up(self, pools: Ints, turn: int) -> Ints:
        labels, members = pools.copy(), np.arange(len(pools))
        while True:
            large = _totals(self.counts[members], labels[members]) >= 2 * self.minimum
            members = members[large[labels[members]]]
            if len(members) == 0:
                return labels
            members, parts, beyond = self._cut_once(members, renumber(labels[members]), turn)
            was_cut = (np.bincount(parts, beyond) > 0)[parts]
            if not was_cut.any():
                return labels
            labels[members[beyond]] = labels.max() + 1 + renumber(parts[beyond])
            members, turn = members[was_cut], turn + _ROUNDS + 1

    def _cut_once(self, members: Ints, parts: Ints, turn: int) -> tuple[Ints, Ints, NDArray[np.bool_]]:
        """Sort each part's places along a line, and find the best cut.

        Return the sorted places, their parts, and which of them lie beyond the cut.
        """
        xyz, weights = self.positions[members, :3], self.weights[members]
        offsets = xyz - centres(xyz, weights, parts)[parts]
        along = _positions_on_axis(offsets, weights, parts, turn)
        order = np.argsort(parts * 2.0**26 + np.rint(along * 1000), kind="stable")
        members, parts, offsets, weights = members[order], parts[order], offsets[order], weights[order]

        sizes = np.bincount(parts)
        ends = np.cumsum(sizes) - 1
        moments = np.column_stack([np.ones(len(parts)), offsets, _lengths(offsets) ** 2]) * weights[:, None]
        before, counted = _running_sums(moments, parts), _running_sums(self.counts[members], parts)
        uncounted = counted[ends][parts] - counted
        cuts = np.flatnonzero((counted >= self.minimum) & (uncounted >= self.minimum))
        cost = np.full(len(parts), np.inf)
        cost[cuts] = _spread(before[cuts], counted[cuts] // self.minimum)
        cost[cuts] += _spread(before[ends[parts[cuts]]] - before[cuts], uncounted[cuts] // self.minimum)

        # Of equal cuts the most even wins, or many places on one spot would be peeled off a cluster at a time.
        cost *= 1 + 1e-3 * np.abs(counted - uncounted) / (counted + uncounted)
        lowest = np.minimum.reduceat(cost, ends - sizes + 1)
        index = np.arange(len(parts))
        best = np.maximum.reduceat(np.where(cost <= lowest[parts] * (1 + 1e-6), index, -1), ends - sizes + 1)
        return members, parts, index > best[parts]


def _positions_on_axis(offsets: Floats, weights: Floats, parts: Ints, turn: int) -> Floats:
    """Each place's position on a line through its part. The line differs by turn, and leans to the part's long axis."""
    probe = np.sin(np.array([12.9898, 78.233, 37.719]) * (turn + 1))
    axes = sums(offsets * (weights * (offsets @ probe))[:, None], parts)
    axes /= np.maximum(_lengths(axes), 1e-300)[:, None]
    return np.asarray(np.einsum("ij,ij->i", offsets, axes[parts]))


def _spread(moments: Floats, clusters: Ints) -> Floats:
    """Roughly the cost of places with these moments once they are cut into that many clusters."""
    weight = moments[:, 0]
    scatter = np.maximum(weight * moments[:, 4] - _lengths(moments[:, 1:4]) ** 2, 0)
    return np.asarray(np.sqrt(scatter / clusters + (_TOLERANCE_KM * weight) ** 2))


def _lengths(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def _totals(counts: Ints, labels: Ints) -> Ints:
    totals = np.zeros(labels.max() + 1, dtype=np.int64)
    np.add.at(totals, labels, counts)
    return totals


def _running_sums(values: NDArray[Any], parts: Ints) -> NDArray[Any]:
    """Cumulative sums that start again with each part. `parts` is sorted and has no gaps."""
    total = np.cumsum(values, axis=0)
    starts = np.flatnonzero(np.diff(parts, prepend=-1))
    return np.asarray(total - (total[starts] - values[starts])[parts])
