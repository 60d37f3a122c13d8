"""What prepare keeps for the first round: sums by their units' size band, which any cap on the ladder can weigh."""

import numpy as np
import pyarrow as pa

from veilmark_engine.calibration.ladder import band_of, capped_ticks, unit_ticks
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.weights import Ints
from veilmark_store.runs.workspace import Done, Output, Workspace
from veilmark_store.spec.release import AnyStatistic
from veilmark_worker.cells import in_order, run_ends, run_sums
from veilmark_worker.tables import from_bytes, to_bytes

Sums = dict[str, np.ndarray]  # columns with an entry for each key


def banded_sums(keys: Ints, rows_of_unit: Ints) -> tuple[Ints, Sums]:
    """The keys in order, each once for every band that has it, with that band's rows and their `unit_ticks`."""
    keys, sizes = in_order(keys, rows_of_unit.astype(np.int32), ties=band_of(rows_of_unit))
    bands = band_of(sizes)
    ends = run_ends(*keys.T, bands)
    rows = np.diff(ends, prepend=-1).astype(np.int32)
    return keys[ends], {"band": bands[ends], "rows": rows, "units": run_sums(unit_ticks(sizes), ends)}


def ticks_of(piece: pa.Table, cap: int) -> Ints:
    """The weights of a stored piece of `banded_sums`."""
    return capped_ticks(piece["band"].to_numpy(), piece["rows"].to_numpy(), piece["units"].to_numpy(), cap)


def write_pooled(output: Output, statistic: AnyStatistic, pooled: Pooled) -> None:
    output.add(f"{statistic.name}/pooled", to_bytes(pa.table(vars(pooled)), compress=False))


def read_pooled(workspace: Workspace, notes: list[Done], statistic: AnyStatistic) -> Pooled:
    pooled = Pooled.empty()
    for piece in workspace.pieces(notes, f"{statistic.name}/pooled"):
        pooled += Pooled(*(column.to_numpy() for column in from_bytes(piece).columns))
    return pooled
