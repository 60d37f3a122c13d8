"""The one place that reads users' CSV and Parquet."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from veilmark_store.errors import BadData
from veilmark_store.inputs.listing import list_input
from veilmark_store.locations import resolve
from veilmark_store.spec.dataset import CsvFormat
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import Connection, database
from veilmark_worker.reading.values import CellType


def read_columns(
    path: str,
    *,
    keys: Sequence[str] = (),
    numbers: Sequence[str] = (),
    optional: Sequence[str] = (),
    csv: CsvFormat | None = None,
) -> pa.Table:
    """Whole columns of a file, folder or glob, in file order: `keys` as canonical text and `numbers` as doubles.

    Names in `optional` are left out if the input lacks them.
    """
    cell_types = dict.fromkeys(keys, CellType.KEY) | dict.fromkeys(numbers, CellType.NUMBER)
    with _opened(path, csv) as (connection, source):
        wanted = [name for name in cell_types if name not in optional or source.has(name)]
        for name in wanted:
            source.column(name, cell_types[name])
        connection.execute("SET preserve_insertion_order = true")
        with source.explaining_errors():
            return connection.sql(source.sql()).to_arrow_table().rename_columns(wanted)


def read_batches(
    path: str, *, keys: Sequence[str], numbers: Sequence[str], csv: CsvFormat
) -> Generator[pa.Table, None, None]:
    """As `read_columns`, some rows at a time. Temporary files last until the generator ends or is closed."""
    key_types = {name: CellType.ID if csv.holds_numeric_ids(name) else CellType.KEY for name in keys}
    with _opened(path, csv) as (connection, source):
        cells = [f"{source.column(name, cell_type)}::VARCHAR" for name, cell_type in key_types.items()]
        cells += [source.column(name, CellType.NUMBER) for name in numbers]
        connection.execute("SET preserve_insertion_order = true")
        for batch in source.batches({f"cell_{position}": sql for position, sql in enumerate(cells)}):
            yield pa.table(batch.columns, names=[*key_types, *numbers])


def column_names(path: str, csv: CsvFormat | None = None) -> list[str]:
    with _opened(path, csv, first_only=True) as (_, source):
        return list(source.names())


def column_types(path: str, csv: CsvFormat | None = None) -> dict[str, str]:
    with _opened(path, csv, first_only=True) as (_, source):
        return source.types()


@contextmanager
def _opened(path: str, csv: CsvFormat | None, first_only: bool = False) -> Iterator[tuple[Connection, Source]]:
    files = list_input(resolve(path)).files
    if not files:
        raise BadData(f"there is no Parquet or CSV file at {path}")
    with database() as (connection, folder):
        yield connection, Source(connection, folder, files[:1] if first_only else files, csv or CsvFormat())
