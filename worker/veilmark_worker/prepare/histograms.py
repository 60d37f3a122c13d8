"""Weighted histograms in scratch, one part per statistic and batch of regions. Pieces of a part add up."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from veilmark_engine.calibration.ladder import unit_ticks
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.totals.amounts import ROWS_CELL, cells_and_ticks
from veilmark_engine.totals.first_round import pooled_amounts
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints, row_ticks
from veilmark_store.runs.levels import Level
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Done, Output, Workspace
from veilmark_store.spec.regions import FINEST
from veilmark_store.spec.release import AnyStatistic
from veilmark_worker.cells import CELL_BITS, CELL_MASK, summed
from veilmark_worker.kinds import kind_of
from veilmark_worker.prepare import unmerged
from veilmark_worker.prepare.pooled import write_pooled
from veilmark_worker.tables import from_bytes, to_bytes

UNMERGED_CELLS = 2_000_000  # read before they are added to the rest

Sums = dict[str, Ints]  # columns with an entry for each key


def write_histograms(
    output: Output, plan: Plan, statistic: AnyStatistic, levels: list[Level], groups: Ints, words: Ints, sizes: Ints
) -> None:
    """Add rows, each in a group of the finest level, to those of `levels` that the statistic draws.

    `sizes` holds the number of rows that each one's unit has. Where that is stored, rows are weighed as they are read.
    """
    kind = kind_of(statistic)
    for level, holders in _holders(plan, statistic, levels, groups):
        if kind.seldom_repeats and plan.format > 1:  # a worker that reads only format 1 may draw such a plan
            batches = list(level.batches)
            per_batch = len(plan.groups(statistic, batches[0]))
            for position, rows in unmerged.split_into_batches(holders, words[:, 0], sizes, per_batch):
                output.add(f"{statistic.name}/{batches[position]}", to_bytes(rows, compress=False))
        else:
            keys = words.copy()
            keys[:, 0] |= holders << CELL_BITS
            _write_batches(output, plan, statistic, level, *_sums(statistic, keys, sizes))
        if level.name == FINEST and plan.release.calibration_share(statistic):
            write_pooled(output, statistic, Pooled.of_rows(kind.pooled_grid, words[:, 0], sizes))


def _sums(statistic: AnyStatistic, keys: Ints, sizes: Ints) -> tuple[Ints, Sums]:
    """The keys in order, with their ticks. If the cap is not known yet, with their rows for each size of unit."""
    if statistic.chooses_cap:
        keys, rows = summed(np.column_stack([keys, sizes]), np.ones_like(sizes))
        return keys[:, :-1], {"rows": rows, "size": keys[:, -1]}
    keys, ticks = summed(keys, row_ticks(sizes, statistic.max_weight))
    return keys, {"ticks": ticks}


def write_amounts(
    output: Output,
    plan: Plan,
    statistic: AnyStatistic,
    levels: list[Level],
    groups: Ints,
    amounts: Floats,
    codes: Ints,
    rows_of_unit: Ints,
) -> None:
    """As `write_histograms`, for a statistic that `caps_amounts`. No cap is applied yet: `codes` name units' sizes."""
    cells, ticks = cells_and_ticks(amounts, codes)
    for level, holders in _holders(plan, statistic, levels, groups):
        rows = np.bincount(holders)
        occupied = np.flatnonzero(rows)
        keys = np.append(cells | holders << CELL_BITS, ROWS_CELL | occupied << CELL_BITS)
        keys, sums = summed(keys[:, None], np.append(ticks, rows[occupied] * TICKS))
        _write_batches(output, plan, statistic, level, keys, {"ticks": sums})
        if level.name == FINEST and plan.release.calibration_share(statistic):
            negative = np.prod(np.sign(amounts), axis=0) < 0
            write_pooled(output, statistic, pooled_amounts(codes, negative, unit_ticks(rows_of_unit)))


