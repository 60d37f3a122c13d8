"""Rows that are stored one by one, each with its group, its cell and the number of rows that its unit has.

Where few rows share a cell, adding them up in prepare saves no room. They are then sorted only once, for their draw.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.weights import Ints
from veilmark_worker.cells import CELL_BITS, narrow, run_ends, run_sums, sorted_columns

COLUMNS = ["group", "cell", "size"]


def split_into_batches(groups: Ints, cells: Ints, sizes: Ints, per_batch: int) -> Iterator[tuple[int, pa.Table]]:
    """Yield the position of each batch that has rows, and those rows. A batch is `per_batch` groups in a row."""
    rows, batches = pa.table(list(map(narrow, (groups, cells, sizes))), COLUMNS), narrow(groups // per_batch)
    if batches.any():
        order = pc.array_sort_indices(batches)  # which is a counting sort
        rows, batches = rows.take(order), pc.take(batches, order).to_numpy()
    start = 0
    for end in run_ends(batches).tolist():
        yield int(batches[end]), rows[start : end + 1]
        start = end + 1


def added_up(pieces: list[pa.Table], ticks_for: Callable[[Ints], Ints]) -> tuple[Ints, Ints]:
    """The distinct keys of these rows, in order, and the ticks of each. `ticks_for` weighs rows by their sizes."""
    columns = (np.concatenate([piece[name].to_numpy() for piece in pieces]) for name in COLUMNS)
    groups, cells, sizes = sorted_columns(*columns)
    ends = run_ends(groups, cells)
    keys = groups.take(ends).astype(np.int64) << CELL_BITS
    keys |= cells.take(ends)
    return keys[:, None], run_sums(_ticks(sizes, ticks_for), ends)


def _ticks(sizes: Ints, ticks_for: Callable[[Ints], Ints]) -> Ints:
    """Dividing is slow, so each size is weighed only once if there are fewer sizes than rows."""
    largest = int(sizes.max())
    if largest > len(sizes):
        return ticks_for(sizes.astype(np.int64))
    return np.append(0, ticks_for(np.arange(1, largest + 1))).take(sizes)
