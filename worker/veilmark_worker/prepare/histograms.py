"""Weighted histograms in scratch, one part per statistic and batch of regions. Pieces of a part add up."""

from itertools import pairwise

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Histogram, Ints
from veilmark_store.runs.plan import ALL_REGIONS, Plan
from veilmark_store.runs.workspace import Done, Output, Workspace
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.spec.table import TableStatistic
from veilmark_worker.prepare.cells import CELL_BITS, CELL_MASK, places, unpack
from veilmark_worker.tables import from_bytes, to_bytes


def write_histograms(
    output: Output, plan: Plan, statistic: AnyStatistic, regions: Ints, words: Ints, ticks: Ints
) -> None:
    if statistic.overall_fraction:
        output.add(f"{statistic.name}/{ALL_REGIONS}", _encoded(*_summed(words, ticks)))
    keys = words.copy()
    keys[:, 0] |= regions << CELL_BITS
    keys, ticks = _summed(keys, ticks)
    for batch, members in plan.batches.items():
        start, stop = np.searchsorted(keys[:, 0], [members.start << CELL_BITS, members.stop << CELL_BITS])
        if batch != ALL_REGIONS and start < stop:
            output.add(f"{statistic.name}/{batch}", _encoded(keys[start:stop], ticks[start:stop]))


def read_histograms(
    workspace: Workspace, notes: list[Done], plan: Plan, statistic: AnyStatistic, batch: str
) -> list[Histogram]:
    """One for each region of the batch, in order. `notes` are those of the plan's `histogram_tasks`."""
    shape = statistic.shape if isinstance(statistic, TableStatistic) else None
    keys, ticks = np.empty((0, places(shape)[-1][0] + 1 if shape else 1), np.int64), np.empty(0, np.int64)
    pieces = [from_bytes(piece) for piece in workspace.pieces(notes, f"{statistic.name}/{batch}")]
    if pieces:
        ticks, *words = (column.to_numpy() for column in pa.concat_tables(pieces).columns)
        keys, ticks = _summed(np.column_stack(words), ticks)
    members = plan.batches[batch]
    edges = np.searchsorted(keys[:, 0], np.arange(members.start, members.stop + 1) << CELL_BITS)
    keys[:, 0] &= CELL_MASK
    cells = unpack(keys, shape) if shape else keys[:, 0]
    return [Histogram(cells[start:stop], ticks[start:stop]) for start, stop in pairwise(edges)]


def _summed(keys: Ints, ticks: Ints) -> tuple[Ints, Ints]:
    histogram = Histogram.of(keys[:, 0] if keys.shape[1] == 1 else keys, ticks)
    return histogram.cells.reshape(-1, keys.shape[1]), histogram.ticks


def _encoded(keys: Ints, ticks: Ints) -> bytes:
    return to_bytes(pa.table({"ticks": ticks} | {f"word_{number}": word for number, word in enumerate(keys.T)}))
