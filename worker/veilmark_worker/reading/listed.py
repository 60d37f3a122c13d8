"""SQL that finds a row's code in a public list."""

from veilmark_store.spec.public_list import PublicList
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import literal
from veilmark_worker.reading.values import CellType


def position_in(source: Source, column: str, listed: PublicList) -> str:
    """The position of the row's code, or null. A cast to an enum is a hash look-up, however long the list."""
    codes = ", ".join(map(literal, listed.codes or ()))
    return f"enum_code(try_cast({source.column(column, CellType.KEY)} AS ENUM({codes})))::BIGINT"
