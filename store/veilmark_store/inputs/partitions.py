"""Hive partitions: the `key=value` folders in a file's path."""

import re
from urllib.parse import unquote

from veilmark_store.periods import month_number

Partitions = dict[str, str | None]

_NULL = "__HIVE_DEFAULT_PARTITION__"
_TIME_KEYS = ("month", "year_month", "yearmonth", "ym", "period", "date", "dt", "day")
_YEAR_AND_MONTH = re.compile(r"([1-9][0-9]{3})(?:-([0-9]{1,2})(?:-.*)?|([0-9]{2})(?:[0-9]{2})?)")
_DAY = re.compile(r"[0-9]{4}-[0-9]{1,2}-([0-9]{1,2})(?:[^0-9].*)?|[0-9]{6}([0-9]{2})")
_YEAR = re.compile(r"[1-9][0-9]{3}")


def partition_values(location: str) -> Partitions:
    """Values by lower-case key. They stay text, so that zip=02134 keeps its zero."""
    pairs = (folder.split("=", 1) for folder in location.split("/")[:-1] if "=" in folder)
    return {unquote(key).lower(): None if value == _NULL else unquote(value) for key, value in pairs}


def partition_months(location: str, time_column: str) -> range | None:
    """As `months_held`, for the folders in a location."""
    return months_held(partition_values(location), time_column)


def months_held(partitions: Partitions, time_column: str) -> range | None:
    """The months that a file's partitions say it holds, or None if they do not say."""
    values = {key: value or "" for key, value in partitions.items()}
    for key in (time_column.lower(), *_TIME_KEYS):
        match = _YEAR_AND_MONTH.fullmatch(values.get(key, ""))
        if match and 1 <= (month := int(match[2] or match[3])) <= 12:
            return _months(int(match[1]), month, 1)
    for key in (time_column.lower(), "year"):
        if _YEAR.fullmatch(year := values.get(key, "")):
            if re.fullmatch(r"0?[1-9]|1[0-2]", values.get("month", "")):
                return _months(int(year), int(values["month"]), 1)
            return _months(int(year), 1, 12)
    return None


def partition_day(partitions: Partitions, time_column: str) -> int | None:
    """The day of the month on which a file's partition begins, or None if it does not say."""
    dates = (_DAY.fullmatch(partitions.get(key) or "") for key in (time_column.lower(), *_TIME_KEYS))
    days = [int(date[1] or date[2]) for date in dates if date]
    if re.fullmatch(r"[0-9]{1,2}", day := partitions.get("day") or ""):
        days.append(int(day))
    return max(days, default=None)  # month=2025-03-01/dt=2025-03-09 begins on the 9th


def _months(year: int, month: int, length: int) -> range:
    return range(month_number(year, month), month_number(year, month) + length)
