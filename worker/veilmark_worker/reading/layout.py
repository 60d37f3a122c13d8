"""An opened input file: its columns, and a local path that DuckDB can read."""

from dataclasses import dataclass
from pathlib import Path

from veilmark_store.inputs.files import InputFile
from veilmark_worker.reading.csv_records import MAX_LINE
from veilmark_worker.reading.formats import Format
from veilmark_worker.reading.sql import identifier, literal, literals

_MAX_LINE_BYTES = 4 * MAX_LINE + 8  # the most that a record takes as UTF-8, with every cell quoted


@dataclass(frozen=True)
class Column:
    name: str
    sql: str  # in terms of c0, c1…, so that no name of the user's is ever SQL
    type: str


@dataclass(frozen=True)
class Layout:
    """Files with one layout are read together."""

    format: Format
    width: int  # the number of stored columns
    columns: tuple[Column, ...]  # those, and then the fields nested in them
    delimiter: str = ""
    rows: range | None = None  # where a task reads only a part of a Parquet file

    @classmethod
    def of_csv(cls, names: list[str], delimiter: str) -> "Layout":
        columns = tuple(Column(name, f"c{position}", "VARCHAR") for position, name in enumerate(names))
        return cls(Format.CSV, len(names), columns, delimiter)

    @property
    def wanted_rows(self) -> str:
        if self.format is Format.CSV:
            # A spreadsheet saves an empty row as a line of delimiters.
            return " OR ".join(f"c{position} IS NOT NULL" for position in range(self.width))
        if self.rows is None:
            return "true"
        return f"file_row_number >= {self.rows.start} AND file_row_number < {self.rows.stop}"

    def table(self, paths: list[Path], extra: tuple[str, ...] = ()) -> str:
        """SQL for the files' rows, with the columns c0, c1… A CSV file may have `extra` columns after those."""
        aliases = [f"c{position}" for position in range(self.width)]
        if self.format is Format.PARQUET:
            return f"read_parquet({literals(paths)}, hive_partitioning = false) AS file({', '.join(aliases)})"
        columns = ", ".join(f"{identifier(alias)}: 'VARCHAR'" for alias in [*aliases, *extra])
        # The parallel reader guesses where rows start from the text that it meets there.
        return f"""read_csv({literals(paths)}, auto_detect = false, header = false, hive_partitioning = false,
            delim = {literal(self.delimiter)}, quote = '"', escape = '"', new_line = '\\n', parallel = false,
            max_line_size = {_MAX_LINE_BYTES}, buffer_size = {2 * _MAX_LINE_BYTES}, columns = {{{columns}}})"""


@dataclass(frozen=True)
class OpenFile:
    input: InputFile
    path: Path
    layout: Layout
    lines_above: int = 0  # title and header lines, which `path` leaves out
    suspects: Path | None = None  # lines inside quoted cells that have a row's fields, then `line` and `differing`

    @property
    def location(self) -> str:
        return self.input.location
