"""A DuckDB connection for one task, and the quoting that keeps users' text out of the grammar."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "threads": 1,  # tasks are the unit of parallel work
    "async_threads": 0,
    "memory_limit": "300MB",
    "enable_external_file_cache": False,  # each file is read once
    "preserve_insertion_order": False,
    # With statistics, a NaN is taken to lie in its Parquet file's range, so other units' rows would decide its fate.
    # Without the other two, a join builds its table from its right side, even where a stream's length is unknown.
    "disabled_optimizers": "statistics_propagation,join_order,build_side_probe_side",
    "autoinstall_known_extensions": False,
}
VALUES_AT_ONCE = 1_500_000


@contextmanager
def database() -> Iterator[tuple[Connection, Path]]:
    """A connection, and a folder for its files that only this user can read."""
    with (
        tempfile.TemporaryDirectory(prefix="veilmark-") as folder,
        duckdb.connect(config=_SETTINGS | {"temp_directory": f"{folder}/spill"}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        yield connection, Path(folder)


def rows_at_once(columns: int) -> int:
    """How many rows of a result to hold in memory."""
    return max(1, VALUES_AT_ONCE // columns)


def literal(text: object) -> str:
    return "NULL" if text is None else "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def literals(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
