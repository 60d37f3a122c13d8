"""Synthetic rows from a table of counts. It is post-processing, so numpy.random will do."""

import numpy as np

from veilmark_engine.mwem.rules import Mask
from veilmark_engine.weights import Floats, Ints

MAX_ROWS_OF_NOISE = 10_000


def row_count(total: float, deviation: float, limit: int) -> int:
    """As many rows as the noisy total, up to `limit`. At a tiny ε noise alone is huge, and it is held to fewer."""
    return min(max(round(total), 0), limit if total > 6 * deviation else min(limit, MAX_ROWS_OF_NOISE))


def synthetic_rows(counts: Floats, rows: int, possible: Mask | None = None) -> Ints:
    """Category codes of shape (rows, axes), in random order. Each cell gets its share, rounded up or down."""
    random = np.random.default_rng()
    # In the table's own order, rounding could fall in step with the last axis and tie it to the others.
    cells = random.permutation(counts.size)
    weights = (counts if counts.any() else np.ones(counts.shape) * (1 if possible is None else possible)).ravel()[cells]
    drawn = assign_cells(weights[None] / weights.sum(), np.zeros(rows, dtype=np.int64), random)
    return np.stack(np.unravel_index(cells[drawn], counts.shape), axis=1)


def assign_cells(conditional: Floats, groups: Ints, random: np.random.Generator) -> Ints:
    """Give each group's rows their cells, each cell within 1 of its expected count, in a fresh random order.

    Without the fresh order, columns that are independent in the model would line up in the rows.
    """
    sizes = np.bincount(groups, minlength=len(conditional))[:, None]
    shares = conditional.cumsum(axis=1)
    # The shares end at exactly 1, so a cell of probability 0 never gets a row.
    running = np.minimum(np.floor(shares / shares[:, -1:] * sizes + random.random(sizes.shape)), sizes)
    counts = np.diff(running, axis=1, prepend=0).astype(np.int64)
    shuffled = random.permutation(len(groups))
    by_group = shuffled[np.argsort(groups[shuffled].astype(np.min_scalar_type(len(conditional))), kind="stable")]
    cells = np.empty(len(groups), dtype=np.int64)
    cells[by_group] = np.repeat(np.arange(counts.size) % counts.shape[1], counts.ravel())
    return cells


def numbers_in_bands(bands: Ints, ends: Floats, *, whole: bool) -> Floats:
    """A random number in each row's band. Band i runs from `ends[i]` to below `ends[i + 1]`, and the last includes it.

    Numbers are spread evenly, but for the outer bands. Those reach to bounds that few rows come near, so their density
    starts at about that of the band beside them and falls off exponentially.
    """
    widths = np.diff(ends) + np.append(np.zeros(len(ends) - 2), whole)
    densities = (np.bincount(bands, minlength=len(widths)) + 1) / np.where(widths > 0, widths, 1)
    places = np.random.default_rng().random(len(bands))
    for outer, inner in ((0, 1), (len(widths) - 1, len(widths) - 2)) if len(widths) > 2 else ():
        if (ratio := densities[outer] / densities[inner]) < 1:
            rate = 1 / ratio - ratio  # about the one at which the mean density is `ratio` of the first
            outward = -np.log1p(places[bands == outer] * np.expm1(-rate)) / rate
            places[bands == outer] = outward if outer else 1 - outward
    numbers = np.minimum(ends[bands] + places * widths[bands], np.nextafter(ends[bands] + widths[bands], -np.inf))
    return np.asarray(np.maximum(np.floor(numbers) if whole else numbers, ends[bands]))
