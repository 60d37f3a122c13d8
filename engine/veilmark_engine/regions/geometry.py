"""Points on the WGS84 ellipsoid, in kilometres."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyproj import Geod
from scipy.spatial import Delaunay, KDTree

from veilmark_engine.weights import Floats, Ints

_WGS84 = Geod(ellps="WGS84")
_ZONE_GAP = 20_000.0  # more than the Earth's diameter


@dataclass(frozen=True)
class Points:
    """Places in degrees. `zone` numbers the countries or states whose borders no region may cross."""

    lat: Floats
    lon: Floats
    zone: Ints

    def __getitem__(self, which: NDArray[Any]) -> "Points":
        return Points(self.lat[which], self.lon[which], self.zone[which])

    def xyz(self) -> Floats:
        """Earth-centred coordinates, which have no seam at the poles or the date line."""
        lat, lon = np.radians(self.lat), np.radians(self.lon)
        radius = _WGS84.a / 1000 / np.sqrt(1 - _WGS84.es * np.sin(lat) ** 2)
        ring = radius * np.cos(lat)
        return np.column_stack([ring * np.cos(lon), ring * np.sin(lon), radius * (1 - _WGS84.es) * np.sin(lat)])

    def spaced(self) -> Floats:
        """`xyz` with a fourth coordinate that puts every other zone beyond the farthest point of one's own."""
        return np.column_stack([self.xyz(), self.zone * _ZONE_GAP])

    def geodesic(self, start: Ints, end: Ints) -> Floats:
        metres = _WGS84.inv(self.lon[start], self.lat[start], self.lon[end], self.lat[end])[2]
        return np.asarray(metres / 1000)


def nearest(targets: Floats, queries: Floats) -> Ints:
    return np.asarray(KDTree(targets, balanced_tree=False).query(queries)[1], dtype=np.int64)


def sums(rows: Floats, labels: Ints) -> Floats:
    return np.column_stack([np.bincount(labels, column) for column in rows.T])


def centres(rows: Floats, weights: Floats, labels: Ints) -> Floats:
    return sums(rows * weights[:, None], labels) / np.bincount(labels, weights)[:, None]


def renumber(labels: Ints) -> Ints:
    """The same groups, numbered without gaps."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def neighbour_pairs(points: Points) -> Ints:
    """A few pairs per point, lower index first, that include the edges of the points' minimum spanning tree.

    No point lies in the circle on such an edge, so it is an edge of the Delaunay triangulation in any projection that
    keeps circles. Points on one spot are paired with the first of them, which stands for them in all other pairs.
    """
    _, first, spot = np.unique(points.lat + 1j * points.lon, return_index=True, return_inverse=True)
    pairs = np.vstack([np.column_stack([first[spot], np.arange(len(spot))]), first[_delaunay(points[first].xyz())]])
    keys = np.unique(pairs.min(axis=1) * len(spot) + pairs.max(axis=1))
    low, high = np.divmod(keys, len(spot))
    return np.column_stack([low[low != high], high[low != high]])


def _delaunay(xyz: Floats) -> Ints:
    if len(xyz) <= 32:
        return np.column_stack(np.triu_indices(len(xyz), 1))
    plane = _stereographic(xyz)
    # Qhull is quadratic on points along one circle, such as a parallel; a nudge of millimetres breaks that up.
    plane = plane / np.abs(plane).max() + 1e-9 * np.sin(np.arange(plane.size) ** 2.0).reshape(plane.shape)
    # Three far corners let points along one line be triangulated too.
    corners = np.array([[-9.0, -6.0], [9.0, -6.0], [0.0, 10.0]])
    mesh = Delaunay(np.vstack([plane, corners]))
    # Qhull leaves out a point that it cannot tell from another, and names that other.
    sides = np.vstack([mesh.simplices[:, [0, 1]], mesh.simplices[:, [1, 2]], mesh.simplices[:, [0, 2]]])
    pairs: Ints = np.vstack([sides, mesh.coplanar[:, [0, 2]]]).astype(np.int64)
    return np.asarray(pairs[pairs.max(axis=1) < len(xyz)])


def _stereographic(xyz: Floats) -> Floats:
    """Project about the most central point. Directions from the Earth's centre keep the ellipsoid's angles."""
    unit = xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
    middle = unit[np.argmax(unit @ unit.mean(axis=0))]
    across = np.linalg.svd(middle[None, :])[2][1:]
    return np.asarray(unit @ across.T / np.maximum(1 + unit @ middle, 1e-6)[:, None] + 1e-30)
