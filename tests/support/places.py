"""The greedy grouping done the slow way, and ways to compare groupings."""

import numpy as np
from pyproj import Geod


def greedy_by_brute_force(lat, lon, counts, minimum):
    """Join the nearest two places of different clusters, one of them short, until no cluster is short."""
    low, high = np.triu_indices(len(lat), 1)
    metres = Geod(ellps="WGS84").inv(lon[low], lat[low], lon[high], lat[high])[2]
    labels = np.arange(len(lat))
    while True:
        short = (np.bincount(labels, counts) < minimum)[labels]
        allowed = (labels[low] != labels[high]) & (short[low] | short[high])
        if not allowed.any():
            return labels
        pair = np.argmin(np.where(allowed, metres, np.inf))
        labels[labels == labels[high[pair]]] = labels[low[pair]]


def groups(labels, members=None):
    """The sets that share a label, whatever the labels are."""
    found = {}
    for member, label in zip(range(len(labels)) if members is None else members, labels, strict=True):
        found.setdefault(label, set()).add(member)
    return {frozenset(group) for group in found.values()}
