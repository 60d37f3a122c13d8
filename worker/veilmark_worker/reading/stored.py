"""A column as files store it, and the pieces of SQL that every way of reading it shares."""

import re
from dataclasses import dataclass

from veilmark_store.spec.dataset import CsvFormat
from veilmark_store.spec.fields import POINT_ZERO, canonical
from veilmark_worker.reading.sql import literal

REFUSAL = "veilmark-refusal"
# Padding. It includes all that `canonical` strips, or a padded cell would not match the same text in a spec or a list.
SPACES = "\0\ufeff" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_UNPADDED = f"(?s)[^{SPACES}](?:.*[^{SPACES}])?"

FIT_BIGINT = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")
INTEGERS = (*FIT_BIGINT, "HUGEINT", "UBIGINT")
FLOATS = ("FLOAT", "DOUBLE")
INSTANT = "TIMESTAMP WITH TIME ZONE"
DURATION = "DURATION"  # a double of microseconds
UNREADABLE = "UNREADABLE "  # followed by what the column holds


@dataclass(frozen=True)
class Stored:
    """A column in a group of files with one layout. What is read from a cell depends on that cell alone."""

    name: str
    sql: str
    type: str
    csv: CsvFormat
    missing: tuple[str, ...] = ()
    semicolons: bool = False  # as spreadsheets save CSV where the decimal mark is a comma
    instead_of_refusal: str | None = None  # SQL for a cell that cannot be read

    @property
    def is_whole(self) -> bool:
        return self.type in FIT_BIGINT and not self.missing

    @property
    def is_decimal(self) -> bool:
        return self.type.startswith("DECIMAL")

    @property
    def raw(self) -> str:
        return f"{self.sql}::VARCHAR"

    @property
    def text(self) -> str:
        """The cell without padding, or null if it is blank or listed as missing."""
        # DuckDB's trim would build a set of these characters for every cell.
        bare = f"regexp_extract({self.raw}, {literal(_UNPADDED)})"
        return f"CASE WHEN {self.is_present(bare)} THEN {bare} END"

    def is_present(self, text: str) -> str:
        listed = list(map(canonical, ("", *self.missing)))
        if any(re.fullmatch("-?[0-9]+", each) for each in listed):  # a data frame writes -999 as -999.0
            text = rf"regexp_replace({text}, {literal(POINT_ZERO)}, '\1')"
        return f"{text} NOT IN ({', '.join(map(literal, listed))})"

    def is_clean(self, pattern: str) -> str:
        """Whether the cell is there, and fits a pattern that allows no space around it.

        Most text needs no cleaning, and one test for that costs a tenth of the cleaning.
        """
        fits = f"regexp_full_match({self.raw}, {literal(pattern)})"
        return f"{fits} AND {self.is_present(self.raw)}" if self.missing else fits

    def refuse(self, complaint: str) -> str:
        if self.instead_of_refusal is not None:
            return self.instead_of_refusal
        before, after = f": column {self.name!r} holds '", f"', {complaint}"
        return f"error('{REFUSAL} ' || file_number || {literal(before)} || left({self.raw}, 60) || {literal(after)})"
