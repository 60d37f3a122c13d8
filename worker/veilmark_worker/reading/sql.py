"""A DuckDB connection for one task, and the quoting that keeps users' text out of the grammar."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

Connection = duckdb.DuckDBPyConnection

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "threads": 1,  # tasks are the unit of parallel work
    "memory_limit": "400MB",
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
}


@contextmanager
def database() -> Iterator[tuple[Connection, Path]]:
    """A connection, and a folder for its files that only this user can read."""
    with (
        tempfile.TemporaryDirectory(prefix="veilmark-") as folder,
        duckdb.connect(config=_SETTINGS | {"temp_directory": f"{folder}/spill"}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        yield connection, Path(folder)


def literal(text: object) -> str:
    return "NULL" if text is None else "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def literals(texts: Iterable[object]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
