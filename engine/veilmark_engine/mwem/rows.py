"""Synthetic rows from a table of counts. It is post-processing, so numpy.random will do."""

import numpy as np

from veilmark_engine.weights import Floats, Ints

MAX_ROWS_OF_NOISE = 10_000


def row_count(total: float, deviation: float, limit: int) -> int:
    """As many rows as the noisy total, up to `limit`. At a tiny ε noise alone is huge, and it is held to fewer."""
    return min(max(round(total), 0), limit if total > 6 * deviation else min(limit, MAX_ROWS_OF_NOISE))


def synthetic_rows(counts: Floats, rows: int) -> Ints:
    """Category codes of shape (rows, axes), in random order. Each cell gets its share, rounded up or down."""
    random = np.random.default_rng()
    # In the table's own order, rounding could fall in step with the last axis and tie it to the others.
    cells = random.permutation(counts.size)
    weights = counts.ravel()[cells] if counts.any() else np.ones(counts.size)
    drawn = assign_cells(weights[None] / weights.sum(), np.zeros(rows, dtype=np.int64), random)
    return np.stack(np.unravel_index(cells[drawn], counts.shape), axis=1)


def assign_cells(conditional: Floats, groups: Ints, random: np.random.Generator) -> Ints:
    """Give each group's rows their cells, each cell within 1 of its expected count, in a fresh random order.

    Without the fresh order, columns that are independent in the model would line up in the rows.
    """
    sizes = np.bincount(groups, minlength=len(conditional))[:, None]
    running = np.minimum(np.floor(conditional.cumsum(axis=1) * sizes + random.random(sizes.shape)), sizes)
    running[:, -1:] = sizes
    counts = np.diff(running, axis=1, prepend=0).astype(np.int64)
    shuffled = random.permutation(len(groups))
    by_group = shuffled[np.argsort(groups[shuffled].astype(np.min_scalar_type(len(conditional))), kind="stable")]
    cells = np.empty(len(groups), dtype=np.int64)
    cells[by_group] = np.repeat(np.arange(counts.size) % counts.shape[1], counts.ravel())
    return cells
