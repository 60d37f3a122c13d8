"""Synthetic rows from a table of counts. It is post-processing, so numpy.random will do."""

import numpy as np

from veilmark_engine.weights import Floats, Ints

MAX_ROWS_OF_NOISE = 10_000


def row_count(total: float, deviation: float, limit: int) -> int:
    """As many rows as the noisy total, up to `limit`. At a tiny ε noise alone is huge, and it is held to fewer."""
    return min(max(round(total), 0), limit if total > 6 * deviation else min(limit, MAX_ROWS_OF_NOISE))


def synthetic_rows(counts: Floats, rows: int) -> Ints:
    """Category codes of shape (rows, axes), in random order. Each cell gets its share, rounded up or down."""
    if rows == 0:
        return np.empty((0, counts.ndim), dtype=np.int64)
    generator = np.random.default_rng()
    # In the table's own order, rounding could fall in step with the last axis and tie it to the others.
    cells = generator.permutation(counts.size)
    running = np.cumsum(counts.ravel()[cells] if counts.any() else np.ones(counts.size))
    ends = np.minimum(np.floor(running / running[-1] * rows + generator.random()), rows).astype(np.int64)
    drawn = generator.permutation(np.repeat(cells, np.diff(ends, prepend=0)))
    return np.stack(np.unravel_index(drawn, counts.shape), axis=1)
