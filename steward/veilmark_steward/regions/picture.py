"""A picture of a map's regions."""

import io
import math
import unicodedata

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw
from scipy.spatial import KDTree

from veilmark_engine.regions.geometry import Points, centres
from veilmark_engine.weights import Floats, Ints

_COLOURS = [
    *("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377"),
    *("#ee7733", "#332288", "#44aa99", "#997700", "#cc99cc", "#555555"),
]
_WIDTH, _HEIGHT, _HEADING = 2100, 1500, 60  # pixels, at most
_TILE = 3  # pixels to a side of one patch of tint
_MOST_LABELS = 30


def draw(places: pd.DataFrame, title: str) -> bytes:
    """A PNG of places (lat, lon, count, region): land tinted by region, and a dot sized by count for each place."""
    labels, names = pd.factorize(places["region"])
    lat, lon, counts = (places[column].to_numpy(dtype=float) for column in ("lat", "lon", "count"))
    weights = np.maximum(counts, 1e-12)
    colours = _colours(centres(Points(lat, lon, labels).xyz(), weights, labels))[labels]
    spots, size = _project(lat, _unwrapped(lon), counts > 0)
    shown = ((spots >= 0) & (spots <= size)).all(axis=1)

    image = _land(spots, colours, size)
    pen = ImageDraw.Draw(image)
    dots = shown & (counts > 0)
    radii = np.clip(200 / math.sqrt(dots.sum()), 1, 7) * np.clip((counts[dots] / counts[dots].mean()) ** 0.25, 0.6, 2)
    for (x, y), radius, colour in zip(spots[dots].tolist(), radii.tolist(), colours[dots].tolist(), strict=True):
        pen.circle((x, y), radius, fill=_COLOURS[colour])
    counted = np.flatnonzero(np.bincount(labels, counts) > 0).tolist()
    middles = centres(spots, weights, labels).clip(-_WIDTH, 2 * _WIDTH)
    for label in counted if len(counted) <= _MOST_LABELS else ():
        _write(pen, tuple(middles[label]), names[label], 20)
    outside = "" if shown.all() else f"; {(~shown).sum():,} codes lie outside the frame"
    _write(pen, (size[0] / 2, _HEADING / 2), title + outside, 28)

    png = io.BytesIO()
    image.save(png, format="png")
    return png.getvalue()


def _write(pen: ImageDraw.ImageDraw, middle: tuple[float, float], text: str, size: int) -> None:
    # The built-in font has no accents.
    plain = unicodedata.normalize("NFKD", " ".join(text.split())).encode("ascii", "ignore").decode()
    pen.text(middle, plain, fill="black", anchor="mm", font_size=size, stroke_width=3, stroke_fill="white")


def _project(lat: Floats, lon: Floats, counted: NDArray[np.bool_]) -> tuple[Floats, tuple[int, int]]:
    """Each place's pixel, and the size of a picture that frames what is counted."""
    (west, east), (south, north) = _limits(lon[counted]), _limits(lat[counted])
    squeeze = max(math.cos(math.radians((south + north) / 2)), 0.1)
    scale = min(_WIDTH / ((east - west) * squeeze), _HEIGHT / (north - south))
    width = max(round((east - west) * squeeze * scale), _WIDTH // 2)
    spots = np.column_stack([(lon - (west + east) / 2) * squeeze * scale + width / 2, (north - lat) * scale + _HEADING])
    return spots, (width, round((north - south) * scale) + _HEADING)


def _limits(degrees: Floats) -> tuple[float, float]:
    """A range with a margin, without the far islands that would shrink the rest."""
    low, high = np.quantile(degrees, [0.025, 0.975], method="nearest")
    reach = 0.3 * (high - low)
    near = degrees[(degrees >= low - reach) & (degrees <= high + reach)]
    margin = 0.05 * np.ptp(near) + 0.02
    return near.min() - margin, near.max() + margin


def _land(spots: Floats, colours: Ints, size: tuple[int, int]) -> Image.Image:
    """Tint each patch like the nearest place, as far out as places usually lie apart."""
    tree = KDTree(spots, balanced_tree=False)
    apart = np.quantile(tree.query(spots[:: 1 + len(spots) // 2000], k=[min(3, len(spots))])[0], 0.95)
    patches = np.dstack(np.meshgrid(*(np.arange(_TILE / 2, side, _TILE) for side in size)))
    nearest = tree.query(patches, distance_upper_bound=np.clip(apart, 14, 150))[1]
    tints = 166 + 0.35 * np.array([ImageColor.getrgb(colour) for colour in _COLOURS])
    pixels = np.vstack([tints[colours], [255, 255, 255]]).astype(np.uint8)[nearest]
    return Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR)


def _unwrapped(lon: Floats) -> Floats:
    """Longitudes within 180° of their mean, so that the date line splits nothing."""
    middle = np.degrees(np.angle(np.exp(1j * np.radians(lon)).sum()))
    return np.asarray((lon - middle + 180) % 360 - 180 + middle)


def _colours(middles: Floats) -> Ints:
    """Give each region the colour that is farthest off among its neighbours."""
    neighbours = KDTree(middles).query(middles, k=list(range(1, min(len(middles), 2 * len(_COLOURS)) + 1)))[1]
    colours = [-1] * len(middles)
    for region, around in enumerate(neighbours.tolist()):
        near = list(dict.fromkeys(colours[other] for other in around if colours[other] >= 0))
        free = [colour for colour in range(len(_COLOURS)) if colour not in near]
        colours[region] = free[region % len(free)] if free else near[-1]
    return np.array(colours)
