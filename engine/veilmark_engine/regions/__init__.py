"""Grouping places into regions that each reach a minimum count. All inputs are public or already noised."""

import math
from typing import Literal

import numpy as np

from veilmark_engine.regions.compact import tighten
from veilmark_engine.regions.geometry import Points, centres, nearest, renumber
from veilmark_engine.regions.greedy import link
from veilmark_engine.weights import Floats, Ints

Method = Literal["compact", "greedy"]

_OUTGROWN = 3  # minimums; from here on a region can always be cut in two


def partition(points: Points, counts: Floats, minimum: float, method: Method) -> Ints:
    """Number each place's region, from 0. No region spans two of the points' zones.

    Every region reaches `minimum`, except that a zone which falls short as a whole is one region. Places that count
    nothing take no part, and then join the region of the nearest place that does.
    """
    exact, full = _exact_counts(counts, minimum)
    taking_part = exact > 0
    # In a zone where nothing counts, one place stands for all.
    zones, first = np.unique(points.zone, return_index=True)
    taking_part[first[~np.isin(zones, points.zone[taking_part])]] = True

    active = points[taking_part]
    labels = link(active, exact[taking_part], full)
    if method == "compact":
        labels = tighten(active, np.maximum(counts[taking_part] / minimum, 1e-12), exact[taking_part], full, labels)

    regions = np.empty(len(counts), dtype=np.int64)
    regions[taking_part] = labels
    regions[~taking_part] = labels[nearest(active.spaced(), points[~taking_part].spaced())]
    return regions


def repair(points: Points, counts: Floats, minimum: float, method: Method, earlier: Ints) -> Ints:
    """As `partition`, but keep those `earlier` regions whose size still fits.

    A new place has −1 in `earlier`, and joins the nearest region. A region under the minimum is drawn again together
    with its neighbours, and one of several times the minimum is cut up.
    """
    known = (earlier >= 0) | ~np.isin(points.zone, points.zone[earlier >= 0])
    spaced = points.spaced()
    earlier = earlier.copy()
    earlier[~known] = earlier[known][nearest(spaced[known], spaced[~known])]
    _, kept = np.unique(points.zone * (earlier.max() + 2) + earlier, return_inverse=True)

    totals = np.bincount(kept, np.minimum(counts, minimum)).astype(float)
    heaviest_last = np.lexsort((counts, kept))
    largest_places = heaviest_last[np.cumsum(np.bincount(kept)) - 1]
    pools = partition(points[largest_places], totals, minimum, "greedy")
    is_new = np.bincount(kept, earlier < 0) > 0
    redrawn = ((np.bincount(pools)[pools] > 1) | (totals >= _OUTGROWN * minimum) | is_new)[kept]
    if redrawn.any():
        within_pools = Points(points.lat, points.lon, pools[kept])[redrawn]
        kept[redrawn] = kept.max() + 1 + partition(within_pools, counts[redrawn], minimum, method)
    return renumber(kept)


def short_of(labels: Ints, counts: Floats, minimum: float) -> Ints:
    """The labels whose places do not add up to `minimum`."""
    exact, full = _exact_counts(counts, minimum)
    totals = np.zeros(labels.max() + 1, dtype=np.int64)
    np.add.at(totals, labels, exact)
    return np.flatnonzero(totals < full)


def mean_distance(points: Points, counts: Floats, labels: Ints) -> float:
    """The mean straight-line distance in km from a place to its region's centre, weighted by the counts."""
    weights = np.maximum(counts, 1e-12)
    xyz = points.xyz()
    return float(np.average(np.linalg.norm(xyz - centres(xyz, weights, labels)[labels], axis=1), weights=weights))


def _exact_counts(counts: Floats, minimum: float) -> tuple[Ints, int]:
    """Each count, capped at the minimum, and the minimum, as 12-digit integers: their sums are exact in any order."""
    scale = 10.0 ** (11 - math.floor(math.log10(minimum)))
    return np.rint(np.minimum(counts, minimum) * scale).astype(np.int64), round(minimum * scale)
