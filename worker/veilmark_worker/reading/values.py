"""The ways in which a stored column can be read."""

from dataclasses import replace
from enum import Enum

from veilmark_store.errors import BadData
from veilmark_store.spec.dataset import MICROSECONDS
from veilmark_worker.reading.dates import month
from veilmark_worker.reading.keys import key, numeric_key
from veilmark_worker.reading.numbers import number
from veilmark_worker.reading.sql import literals
from veilmark_worker.reading.stored import DURATION, FLOATS, UNREADABLE, Stored


class CellType(Enum):
    """What a column's cells are read as."""

    KEY = "key"  # canonical text
    ID = "id"  # as KEY, or where all files store whole numbers, a BIGINT whose digits are that text
    CODE = "code"  # as ID, but text may be left as stored, for a caller that cleans each distinct spelling once
    NUMBER = "number"  # a double that is never NaN
    MONTH = "month"  # as `month_number` counts them
    YEAR_OR_MONTH = "time"  # for windows of whole years, where a bare year will do

    @property
    def may_be_bigint(self) -> bool:
        return self in (CellType.ID, CellType.CODE)


def read(column: Stored, cell_type: CellType) -> str:
    """SQL for the column's cells, each read by itself."""
    column = _simplified(column, cell_type)
    if cell_type is CellType.NUMBER:
        return number(column)
    if cell_type in (CellType.MONTH, CellType.YEAR_OR_MONTH):
        return month(column, bare_years=cell_type is CellType.YEAR_OR_MONTH)
    if cell_type is CellType.CODE and column.type == "VARCHAR":  # a caller can clean neither 1E+5 nor 7,0
        odd = f"contains({column.sql}, '+') OR contains({column.sql}, ',')"
        return f"CASE WHEN {odd} THEN {key(column)} ELSE {column.sql} END"
    return (
        numeric_key(column) if cell_type is CellType.ID and column.csv.holds_numeric_ids(column.name) else key(column)
    )


def _simplified(column: Stored, cell_type: CellType) -> Stored:
    """The same cells in a type that keys, numbers and dates can all be read from."""
    subject = f"column {column.name!r}"
    if column.type.startswith(UNREADABLE):
        raise BadData(f"{subject} holds {column.type.removeprefix(UNREADABLE)}")
    if cell_type is not CellType.ID and (column.type.startswith(("STRUCT", "MAP")) or column.type.endswith("]")):
        raise BadData(f"{subject} holds several values in a row; name one field of a struct, as {column.name}.FIELD")
    if column.type == "BLOB":  # older writers do not mark text as text
        return replace(column, sql=f"coalesce(try(decode({column.sql})), {column.raw})", type="VARCHAR")
    if column.type == DURATION:
        if not column.csv.duration_unit:
            raise BadData(f'{subject} holds lengths of time; say what to count them in, as duration_unit = "days"')
        column = replace(column, sql=f"({column.sql} / {MICROSECONDS[column.csv.duration_unit]})", type="DOUBLE")
    if column.missing and (column.type in FLOATS or column.is_decimal):
        # Compared as numbers, since -999.5 may be stored as -999.50.
        as_float = "FLOAT" if column.type == "FLOAT" else "DOUBLE"
        listed = f"list_transform({literals(column.missing)}, lambda text: try_cast(text AS {as_float}))"
        present = f"(CASE WHEN NOT list_contains({listed}, {column.sql}::{as_float}) THEN {column.sql} END)"
        return replace(column, sql=present, missing=())
    return column
