"""Reading back the draws that won, for later rounds and for publishing."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Ints
from veilmark_store.runs.levels import Level
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Workspace
from veilmark_worker.tables import from_bytes

if TYPE_CHECKING:
    from veilmark_worker.kinds.base import Tables


def table_name(statistic: str, suffix: str) -> str:
    return f"{statistic}.{suffix}" if suffix else statistic


def drawn_tables(plan: Plan, tier: int, level: Level, workspace: Workspace) -> dict[str, "Tables"]:
    """One level's tables, by statistic. Only the attempt that each task's note names is ever read."""
    notes = workspace.done(plan.level_tasks(tier, level))
    drawn: dict[str, Tables] = {}
    with workspace.fetched(notes) as fetched:
        for name in notes[0].parts:
            statistic, _, suffix = name.partition(".")
            drawn.setdefault(statistic, {})[suffix] = pa.concat_tables(map(from_bytes, fetched.pieces(notes, name)))
    return drawn


def rows_of_groups(table: pa.Table, groups: Ints) -> pa.Table:
    """The rows of each of these groups in turn, with `region` set to that group's position in `groups`."""
    positions = table["region"].to_numpy()
    starts, stops = (np.searchsorted(positions, groups, side) for side in ("left", "right"))
    sizes = stops - starts
    rows = np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)
    return table.take(rows).set_column(0, "region", pa.array(np.repeat(np.arange(len(groups)), sizes)))


def with_columns(table: pa.Table, **columns: object) -> pa.Table:
    """The table with some of its columns replaced."""
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names})
