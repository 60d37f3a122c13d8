"""SQL that reads a stored column as a key, a number or a month, and refuses what it would have to guess."""

from dataclasses import dataclass, replace
from enum import Enum

from veilmark_store.spec.dataset import CsvFormat
from veilmark_store.spec.fields import POINT_ZERO
from veilmark_worker.reading.sql import literal, literals

REFUSAL = "veilmark-refusal"

_SPACES = "\0 \t\n\r\u00a0\u202f"
_FIT_BIGINT = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")
_WHOLE = (*_FIT_BIGINT, "HUGEINT", "UBIGINT")
# Most text needs no cleaning, and one test for that costs a tenth of the cleaning.
_CLEAN_KEY = f"[^{_SPACES}0-9-](.*[^{_SPACES}])?|[0-9-]([^+.,]*[^{_SPACES}+.,])?"
_CLEAN_DATE = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)?"
_SCIENTIFIC = r"[0-9]([.,][0-9]+[eE]\+?|[eE]\+)[0-9]+"  # 1E5 alone may be a hexadecimal id
_EXACT_BELOW = {"FLOAT": 2**24, "DOUBLE": 2**53}
_ISO_DATE = r"[12][0-9]{3}[-/.][0-9]{1,2}([-/.][0-9]{1,2}([ T].*)?)?"
_COMPACT_DATE = r"[12][0-9]{3}(0[1-9]|1[0-2])([0-9]{2}(T?[0-9]{4,6}Z?)?)?"
_ZONED_TIME = r".*:[0-9]{2}(\.[0-9]+)? ?(Z|UTC|[+-][0-9]{2}(:?[0-9]{2})?)"
_NAMED_MONTHS = [
    layout.replace("%b", month) for layout in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %Y") for month in ("%b", "%B")
]


class Kind(Enum):
    KEY = "key"  # canonical text
    ID = "id"  # as KEY, or where all files store whole numbers, a BIGINT whose digits are that text
    CODE = "code"  # as ID, but text may be left as stored, for a caller that cleans each distinct spelling once
    NUMBER = "number"  # a double that is never NaN
    MONTH = "month"  # as `month_number` counts them
    YEAR_OR_MONTH = "time"  # for windows of whole years, where a bare year will do


