"""Many input files as one SQL relation of the columns that a caller needs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import duckdb
import pyarrow as pa

from veilmark_store.errors import BadData, SpecMismatch
from veilmark_store.inputs.files import InputFile
from veilmark_store.spec.dataset import CsvFormat
from veilmark_store.spec.fields import folded
from veilmark_worker.reading.files import open_files
from veilmark_worker.reading.formats import Format
from veilmark_worker.reading.layout import Column, Layout, OpenFile
from veilmark_worker.reading.sql import Connection, literal, literals, rows_at_once
from veilmark_worker.reading.stored import REFUSAL, Stored
from veilmark_worker.reading.values import CellType, read


class Source:
    def __init__(self, connection: Connection, folder: Path, files: Sequence[InputFile], csv: CsvFormat) -> None:
        connection.execute(f"SET TimeZone = {literal(csv.timezone)}")
        self._connection, self.csv = connection, csv
        self._aliases: dict[tuple[str, CellType, tuple[str, ...]], str] = {}
        self._files = [file for file in open_files(connection, files, folder, csv) if file.layout.columns]
        if not self._files:
            raise BadData(f"{files[0].location} is empty")

    def names(self) -> dict[str, str]:
        """The first file's columns and partition keys, with their types."""
        first = self._files[0]
        stored = {column.name.strip(): column.type for column in first.layout.columns}
        known = set(map(folded, stored))
        return stored | {key: "VARCHAR" for key in first.input.partitions if key not in known}

    def types(self) -> dict[str, str]:
        """As `names`, with a CSV file's types as DuckDB infers them. They are hints: a run never relies on them."""
        first = self._files[0]
        if first.layout.format is Format.PARQUET:
            return self.names()
        with self.explaining_errors():
            rows = self._connection.read_csv(
                str(first.path),
                header=False,
                sep=first.layout.delimiter,
                decimal=self.csv.decimal or ".",
                na_values=["", *self.csv.missing],
                quotechar='"',
            )
        return self.names() | {
            column.name.strip(): str(type) for column, type in zip(first.layout.columns, rows.types, strict=False)
        }

    @property
    def asked(self) -> dict[str, tuple[str, CellType]]:
        """The columns that were asked for, by their name in `sql`."""
        return {alias: (name, cell_type) for (name, cell_type, _), alias in self._aliases.items()}

    def has(self, name: str) -> bool:
        return folded(name) in map(folded, self.names())

    def column(self, name: str, cell_type: CellType, missing: tuple[str, ...] | None = None) -> str:
        """Ask for a column, and get its name in `sql`. `missing` replaces the dataset's texts for no value."""
        missing = self.csv.missing_for(name) if missing is None else missing
        return self._aliases.setdefault((name, cell_type, missing), f"{cell_type.value}_{len(self._aliases)}")

    def sql(self) -> str:
        """A query for the columns that were asked for."""
        for file in self._files:
            self._refuse_hidden_rows(file)
        groups: dict[Layout, list[int]] = defaultdict(list)
        for number, file in enumerate(self._files):
            groups[file.layout].append(number)
        selects: dict[Layout, list[str]] = {layout: [] for layout in groups}
        for (name, cell_type, missing), alias in self._aliases.items():
            stored = [
                self._stored(name, missing, [self._files[number] for number in group]) for group in groups.values()
            ]
            whole = cell_type.may_be_bigint and all(column.is_whole for column in stored)
            for select, column in zip(selects.values(), stored, strict=True):
                select.append(f"{column.sql}::BIGINT AS {alias}" if whole else f"{read(column, cell_type)} AS {alias}")
        return " UNION ALL ".join(self._select(layout, groups[layout], select) for layout, select in selects.items())

    def batches(self, columns: dict[str, str]) -> Iterator[pa.RecordBatch]:
        """A stream of these named expressions over `sql`. The connection can do nothing else until it ends."""
        selected = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
        with self.explaining_errors():
            rows = self._connection.sql(f"SELECT {selected} FROM ({self.sql()})")
            try:
                yield from rows.to_arrow_reader(rows_at_once(len(columns)))
            except OSError as error:  # as Arrow passes on whatever DuckDB raised
                if str(error).startswith(("Out of Memory Error", "INTERRUPT Error")):
                    raise
                raise duckdb.Error(str(error)) from error

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        """Turn DuckDB's complaints about the input into messages that name the user's file."""
        try:
            yield
        except (duckdb.OutOfMemoryException, duckdb.InterruptException):
            raise
        except duckdb.Error as error:
            raise BadData(self._explain(str(error))) from error

    def _select(self, layout: Layout, numbers: list[int], columns: list[str]) -> str:
        files = [self._files[number] for number in numbers]
        return f"""SELECT {", ".join(columns) or "1"} FROM (
            SELECT *, file_index::BIGINT + 1 AS position, {numbers}[file_index::BIGINT + 1] AS file_number
            FROM {layout.table([file.path for file in files])} WHERE {layout.wanted_rows})"""

    def _stored(self, name: str, missing: tuple[str, ...], files: list[OpenFile]) -> Stored:
        if column := _find_column(name, files[0]):
            return Stored(name, column.sql, column.type, self.csv, missing, files[0].layout.delimiter == ";")
        values = []
        for file in files:
            partitions = {folded(key): value for key, value in file.input.partitions.items()}
            if folded(name) not in partitions:
                raise SpecMismatch(_no_such_column(name, file), f"the spec's column {name!r} is not in the input")
            values.append(partitions[folded(name)])
        sql = literal(values[0]) if len(set(values)) == 1 else f"{literals(values)}[position]"
        return Stored(name, sql, "VARCHAR", self.csv, missing)

    def _refuse_hidden_rows(self, file: OpenFile) -> None:
        """Refuse a quoted cell that holds a line which could be read as a row, since it may be another unit's.

        A line of a note is no row if its date or one of its numbers would be refused.
        """
        if file.suspects is None:
            return
        tests, first_used = [], file.layout.width
        for name, cell_type, missing in self._aliases:
            if column := _find_column(name, file):
                first_used = min(first_used, file.layout.columns.index(column))
                if cell_type in (CellType.NUMBER, CellType.MONTH, CellType.YEAR_OR_MONTH):
                    # Read it with 0 and with 1 in place of a refusal: they agree only if nothing is refused.
                    stored = self._stored(name, missing, [file])
                    one, other = (replace(stored, instead_of_refusal=each) for each in ("'0'", "'1'"))
                    tests.append(f"({read(one, cell_type)}) IS NOT DISTINCT FROM ({read(other, cell_type)})")
        lines = file.layout.table([file.suspects], extra=("line", "differing"))
        where = " AND ".join([f"differing::INTEGER > {first_used}", *tests])
        with self.explaining_errors():
            [(line,)] = self._connection.execute(f"SELECT min(line::BIGINT) FROM {lines} WHERE {where}").fetchall()
        if line is not None:
            raise BadData(
                f"{file.location}, line {line}: this looks like a row, but lies inside a quote that an earlier line "
                'opened. If the file does not quote its cells, set quote = ""; if it writes a quote as \\", set '
                "escape = '\\'; if it is sound CSV whose cells hold line breaks, set multiline = true"
            )

    def _is_readable(self, file: OpenFile) -> bool:
        try:
            self._connection.execute(f"SELECT max(hash(COLUMNS(*))) FROM {file.layout.table([file.path])}").fetchall()
        except duckdb.Error:
            return False
        return True

    def _explain(self, message: str) -> str:
        if refusal := re.search(rf"{REFUSAL} ([0-9]+)(.*)", message, re.DOTALL):
            return self._files[int(refusal[1])].location + refusal[2]
        named = [file for file in self._files if re.search(rf"{re.escape(str(file.path))}\b", message)]
        cause = message.partition("\n")[0]
        if "format specifier" in cause:
            return f"date_format = {self.csv.date_format!r} is not a strptime format"
        suspects = named or [file for file in self._files if not self._is_readable(file)] or self._files
        if named and (line := re.search(r"CSV Error on Line: ([0-9]+)", cause)):
            counts = re.search(r"Expected Number of Columns: ([0-9]+) Found: ([0-9]+)", message)
            fault = f"{counts[2]} fields, where the header has {counts[1]}" if counts else "a cut or badly quoted line"
            if counts and int(counts[2]) == int(counts[1]) + 1:
                fault += ". If every row begins with a name of its own, as R writes them, set row_names = true"
            if counts:
                fault += ". If cells hold the delimiter, see that quote and escape say how they are written"
            return f"{named[0].location}, line {int(line[1]) + named[0].lines_above}: {fault}"
        cause = cause.replace(str(suspects[0].path), suspects[0].location)
        return f"{' or '.join(file.location for file in suspects[:20])} is damaged or cannot be read: {cause}"


def _find_column(name: str, file: OpenFile) -> Column | None:
    found = [column for column in file.layout.columns if folded(column.name) == folded(name)]
    if len(found) > 1:
        found = [column for column in found if column.name == name]
        if len(found) != 1:
            raise BadData(f"{file.location} has more than one column named {name!r}")
    return found[0] if found else None


def _no_such_column(name: str, file: OpenFile) -> str:
    names = [column.name.strip() for column in file.layout.columns]
    message = f"{file.location} has no column {name!r}"
    if close := get_close_matches(name, names, n=1):
        return f"{message}; did you mean {close[0]!r}?"
    message += f"; its columns are {', '.join(map(repr, names[:40]))}"
    if file.layout.format is Format.CSV:
        message += ". If that is not its header, set skip_rows, delimiter or header = [...]"
    return message
