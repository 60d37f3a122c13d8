"""Opening input files, whatever their format."""

import io
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from veilmark_store.csv_text import delimiter_of
from veilmark_store.errors import BadData
from veilmark_store.inputs.files import InputFile
from veilmark_store.locations import is_remote
from veilmark_store.objects.overlap import REQUESTS_AT_ONCE, overlapped
from veilmark_store.spec.dataset import CsvFormat
from veilmark_worker.reading.csv_records import Dialect, Records
from veilmark_worker.reading.fetching import fetch
from veilmark_worker.reading.formats import Format, identify
from veilmark_worker.reading.layout import Layout, OpenFile
from veilmark_worker.reading.parquet import parquet_layout
from veilmark_worker.reading.sql import Connection

_SNIFFED_CHARACTERS = 20_000


def open_files(connection: Connection, files: Sequence[InputFile], folder: Path, csv: CsvFormat) -> list[OpenFile]:
    """Fetch the files into `folder`, and find their columns."""
    paths = [folder / f"input-{number}" for number in range(len(files))]

    def fetched(number: int) -> int:
        with _explaining_errors(files[number], paths[number], csv):
            fetch(files[number], paths[number])
        return number

    at_once = REQUESTS_AT_ONCE if any(is_remote(file.location) for file in files) else 1
    with closing(overlapped(fetched, range(len(files)), at_once)) as numbers:
        return [_open(connection, files[number], paths[number], csv) for number in numbers]


def _open(connection: Connection, file: InputFile, path: Path, csv: CsvFormat) -> OpenFile:
    with _explaining_errors(file, path, csv):
        content = identify(file.location, path)
        if content.format is Format.PARQUET:
            return OpenFile(file, path, parquet_layout(connection, file, path))
        if file.parts > 1:  # the plan split it by its name, and each part's task would count all of its rows
            raise BadData(f"{file.location} is CSV, though it is named as Parquet; rename it")
        return _open_csv(file, path, content.compression, csv)


@contextmanager
def _explaining_errors(file: InputFile, path: Path, csv: CsvFormat) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise BadData(
            f"{file.location} is not {csv.encoding} text; state its encoding, "
            'such as encoding = "cp1252" or encoding = "utf-16"'
        ) from None
    except (OSError, duckdb.Error, pa.ArrowInvalid) as error:
        cause = str(error).partition("\n")[0].replace(str(path), file.location)
        raise BadData(f"{file.location} is damaged or cannot be read: {cause}") from None


def _open_csv(file: InputFile, path: Path, compression: str | None, csv: CsvFormat) -> OpenFile:
    """Copy the rows as standard CSV in UTF-8, so that DuckDB has nothing to detect or to be lenient about."""
    copy, suspects = path.with_suffix(".csv"), path.with_suffix(".suspects")
    with (
        io.TextIOWrapper(pa.input_stream(path, compression=compression), encoding=csv.encoding) as text,
        copy.open("w", encoding="utf-8", newline="") as rows,
        suspects.open("w", encoding="utf-8", newline="") as suspect_rows,
    ):

        def keep_suspect(line: int, differing: int, cells: list[str]) -> None:
            suspect_rows.write(dialect.written([*cells, str(line), str(differing)]))

        records = Records(file.location, text, csv, keep_suspect)
        first = records.skip_to_first_record()
        if not first and not csv.header:
            return OpenFile(file, copy, Layout.of_csv([], ","))
        dialect = Dialect(csv.delimiter or _delimiter(file, first, csv), csv)
        names = list(csv.header or records.next_record(dialect))
        if csv.row_names and names[0]:
            names.insert(0, "")
        lines_above = records.lines_read
        records.copy_rest(dialect, len(names), rows)
    layout = Layout.of_csv(names, dialect.delimiter)
    return OpenFile(file, copy, layout, lines_above, suspects if suspects.stat().st_size else None)


def _delimiter(file: InputFile, first: str, csv: CsvFormat) -> str:
    """The delimiter that the header shows, or without one, the only one that can give the first row its fields.

    That row is some unit's. It always holds enough of the true delimiter, so its text can cause a refusal but never
    another choice.
    """
    if not csv.header:
        return delimiter_of(first[:_SNIFFED_CHARACTERS].replace("\n", " "))
    needed = len(csv.header) - 1 + csv.row_names
    possible = [delimiter for delimiter in ",;\t|" if needed and first.count(delimiter) >= needed]
    if len(possible) > 1:
        choices = " or ".join(f'delimiter = "{each}"'.replace("\t", "\\t") for each in possible)
        raise BadData(f"{file.location} has no header, and its first row can be split in several ways; set {choices}")
    return possible[0] if possible else ","
