"""Weighted histograms in scratch, one part per statistic and batch of regions. Pieces of a part add up."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from veilmark_engine.calibration.ladder import band_of, unit_ticks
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
from veilmark_worker.prepare.banded import Sums, banded_sums, ticks_of, write_pooled
from veilmark_worker.tables import from_bytes, to_bytes

UNMERGED_CELLS = 2_000_000  # read before they are added to the rest


def write_histograms(
    output: Output, plan: Plan, statistic: AnyStatistic, levels: list[Level], groups: Ints, words: Ints, sizes: Ints
) -> None:
    """Weigh rows, each in a group of the finest level, and add them to those of `levels` that the statistic draws.

    `sizes` holds the number of rows that each one's unit has. Where the cap is not known yet, the sums are banded.
    """
    for level, holders in _holders(plan, statistic, levels, groups):
        keys = words.copy()
        keys[:, 0] |= holders << CELL_BITS
        if _is_banded(plan, statistic):
            keys, sums = banded_sums(keys, sizes)
        else:
            keys, ticks = summed(keys, row_ticks(sizes, statistic.max_weight))
            sums = {"ticks": ticks}
        _write_batches(output, plan, statistic, level, keys, sums)
        if level.name == FINEST and plan.release.calibration_share(statistic):
            cells, bands, units = (
                (keys[:, 0] & CELL_MASK, sums["band"], sums["units"])
                if _is_banded(plan, statistic)
                else (words[:, 0], band_of(sizes), unit_ticks(sizes))
            )
            write_pooled(output, statistic, Pooled.of(kind_of(statistic).pooled_grid, cells, bands, units))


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


def _is_banded(plan: Plan, statistic: AnyStatistic) -> bool:
    return statistic.chooses_cap and plan.release.weighs(statistic)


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
    keys, ticks = _merged(workspace.pieces(notes, f"{statistic.name}/{batch}"), words, statistic.max_weight)
    members = plan.groups(statistic, batch)
    edges = np.searchsorted(keys[:, 0], np.arange(members.start, members.stop + 1) << CELL_BITS)
    keys[:, 0] &= CELL_MASK
    cells = kind.cells(keys)
    return [Histogram(cells[start:stop], ticks[start:stop]) for start, stop in pairwise(edges)]


def _merged(pieces: Iterable[bytes], words: int, cap: int) -> tuple[Ints, Ints]:
    """Add pieces up as they are read, so that memory follows the occupied cells and not the rows."""
    keys, ticks = [np.empty((0, words), np.int64)], [np.empty(0, np.int64)]
    unmerged = 0

    def merge() -> None:
        keys[:], ticks[:] = [np.concatenate(keys)], [np.concatenate(ticks)]
        keys[0], ticks[0] = summed(keys[0], ticks[0], sorted_runs=True)

    for piece in pieces:
        table = from_bytes(piece)
        weights = table["ticks"].to_numpy() if "ticks" in table.column_names else ticks_of(table, cap)
        keys.append(np.column_stack([column.to_numpy() for column in table.columns[-words:]]))
        ticks.append(weights)
        unmerged += len(weights)
        if unmerged > max(UNMERGED_CELLS, len(ticks[0]) // 2):
            merge()
            unmerged = 0
    merge()
    return keys[0], ticks[0]


def _encoded(keys: Ints, sums: Sums, rows: slice) -> bytes:
    columns = sums | {f"word_{number}": word for number, word in enumerate(keys.T)}
    return to_bytes(pa.table({name: column[rows] for name, column in columns.items()}), compress=False)
