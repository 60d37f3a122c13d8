"""Moving partial sums between tasks, so that all of a unit's rows meet in one bucket."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_store.errors import VeilmarkError
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Done, Output, Workspace
from veilmark_worker.prepare.sum_groups import SumGroup
from veilmark_worker.reading.sql import Connection
from veilmark_worker.tables import from_bytes, to_bytes

HELD_BYTES = 64 * 2**20
_HASH_PROBE = "hash probe"
# One task may hold as text the id that another holds as a number. Text that can be a number sorts before ':'.
# Other spellings of a number, such as 007 and 1,007, go to its bucket too, where they can be refused.
BARE_UNIT = "ltrim(replace(unit, ',', ''), '0')"
_HASH_OF_TEXT = f"""CASE WHEN unit >= ':' THEN hash(unit)
    WHEN try_cast(unit AS BIGINT) IS NOT NULL THEN hash(try_cast(unit AS BIGINT))
    WHEN try_cast({BARE_UNIT} AS BIGINT) IS NOT NULL THEN hash(try_cast({BARE_UNIT} AS BIGINT))
    ELSE hash(trim({BARE_UNIT}, '{{ignored}}')) END"""


def scatter(connection: Connection, partials: Iterable[tuple[str, pa.Table]], plan: Plan, output: Output) -> None:
    """Write each partial sum to the bucket that its unit's id hashes to."""
    # A plan of format 1 keeps its hash, since an older worker may have scanned some of its files.
    ignored = "+-0." if plan.format > 1 else ""  # at the ends of a number that is too long for a BIGINT
    buckets, hash_of_text = plan.buckets, _HASH_OF_TEXT.format(ignored=ignored)
    with connection.cursor() as cursor:
        probe = cursor.execute("SELECT hash('unit'), hash('a unit with a long name'), hash(-2026::BIGINT)").fetchall()
        output.add(_HASH_PROBE, f"{probe}{ignored}".encode())
        for sum_group, piece in partials:
            hashed = "hash(unit)" if piece["unit"].type == pa.int64() else hash_of_text
            chosen = cursor.from_arrow(piece).select(f"({hashed} % {buckets})::SMALLINT").to_arrow_table()[0].to_numpy()
            ordered = narrowed(piece).take(pc.array_sort_indices(chosen))
            for bucket, (start, stop) in enumerate(pairwise([0, *np.bincount(chosen).cumsum()])):
                if start < stop:
                    output.add(f"{sum_group}/{bucket}", to_bytes(ordered[start:stop], compress=False))


def narrowed(piece: pa.Table) -> pa.Table:
    """Store each column of whole numbers in the fewest bits that hold it. Sums have 128, and seldom need them."""
    return pa.table(list(map(_narrowed, piece.columns)), names=piece.column_names)


def _narrowed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_decimal(column.type) or pa.types.is_integer(column.type):
        with suppress(pa.ArrowInvalid):
            for bits in (pa.int64(), pa.int32(), pa.int16()):
                column = column.cast(bits) if bits.bit_width < column.type.bit_width else column
    return column


def check_same_hash(workspace: Workspace, scans: list[Done]) -> None:
    """Refuse scans that hashed ids differently, since one unit's rows would then lie in several buckets."""
    if len(set(workspace.pieces(scans, _HASH_PROBE))) > 1:
        raise VeilmarkError("workers run versions of DuckDB that hash differently, which would split units; align them")


def gather(
    workspace: Workspace, scans: list[Done], sum_groups: list[SumGroup], bucket: int
) -> Iterator[tuple[str, bytes]]:
    """Yield what all the scans wrote to one bucket, each piece with its sum group's name."""
    for sum_group in sum_groups:
        for piece in workspace.pieces(scans, f"{sum_group.name}/{bucket}"):
            yield sum_group.name, piece


class Bucket:
    """The partial sums of some whole units, by sum group. Those beyond `HELD_BYTES` wait on the task's disk."""

    def __init__(self, connection: Connection, folder: Path) -> None:
        self._connection, self._folder, self._numbers = connection, folder, count()
        self._pieces: dict[str, list[bytes | Path]] = {}
        self._bytes = 0
        self._types: dict[str, dict[str, pa.DataType]] = {}

    def __contains__(self, sum_group: str) -> bool:
        return sum_group in self._pieces

    def add(self, sum_group: str, piece: bytes) -> None:
        self._bytes += len(piece)
        self._pieces.setdefault(sum_group, []).append(piece if self._bytes <= HELD_BYTES else self._saved(piece))
        # Whole numbers get 64 bits, unless any piece needs more: then an id becomes its digits, and a sum gets 128.
        types = self._types.setdefault(sum_group, {})
        for column in pa.ipc.open_stream(piece).schema:
            is_whole = pa.types.is_integer(column.type)
            types[column.name] = types.get(column.name, pa.int64()) if is_whole else column.type

    def has_text_units(self, sum_group: str) -> bool:
        return bool(self._types[sum_group]["unit"] != pa.int64())

    def pieces(self, sum_group: str) -> Iterator[pa.Table]:
        schema = pa.schema(self._types[sum_group])
        for piece in self._pieces[sum_group]:
            yield from_bytes(piece.read_bytes() if isinstance(piece, Path) else piece).cast(schema)

    def stream(self, sum_group: str) -> str:
        """Register the sum group's rows as a view, and return its name. It can be read only once."""
        name = f"stream_{next(self._numbers)}"
        batches = (batch for piece in self.pieces(sum_group) for batch in piece.to_batches())
        reader = pa.RecordBatchReader.from_batches(pa.schema(self._types[sum_group]), batches)
        self._connection.register(name, reader.__arrow_c_stream__())
        return name

    def _saved(self, piece: bytes) -> Path:
        file = self._folder / f"piece-{next(self._numbers)}"
        file.write_bytes(piece)
        return file
