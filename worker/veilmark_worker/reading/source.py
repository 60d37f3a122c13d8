"""Many input files as one SQL relation of the columns that a caller needs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

import duckdb
import pyarrow as pa

from veilmark_store.errors import BadData
from veilmark_store.inputs.listing import InputFile
from veilmark_store.inputs.partitions import partition_values
from veilmark_store.spec.dataset import CsvFormat
from veilmark_worker.reading.files import Layout, OpenFile, open_file
from veilmark_worker.reading.sql import Connection, literal, literals, rows_at_once
from veilmark_worker.reading.values import REFUSAL, Kind, Stored


class Source:
    def __init__(self, connection: Connection, folder: Path, files: Sequence[InputFile], csv: CsvFormat) -> None:
        connection.execute(f"SET TimeZone = {literal(csv.timezone)}")
        self._connection, self._csv = connection, csv
        self._aliases: dict[tuple[str, Kind], str] = {}
        opened = (open_file(connection, file, folder / f"input-{number}", csv) for number, file in enumerate(files))
        self._files = [file for file in opened if file.layout.names]
        if not self._files:
            raise BadData(f"{files[0].location} is empty")

    def names(self) -> dict[str, str]:
        """The first file's columns and partition keys, with their types."""
        first = self._files[0]
        stored = {name.strip(): type for name, type in zip(first.layout.names, first.layout.types, strict=True)}
        known = set(map(_folded, stored))
        return stored | {key: "VARCHAR" for key in partition_values(first.location) if key not in known}

    def types(self) -> dict[str, str]:
        """As `names`, with a CSV file's types as DuckDB infers them. They are hints: a run never relies on them."""
        first = self._files[0]
        if first.layout.delimiter is None:
            return self.names()
        with self.explaining_errors():
            rows = self._connection.read_csv(
                str(first.path),
                header=False,
                sep=first.layout.delimiter,
                decimal=self._csv.decimal or ".",
                na_values=["", *self._csv.missing],
                quotechar='"',
            )
        return self.names() | {
            name.strip(): str(type) for name, type in zip(first.layout.names, rows.types, strict=False)
        }

    @property
    def asked(self) -> dict[str, tuple[str, Kind]]:
        """The columns that were asked for, by their name in `sql`."""
        return {alias: column for column, alias in self._aliases.items()}

    def has(self, name: str) -> bool:
        return _folded(name) in map(_folded, self.names())

    def column(self, name: str, kind: Kind) -> str:
        """Ask for a column, and get its name in `sql`."""
        return self._aliases.setdefault((name, kind), f"{kind.value}_{len(self._aliases)}")

    def sql(self) -> str:
        groups: dict[Layout, list[int]] = defaultdict(list)
        for number, file in enumerate(self._files):
            groups[file.layout].append(number)
        selects: dict[Layout, list[str]] = {layout: [] for layout in groups}
        for (name, kind), alias in self._aliases.items():
            stored = [self._stored(name, [self._files[number] for number in group]) for group in groups.values()]
            whole = kind in (Kind.ID, Kind.CODE) and all(column.is_whole for column in stored)
            for select, column in zip(selects.values(), stored, strict=True):
                select.append(f"{column.sql}::BIGINT AS {alias}" if whole else f"{column.read(kind)} AS {alias}")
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

    def _stored(self, name: str, files: list[OpenFile]) -> Stored:
        layout = files[0].layout
        folded = _folded(name)
        found = [position for position, stored in enumerate(layout.names) if _folded(stored) == folded]
        if len(found) > 1:
            found = [position for position in found if layout.names[position] == name]
            if len(found) != 1:
                raise BadData(f"{files[0].location} has more than one column named {name!r}")
        if found:
            return Stored(name, f"c{found[0]}", layout.types[found[0]], self._csv, layout.delimiter == ";")
        values = []
        for file in files:
            partitions = partition_values(file.location)
            if folded not in partitions:
                raise BadData(_no_such_column(name, file))
            values.append(partitions[folded])
        sql = literal(values[0]) if len(set(values)) == 1 else f"{literals(values)}[position]"
        return Stored(name, sql, "VARCHAR", self._csv, semicolons=False)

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
            return f"date_format = {self._csv.date_format!r} is not a strptime format"
        suspects = named or [file for file in self._files if not self._is_readable(file)] or self._files
        if named and (line := re.search(r"CSV Error on Line: ([0-9]+)", cause)):
            counts = re.search(r"Expected Number of Columns: ([0-9]+) Found: ([0-9]+)", message)
            fault = f"{counts[2]} fields, where the header has {counts[1]}" if counts else "a cut or badly quoted line"
            return f"{named[0].location}, line {int(line[1]) + named[0].lines_above}: {fault}"
        cause = cause.replace(str(suspects[0].path), suspects[0].location)
        return f"{' or '.join(file.location for file in suspects[:20])} is damaged or cannot be read: {cause}"


def _folded(name: str) -> str:
    return name.strip().casefold()


def _no_such_column(name: str, file: OpenFile) -> str:
    names = [stored.strip() for stored in file.layout.names]
    message = f"{file.location} has no column {name!r}"
    if close := get_close_matches(name, names, n=1):
        return f"{message}; did you mean {close[0]!r}?"
    message += f"; its columns are {', '.join(map(repr, names[:40]))}"
    if file.layout.delimiter:
        message += ". If that is not its header, set skip_rows, delimiter or header = [...]"
    return message