def _holders(plan: Plan, statistic: AnyStatistic, levels: list[Level], groups: Ints) -> Iterator[tuple[Level, Ints]]:
    """Each of the levels that the statistic draws, with the group that holds each row there."""
    drawn, breakdowns = plan.release.level_shares(statistic), len(statistic.breakdowns)
    for level in (level for level in levels if level.name in drawn):
        yield level, groups if level.name == FINEST else np.take(level.groups_holding(breakdowns), groups)


def _write_batches(output: Output, plan: Plan, statistic: AnyStatistic, level: Level, keys: Ints, sums: Sums) -> None:
    for batch in level.batches:
        members = plan.groups(statistic, batch)
        start, stop = np.searchsorted(keys[:, 0], [members.start << CELL_BITS, members.stop << CELL_BITS])
        if start < stop:
            output.add(f"{statistic.name}/{batch}", _encoded(keys, sums, slice(start, stop)))


def write_rows(output: Output, statistic: AnyStatistic, rows: pa.Table) -> None:
    """Keep rows as they are, for a statistic that `sees_whole_units`. It has one region."""
    # As text, since one task may hold as a number the kind of id that another holds as text.
    output.add(f"{statistic.name}/rows", to_bytes(rows.set_column(0, "unit", rows["unit"].cast(pa.string()))))


def read_histograms(
    workspace: Workspace, notes: list[Done], plan: Plan, statistic: AnyStatistic, batch: str
) -> list[Histogram]:
    """One histogram for each group of the batch, in order, at the statistic's cap.

    `notes` are the done notes of the plan's `histogram_tasks`.
    """
    kind = kind_of(statistic)
    if statistic.sees_whole_units:
        return [kind.whole_units(list(map(from_bytes, workspace.pieces(notes, f"{statistic.name}/rows"))))]
    words = 1 if statistic.caps_amounts else kind.width
    pieces = map(from_bytes, workspace.pieces(notes, f"{statistic.name}/{batch}"))
    keys, ticks = _merged(_weighed(pieces, words, statistic.max_weight), words)
    members = plan.groups(statistic, batch)
    edges = np.searchsorted(keys[:, 0], np.arange(members.start, members.stop + 1) << CELL_BITS)
    keys[:, 0] &= CELL_MASK
    cells = kind.cells(keys)
    return [Histogram(cells[start:stop], ticks[start:stop]) for start, stop in pairwise(edges)]


def _weighed(pieces: Iterable[pa.Table], words: int, cap: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield runs of sorted keys, with their ticks at this cap."""
    ticks_for = partial(row_ticks, max_weight=cap)
    held: list[pa.Table] = []
    for piece in pieces:
        if piece.column_names == unmerged.COLUMNS:
            held.append(piece)
            if sum(map(len, held)) > UNMERGED_CELLS:
                yield unmerged.added_up(held, ticks_for)
                held.clear()
            continue
        keys = np.column_stack([column.to_numpy() for column in piece.columns[-words:]])
        if "ticks" in piece.column_names:
            yield keys, piece["ticks"].to_numpy()
        else:
            yield keys, piece["rows"].to_numpy() * ticks_for(piece["size"].to_numpy())
    if held:
        yield unmerged.added_up(held, ticks_for)


def _merged(runs: Iterable[tuple[Ints, Ints]], words: int) -> tuple[Ints, Ints]:
    """Add runs up as they are read, so that memory follows the occupied cells and not the rows."""
    held = [(np.empty((0, words), np.int64), np.empty(0, np.int64))]

    def merge() -> None:
        keys, ticks = map(np.concatenate, zip(*held, strict=True))
        held.clear()
        held.append(summed(keys, ticks, sorted_runs=True))

    waiting = 0
    for run in runs:
        held.append(run)
        waiting += len(run[1])
        if waiting > max(UNMERGED_CELLS, len(held[0][1]) // 2):
            merge()
            waiting = 0
    if waiting:
        merge()
    return held[0]


def _encoded(keys: Ints, sums: Sums, rows: slice) -> bytes:
    columns = sums | {f"word_{number}": word for number, word in enumerate(keys.T)}
    return to_bytes(pa.table({name: column[rows] for name, column in columns.items()}), compress=False)
