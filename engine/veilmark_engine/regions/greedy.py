"""The greedy grouping of Eads, Tran and Wong (2020), carried on until every cluster reaches the minimum."""

import numpy as np

from veilmark_engine.regions.geometry import Points, neighbour_pairs, renumber
from veilmark_engine.weights import Ints


def link(points: Points, counts: Ints, minimum: int) -> Ints:
    """Take pairs of places from nearest to farthest, and join their clusters unless both have reached the minimum.

    Equal distances go in the order of the places. A cluster still short has taken every shorter edge that touches it,
    so only edges of the minimum spanning tree ever join anything, and no distance matrix is needed.
    """
    parent, size = list(range(len(counts))), counts.tolist()

    def root(place: int) -> int:
        while parent[place] != place:
            parent[place] = parent[parent[place]]
            place = parent[place]
        return place

    for start, end in zip(*_pairs_by_distance(points).T.tolist(), strict=True):
        one, other = root(start), root(end)
        if one != other and (size[one] < minimum or size[other] < minimum):
            parent[other] = one
            size[one] += size[other]
    return renumber(np.array([root(place) for place in range(len(counts))]))


def _pairs_by_distance(points: Points) -> Ints:
    by_zone = np.argsort(points.zone, kind="stable")
    zones = np.split(by_zone, np.flatnonzero(np.diff(points.zone[by_zone])) + 1)
    pairs = np.vstack([members[neighbour_pairs(points[members])] for members in zones])
    return pairs[np.argsort(points.geodesic(pairs[:, 0], pairs[:, 1]), kind="stable")]
