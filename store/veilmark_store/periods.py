"""Periods, and the months of data that they cover."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Self
from zoneinfo import ZoneInfo

from veilmark_store.errors import BadInput
from veilmark_store.spec import Release
from veilmark_store.spec.fields import NAME_RULE, is_name

DEFAULT_LABEL = "all"
MAX_RANGE = 1200
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_PERIOD = re.compile(r"([1-9][0-9]{3})(?:-(0[1-9]|1[0-2])|-Q([1-4]))?")


def month_number(year: int, month: int) -> int:
    """Months since January of the year 0."""
    return 12 * year + month - 1


def month_text(number: int) -> str:
    return f"{number // 12:04}-{number % 12 + 1:02}"


def month_start(number: int, zone: str = "UTC") -> datetime:
    """The moment, in UTC, at which a month begins in `zone`."""
    return datetime(number // 12, number % 12 + 1, 1, tzinfo=_zone(zone)).astimezone(UTC)


def _zone(name: str) -> tzinfo:
    return UTC if name == "UTC" else ZoneInfo(name)


@dataclass(frozen=True)
class Period:
    first_month: int
    length: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _PERIOD.fullmatch(text)
        if not match or text.startswith("9999"):
            raise BadInput(f"{text!r} is not a period; write 2026-11, 2026-Q4 or 2026")
        year, month, quarter = (int(part or 0) for part in match.groups())
        if quarter:
            return cls(month_number(year, 3 * quarter - 2), 3)
        return cls(month_number(year, month or 1), 1 if month else 12)

    @classmethod
    def last_complete(cls, length: int, now: datetime, zone: str = "UTC") -> Self:
        """The latest period of so many months that is over in `zone`."""
        now = now.astimezone(_zone(zone))
        return cls((month_number(now.year, now.month) // length - 1) * length, length)

    def __str__(self) -> str:
        year, month = divmod(self.first_month, 12)
        return {1: month_text(self.first_month), 3: f"{year}-Q{month // 3 + 1}", 12: str(year)}[self.length]

    @property
    def end(self) -> datetime:
        """The end in UTC, by which periods are ordered. To know when a dataset's period is over, use `end_in`."""
        return self.end_in("UTC")

    def end_in(self, zone: str) -> datetime:
        return month_start(self.first_month + self.length, zone)

    def following(self) -> "Period":
        return Period(self.first_month + self.length, self.length)

    def window(self, months: int | None) -> range:
        stop = self.first_month + self.length
        return range(stop - (months or self.length), stop)


def calendar_period(label: str) -> Period | None:
    """The period that a label names, or None if it is no date."""
    try:
        return Period.parse(label)
    except BadInput:
        return None


def periods_in(text: str) -> list[Period]:
    """The periods of a range such as 2025-01..2025-12, with both ends."""
    first, last = (Period.parse(end.strip()) for end in text.split("..", 1))
    if first.length != last.length:
        raise BadInput(f"both ends of {text} must be months, quarters or years")
    starts = range(first.first_month, last.first_month + 1, first.length)
    if not 0 < len(starts) <= MAX_RANGE:
        raise BadInput(f"{text} must go from the older period to the newer, and hold at most {MAX_RANGE:,}")
    return [Period(start, first.length) for start in starts]


def period_label(release: Release, given: str | None) -> str:
    """The checked period of a run, or the one that the spec implies."""
    if given is not None and re.fullmatch(rf"{_PERIOD.pattern}\.\.{_PERIOD.pattern}", given):
        raise BadInput("this takes one period; only `veilmark run` and `veilmark plan` take a range")
    if given is None and release.schedule:
        return str(Period.last_complete(MONTHS_IN[release.period], datetime.now(UTC), release.dataset.timezone))
    if release.dataset.time:
        if given is None:
            raise BadInput(f"{release.name} has a time column, so it needs a period, such as --period 2026-11")
        return str(Period.parse(given))
    if given is not None and not is_name(given):
        raise BadInput(f"{given!r} cannot be a period's label: {NAME_RULE}")
    return given or DEFAULT_LABEL


def window_of(release: Release, period: str) -> range | None:
    """The months that a run reads, or None if the dataset has no time."""
    return Period.parse(period).window(release.window) if release.dataset.time else None
