"""Opening one input file: its format, its columns, and a local path that DuckDB can read."""

import csv
import io
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import duckdb
import pyarrow as pa

from veilmark_store.csv_text import delimiter_of
from veilmark_store.errors import BadData
from veilmark_store.inputs.listing import InputFile, fetch
from veilmark_store.spec.dataset import CsvFormat
from veilmark_worker.reading.sql import Connection, identifier, literal, literals

_COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}


@dataclass(frozen=True)
class Layout:
    """Files with one layout are read together."""

    names: tuple[str, ...]
    types: tuple[str, ...]
    delimiter: str | None  # None for Parquet
    rows: range | None = None  # where a task reads only a part of a Parquet file

    @property
    def wanted_rows(self) -> str:
        if self.delimiter is not None:
            # A spreadsheet saves an empty row as a line of delimiters.
            return " OR ".join(f"c{position} IS NOT NULL" for position in range(len(self.names)))
        if self.rows is None:
            return "true"
        return f"file_row_number >= {self.rows.start} AND file_row_number < {self.rows.stop}"

    def table(self, paths: list[Path]) -> str:
        """SQL for the files' rows, with the columns c0, c1… so that no name of the user's is ever SQL."""
        aliases = [f"c{position}" for position in range(len(self.names))]
        if self.delimiter is None:
            return f"read_parquet({literals(paths)}, hive_partitioning = false) AS file({', '.join(aliases)})"
        columns = ", ".join(f"{identifier(alias)}: 'VARCHAR'" for alias in aliases)
        return (
            f"read_csv({literals(paths)}, auto_detect = false, header = false, hive_partitioning = false, "
            f"""delim = {literal(self.delimiter)}, quote = '"', escape = '"', columns = {{{columns}}})"""
        )


@dataclass(frozen=True)
class OpenFile:
    location: str
    path: Path
    layout: Layout
    lines_above: int = 0  # title and header lines, which `path` leaves out


def open_file(connection: Connection, file: InputFile, path: Path, csv_format: CsvFormat) -> OpenFile:
    try:
        fetch(file, path)
        with path.open("rb") as content:
            magic = content.read(4)
        if magic == b"PAR1" or file.is_named_parquet:
            return _open_parquet(connection, file, path)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            raise BadData(f"{file.location} is a workbook or a zip archive; save it as CSV or Parquet")
        return _open_csv(file.location, path, csv_format)
    except UnicodeError:
        raise BadData(
            f"{file.location} is not {csv_format.encoding} text; state its encoding, "
            'such as encoding = "cp1252" or encoding = "utf-16"'
        ) from None
    except (OSError, csv.Error, duckdb.Error) as error:
        cause = str(error).partition("\n")[0].replace(str(path), file.location)
        raise BadData(f"{file.location} is damaged or cannot be read: {cause}") from None


def _open_parquet(connection: Connection, file: InputFile, path: Path) -> OpenFile:
    relation, rows = connection.read_parquet(str(path), hive_partitioning=False), None
    if file.parts > 1:
        rows = range(*(len(relation) * part // file.parts for part in (file.part, file.part + 1)))
    return OpenFile(file.location, path, Layout(tuple(relation.columns), tuple(map(str, relation.types)), None, rows))


def _open_csv(location: str, path: Path, csv_format: CsvFormat) -> OpenFile:
    """Copy the rows as UTF-8 with one kind of line end; DuckDB reads few encodings and no mixed line ends."""
    copy = path.with_suffix(".csv")
    stream = pa.input_stream(path, compression=_COMPRESSIONS.get(Path(location).suffix.lower()))
    with io.TextIOWrapper(stream, encoding=csv_format.encoding) as text, copy.open("w", encoding="utf-8") as rows:
        lines = enumerate(chain([text.readline().removeprefix("\ufeff")], text))
        filled = ((above, line) for above, line in islice(lines, csv_format.skip_rows, None) if line.strip(",;|\t \n"))
        above, first = next(filled, (0, ""))
        delimiter = csv_format.delimiter or delimiter_of(first)
        names = csv_format.header or next(csv.reader([first], delimiter=delimiter, skipinitialspace=True))
        rows.write(first if csv_format.header else "")
        rows.writelines("\n" if line.isspace() else line for line in text)
    layout = Layout(tuple(names), ("VARCHAR",) * len(names), delimiter)
    return OpenFile(location, copy, layout, above + (csv_format.header is None))
