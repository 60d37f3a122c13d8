"""The first round's input in scratch: all regions together, with each unit weighing 1."""

import pyarrow as pa

from veilmark_engine.calibration.pooled import Pooled
from veilmark_store.runs.workspace import Done, Output, Workspace
from veilmark_store.spec.release import AnyStatistic
from veilmark_worker.tables import from_bytes, to_bytes


def write_pooled(output: Output, statistic: AnyStatistic, pooled: Pooled) -> None:
    output.add(f"{statistic.name}/pooled", to_bytes(pa.table(vars(pooled)), compress=False))


def read_pooled(workspace: Workspace, notes: list[Done], statistic: AnyStatistic) -> Pooled:
    pieces = map(from_bytes, workspace.pieces(notes, f"{statistic.name}/pooled"))
    return sum((Pooled(*(column.to_numpy() for column in piece.columns)) for piece in pieces), Pooled.empty())
