"""Weighted histograms in scratch, one part per statistic and batch of regions. Pieces of a part add up."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Histogram, Ints
from veilmark_store.runs.levels import Level
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Done, Output, Workspace
from veilmark_store.spec.regions import FINEST
from veilmark_store.spec.release import AnyStatistic
from veilmark_worker.cells import CELL_BITS, CELL_MASK, summed
from veilmark_worker.kinds import kind_of
from veilmark_worker.tables import from_bytes, to_bytes

UNMERGED_CELLS = 2_000_000  # read before they are added to the rest


def write_histograms(
    output: Output, plan: Plan, statistic: AnyStatistic, levels: list[Level], groups: Ints, words: Ints, ticks: Ints
) -> None:
    """Add weighed rows, each in a group of the finest level, to those of `levels` that the statistic draws."""
    drawn = plan.release.level_shares(statistic)
    for level in (level for level in levels if level.name in drawn):
        holders = groups if level.name == FINEST else np.take(level.groups_holding(len(statistic.breakdowns)), groups)
        keys = words.copy()
        keys[:, 0] |= holders << CELL_BITS
        keys, sums = summed(keys, ticks)
        for batch in level.batches:
            members = plan.groups(statistic, batch)
            start, stop = np.searchsorted(keys[:, 0], [members.start << CELL_BITS, members.stop << CELL_BITS])
            if start < stop:
                output.add(f"{statistic.name}/{batch}", _encoded(keys[start:stop], sums[start:stop]))


def write_rows(output: Output, statistic: AnyStatistic, rows: pa.Table) -> None:
    """Keep rows as they are, for a statistic that `sees_whole_units`. It has one region."""
    # As text, since one task may hold as a number the kind of id that another holds as text.
    output.add(f"{statistic.name}/rows", to_bytes(rows.set_column(0, "unit", rows["unit"].cast(pa.string()))))


def read_histograms(
    workspace: Workspace, notes: list[Done], plan: Plan, statistic: AnyStatistic, batch: str
) -> list[Histogram]:
    """One for each group of the batch, in order. `notes` are those of the plan's `histogram_tasks`."""
    kind = kind_of(statistic)
    if statistic.sees_whole_units:
        return [kind.whole_units(list(map(from_bytes, workspace.pieces(notes, f"{statistic.name}/rows"))))]
    keys, ticks = _merged(workspace.pieces(notes, f"{statistic.name}/{batch}"), kind.width)
    members = plan.groups(statistic, batch)
    edges = np.searchsorted(keys[:, 0], np.arange(members.start, members.stop + 1) << CELL_BITS)
    keys[:, 0] &= CELL_MASK
    cells = kind.cells(keys)
    return [Histogram(cells[start:stop], ticks[start:stop]) for start, stop in pairwise(edges)]


def _merged(pieces: Iterable[bytes], words: int) -> tuple[Ints, Ints]:
    """Added up as they are read, so that memory follows the occupied cells and not the rows."""
    keys, ticks = [np.empty((0, words), np.int64)], [np.empty(0, np.int64)]
    unmerged = 0

    def merge() -> None:
        keys[:], ticks[:] = [np.concatenate(keys)], [np.concatenate(ticks)]
        keys[0], ticks[0] = summed(keys[0], ticks[0], sorted_runs=True)

    for piece in pieces:
        weights, *columns = (column.to_numpy() for column in from_bytes(piece).columns)
        keys.append(np.column_stack(columns))
        ticks.append(weights)
        unmerged += len(weights)
        if unmerged > max(UNMERGED_CELLS, len(ticks[0]) // 2):
            merge()
            unmerged = 0
    merge()
    return keys[0], ticks[0]


def _encoded(keys: Ints, ticks: Ints) -> bytes:
    columns = {"ticks": ticks} | {f"word_{number}": word for number, word in enumerate(keys.T)}
    return to_bytes(pa.table(columns), compress=False)