@dataclass(frozen=True)
class Stored:
    """A column as one group of files stores it."""

    name: str
    sql: str
    type: str
    csv: CsvFormat
    semicolons: bool  # as spreadsheets save CSV where the decimal mark is a comma

    @property
    def is_whole(self) -> bool:
        return self.type in _FIT_BIGINT and not self.csv.missing

    def read(self, kind: Kind) -> str:
        if self.type == "BLOB":  # older writers do not mark text as text
            text = f"coalesce(try(decode({self.sql})), {self.sql}::VARCHAR)"
            return replace(self, sql=text, type="VARCHAR").read(kind)
        if self.csv.missing and (self.type in _EXACT_BELOW or self.type.startswith("DECIMAL")):
            # Compared as numbers, since -999 is stored as -999.0.
            as_float = "FLOAT" if self.type == "FLOAT" else "DOUBLE"
            listed = f"list_transform({literals(self.csv.missing)}, lambda text: try_cast(text AS {as_float}))"
            present = f"(CASE WHEN NOT list_contains({listed}, {self.sql}::{as_float}) THEN {self.sql} END)"
            return replace(self, sql=present, csv=self.csv.model_copy(update={"missing": ()})).read(kind)
        if kind is Kind.CODE and self.type == "VARCHAR":  # a caller can clean neither 1E+5 nor 7,0
            odd = f"contains({self.sql}, '+') OR contains({self.sql}, ',')"
            return f"CASE WHEN {odd} THEN {self._key()} ELSE {self.sql} END"
        if kind in (Kind.KEY, Kind.ID, Kind.CODE):
            return self._key()
        return self._number() if kind is Kind.NUMBER else self._month(bare_years=kind is Kind.YEAR_OR_MONTH)

    @property
    def _text(self) -> str:
        bare = f"trim({self.sql}::VARCHAR, {literal(_SPACES)})"
        return f"CASE WHEN {self._not_missing(bare)} THEN {bare} END"

    def _not_missing(self, text: str) -> str:
        return f"{text} NOT IN ({', '.join(literal(missing.strip()) for missing in ('', *self.csv.missing))})"

    def _is_clean(self, pattern: str) -> str:
        """Whether the cell is there, and fits a pattern that allows no space around it."""
        fits = f"regexp_full_match({self.sql}::VARCHAR, {literal(pattern)})"
        return f"{fits} AND {self._not_missing(f'{self.sql}::VARCHAR')}" if self.csv.missing else fits

    def _refuse(self, complaint: str) -> str:
        before, after = f": column {self.name!r} holds '", f"', {complaint}"
        value = f"left({self.sql}::VARCHAR, 60)"
        return f"error('{REFUSAL} ' || file_number || {literal(before)} || {value} || {literal(after)})"

    def _key(self) -> str:
        if self.type in _WHOLE and not self.csv.missing:
            return f"{self.sql}::VARCHAR"
        if self.type in _EXACT_BELOW:
            rounded = self._refuse("which is too large for a float to hold exactly; store it as text or as an integer")
            return f"""CASE WHEN NOT isfinite({self.sql}) THEN NULL
                WHEN abs({self.sql}) > {_EXACT_BELOW[self.type]} THEN {rounded}
                WHEN {self.sql} = trunc({self.sql}) THEN {self.sql}::BIGINT::VARCHAR ELSE {self.sql}::VARCHAR END"""
        if self.type.startswith("DECIMAL"):
            return rf"regexp_replace({self.sql}::VARCHAR, '\.0*$|(\.[0-9]*[1-9])0+$', '\1')"
        text = self._text
        rounded = self._refuse("a code that was turned into scientific notation; export the column as text")
        comma_zero = "^(-?[0-9]+),0*$" if self.csv.decimal == "," else "^(-?[0-9]+),00?$"  # 1,000 may be a thousand
        return rf"""CASE WHEN {self._is_clean(_CLEAN_KEY)} THEN {self.sql}::VARCHAR
            WHEN regexp_full_match({text}, '{_SCIENTIFIC}') THEN {rounded}
            WHEN contains({self.sql}::VARCHAR, '.') THEN regexp_replace({text}, {literal(POINT_ZERO)}, '\1')
            WHEN contains({self.sql}::VARCHAR, ',') THEN regexp_replace({text}, '{comma_zero}', '\1')
            ELSE {text} END"""

    def _number(self) -> str:
        numeric = self.type in (*_WHOLE, *_EXACT_BELOW, "BOOLEAN") or self.type.startswith("DECIMAL")
        if numeric and not self.csv.missing:
            return f"nullif({self.sql}::DOUBLE, 'NaN'::DOUBLE)"
        text = self._text
        if numeric:
            there = self._not_missing(f"{self.sql}::VARCHAR")
            return f"CASE WHEN {there} THEN nullif({self.sql}::DOUBLE, 'NaN'::DOUBLE) END"
        point, group = (",", ".") if self.csv.decimal == "," else (".", ",")
        signed = rf"regexp_replace(replace({text}, '−', '-'), '^\((.*)\)$', '-\1')"
        bare = rf"regexp_replace({signed}, '^(-?)\s*\p{{Sc}}\s*|[\s\pZ]*\p{{Sc}}$', '\1')"
        thousands = rf"[{group}'’\pZ]"
        grouped = rf"[+-]?[1-9][0-9]{{0,2}}({thousands}[0-9]{{3}})+([{point}][0-9]*)?"
        ungrouped = f"regexp_replace({bare}, {literal(thousands)}, '', 'g')"
        advice = 'decimal = ","' if point == "." else 'decimal = "."'
        refusal = self._refuse(f"which is not a number; list it under missing, or set {advice} if that is its mark")
        ambiguous = ""
        if self.semicolons and self.csv.decimal is None:
            unclear = self._refuse('which is ambiguous; set decimal = "." or decimal = ","')
            ambiguous = f"WHEN regexp_full_match({bare}, '[+-]?[1-9][0-9]{{0,2}}[.,][0-9]{{3}}') THEN {unclear}"
        direct = f"try_cast({self.sql}::VARCHAR AS DOUBLE)"
        return f"""CASE {self._clean_number(point, bool(ambiguous))} ELSE nullif(CASE
            WHEN {text} IS NULL THEN NULL {ambiguous}
            WHEN {direct} IS NOT NULL AND NOT contains({text}, '{group}') THEN {direct}
            WHEN regexp_full_match({bare}, {literal(grouped)}) THEN replace({ungrouped}, ',', '.')::DOUBLE
            WHEN contains({text}, '{group}') THEN {refusal}
            ELSE coalesce(try_cast(replace({bare}, ',', '.') AS DOUBLE), {refusal}) END, 'NaN'::DOUBLE) END"""

    def _clean_number(self, point: str, ambiguous: bool) -> str:
        decimals = "[0-9]{1,2}" if ambiguous else "[0-9]+"
        text = f"{self.sql}::VARCHAR" if point == "." else f"replace({self.sql}::VARCHAR, ',', '.')"
        return f"WHEN {self._is_clean(f'-?[0-9]{{1,30}}([{point}]{decimals})?')} THEN {text}::DOUBLE"

    def _month(self, bare_years: bool) -> str:
        if self.type == "TIMESTAMP WITH TIME ZONE":  # the calendar of zones is slow, and UTC needs none
            return _month_of(f"make_timestamp(epoch_us({self.sql}))" if self.csv.timezone == "UTC" else self.sql)
        if self.type.startswith(("DATE", "TIMESTAMP")):
            return _month_of(self.sql)
        text = self._key()
        if self.csv.date_format:
            parsed = f"try_strptime({text}, {literal(self.csv.date_format)})"
            refusal = self._refuse(f"which does not fit date_format = {self.csv.date_format!r}")
            return (
                f"CASE WHEN year({parsed}) >= 1000 THEN {_month_of(parsed)} WHEN {text} IS NOT NULL THEN {refusal} END"
            )
        refusal = self._refuse('which is not a date that can be read one way; set date_format, such as "%d/%m/%y"')
        yearly = f"12 * {text}::INTEGER" if bare_years else self._refuse("a bare year, so the period must be a year")
        # %Y reads 16 as the year 16, hence the check of the year.
        parsed = f"""CASE WHEN regexp_full_match({text}, '{_ZONED_TIME}') THEN try_cast({text} AS TIMESTAMPTZ)::DATE
            WHEN regexp_full_match({text}, '{_ISO_DATE}')
                THEN try_strptime(regexp_extract(translate({text}, '/.', '--'), '^[0-9-]+'), ['%Y-%m-%d', '%Y-%m'])
            WHEN regexp_full_match({text}, '{_COMPACT_DATE}') THEN try_strptime(left({text}, 6), '%Y%m')
            ELSE try_strptime({text}, {literals(_NAMED_MONTHS)}) END"""
        day = f"try_cast(left({self.sql}::VARCHAR, 10) AS DATE)"
        return f"""coalesce(CASE WHEN {self._is_clean(_CLEAN_DATE)} THEN {_month_of(day)} END, CASE
            WHEN {text} IS NULL THEN NULL WHEN regexp_full_match({text}, '[12][0-9]{{3}}') THEN {yearly}
            WHEN year({parsed}) >= 1000 THEN {_month_of(parsed)} ELSE {refusal} END)"""


def _month_of(moment: str) -> str:
    return f"(12 + date_diff('month', DATE '0001-01-01', {moment}::DATE))"
