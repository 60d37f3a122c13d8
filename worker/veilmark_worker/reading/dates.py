"""SQL that reads a column as a month in the dataset's time zone, and refuses what it would have to guess."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from veilmark_worker.reading.keys import key
from veilmark_worker.reading.sql import literal, literals
from veilmark_worker.reading.stored import INSTANT, Stored

_CLEAN_DATE = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)?"
_CLEAN_INSTANT = (
    r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?(Z| ?[+-][0-9]{2}(:?[0-9]{2})?)"
)
_COMPACT = r"^([12][0-9]{3})(0[1-9]|1[0-2])([0-9]{2})"
# The time of day is one to three numbers. What follows it is the zone.
_MOMENT = (
    r"([12][0-9]{3})[-/.]([0-9]{1,2})(?:[-/.]([0-9]{1,2})"
    r"(?:[ T] *([0-9]{1,2})(?:[:.]?([0-9]{2})(?:[:.]?[0-9]{2}(?:[.,][0-9]+)?)?)? *([AaPp][Mm]\b)? *(.*))?)?"
)
_PARTS = ["year", "month", "day", "hour", "minute", "half", "zone"]
_YEARS = (2005, 2025)  # in which a zone's abbreviations are looked up
_UTC = "(?:Z|UTC|GMT|UT)"
# Java adds the zone's name in brackets, and Go its abbreviation. The offset decides.
_OFFSET = rf"^{_UTC}?([+-])([01]?[0-9])(?::?([0-5][0-9]))?(?:\[.*\]| \(?[A-Za-z]+\)?)?$"
_NAMED_MONTHS = [
    layout.replace("%b", month) for layout in ("%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %Y") for month in ("%b", "%B")
]


def month(column: Stored, *, bare_years: bool) -> str:
    """The month, as `month_number` counts them. With `bare_years`, a year alone stands for its January."""
    if column.type == INSTANT and column.csv.timezone == "UTC":  # the calendar of zones is slow, and UTC needs none
        return _month_of(f"make_timestamp(epoch_us({column.sql}))")
    if column.type.startswith(("DATE", "TIMESTAMP")):
        return _month_of(column.sql)
    text = key(column)
    if column.csv.date_format:
        return _month_by_format(column, text, column.csv.date_format)
    refusal = column.refuse(
        'which is not a date that can be read one way; set date_format, such as "%d/%m/%y", '
        "or for a zone such as EST, set timezone to the zone that it stands for"
    )
    yearly = f"12 * {text}::INTEGER" if bare_years else column.refuse("a bare year, so the period must be a year")
    separated = rf"regexp_replace({text}, '{_COMPACT}(T|([0-9]{{4}}(?:[0-9]{{2}})?(?:[^0-9].*)?$)|$)', '\1-\2-\3 \5')"
    dashed = rf"regexp_replace(rtrim({separated}), '^([12][0-9]{{3}})(0[1-9]|1[0-2])$', '\1-\2')"
    parts = f"regexp_extract({dashed}, '^{_MOMENT}$', {_PARTS})"
    parsed = f"""coalesce(list_transform([{parts}], lambda part: {_day(column.csv.timezone)})[1],
        try_strptime({text}, {literals(_NAMED_MONTHS)})::DATE)"""
    # %Y reads 16 as the year 16, hence the check of the year.
    checked = f"list_transform([{parsed}], lambda day: CASE WHEN year(day) >= 1000 THEN {_month_of('day')} END)[1]"
    clean = f"CASE WHEN {column.is_clean(_CLEAN_DATE)} THEN try_cast(left({column.raw}, 10) AS DATE) END"
    instant = f"try_cast(replace(replace({column.raw}, ' +', '+'), ' -', '-') AS TIMESTAMPTZ)"
    zoned = f"CASE WHEN {column.is_clean(_CLEAN_INSTANT)} THEN {instant} END"
    return f"""coalesce({_month_of(clean)}, {_month_of(zoned)}, CASE
        WHEN {text} IS NULL THEN NULL WHEN regexp_full_match({text}, '[12][0-9]{{3}}') THEN {yearly}
        ELSE coalesce({checked}, {refusal}) END)"""


def _day(timezone: str) -> str:
    """The day in `timezone` of the `part`s of a moment, or null."""
    date = "try_cast(part.year || '-' || part.month || '-' || coalesce(nullif(part.day, ''), '1') AS DATE)"
    hour = "try_cast(part.hour AS INTEGER)"
    hour = f"CASE upper(part.half) WHEN 'AM' THEN {hour} % 12 WHEN 'PM' THEN {hour} % 12 + 12 ELSE {hour} END"
    clock = f"({date} + to_minutes(60 * {hour} + coalesce(try_cast(part.minute AS INTEGER), 0)))"
    sign, hours, minutes = (f"regexp_extract(part.zone, '{_OFFSET}', {group})" for group in (1, 2, 3))
    offset = f"to_minutes(({sign} || '1')::INTEGER * (60 * {hours}::INTEGER + ('0' || {minutes})::INTEGER))"
    named = f"strftime({clock}, '%Y-%m-%d %H:%M ') || trim(part.zone, '[]')"
    return rf"""CASE WHEN part.zone = '' THEN {date}
        WHEN regexp_full_match(upper(part.zone), '{_UTC}(\[.*\])?') THEN timezone('UTC', {clock})::DATE
        WHEN regexp_full_match(part.zone, '{_OFFSET}') THEN timezone('UTC', {clock} - {offset})::DATE
        WHEN list_contains({literals(_abbreviations(timezone))}, part.zone) THEN {date}
        WHEN contains(part.zone, '/') THEN try_strptime({named}, '%Y-%m-%d %H:%M %Z')::DATE END"""


def _abbreviations(timezone: str) -> list[str]:
    """The zone's own names for winter and summer time. Any other abbreviation may stand for several zones."""
    if timezone == "UTC":
        return ["UTC"]
    return [datetime(year, month, 1, tzinfo=ZoneInfo(timezone)).strftime("%Z") for year in _YEARS for month in (1, 7)]


def _month_by_format(column: Stored, text: str, date_format: str) -> str:
    parsed = f"try_strptime({text}, {literal(date_format)})"
    if re.search("(?<!%)(Z|UTC|GMT)$", date_format) and "%z" not in date_format.lower():
        parsed = f"timezone('UTC', {parsed})"
    refusal = column.refuse(f"which does not fit date_format = {date_format!r}")
    return f"CASE WHEN year({parsed}) >= 1000 THEN {_month_of(parsed)} WHEN {text} IS NOT NULL THEN {refusal} END"


def _month_of(moment: str) -> str:
    return f"(12 + date_diff('month', DATE '0001-01-01', ({moment})::DATE))"
