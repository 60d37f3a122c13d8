"""The `[dataset]` table: where the rows are, how to read them, and whom they protect."""

import codecs
import json
from fractions import Fraction
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator, model_validator

from veilmark_store.spec.fields import ColumnName, Exact, Name, Positive, Section, folded, listed

MICROSECONDS = {"days": 864e8, "hours": 36e8, "minutes": 6e7, "seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0}
MICROSECONDS["nanoseconds"] = 1e-3

Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]


class CsvFormat(Section):
    """How files' bytes become cells. The keys from `missing` on apply to Parquet too."""

    delimiter: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    quote: Annotated[str, Field(max_length=1)] = '"'
    escape: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    multiline: bool = False
    encoding: str = "utf-8"
    skip_rows: Annotated[int, Field(ge=0, le=10_000)] = 0
    header: tuple[ColumnName, ...] | None = None
    row_names: bool = False
    decimal: Literal[".", ","] | None = None
    missing: Texts = ()
    missing_in: dict[ColumnName, Texts] = Field(default_factory=dict)
    date_format: str | None = None
    timezone: str = "UTC"
    duration_unit: str | None = None

    def missing_for(self, column: str) -> tuple[str, ...]:
        """The texts that stand for no value in one column."""
        own = (texts for name, texts in self.missing_in.items() if folded(name) == folded(column))
        return sum(own, self.missing)

    def where_to_list_missing(self, column: str) -> str:
        """For a message about text that may stand for no value."""
        return "missing"

    def holds_numeric_ids(self, column: str) -> bool:
        """Whether 007 and 7 are one id in this column."""
        return False

    @field_validator("duration_unit")
    @classmethod
    def _known_duration(cls, unit: str | None) -> str | None:
        if unit is not None and unit not in MICROSECONDS:
            raise ValueError(f"must be one of {', '.join(MICROSECONDS)}")
        return unit

    @model_validator(mode="after")
    def _distinct_marks(self) -> Self:
        if {self.quote, self.escape} & {self.delimiter or ",", "\n", "\r", " "}:
            raise ValueError("quote and escape cannot be the delimiter, a space or a line break")
        return self

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            "".encode(codecs.lookup(encoding).name)
        except LookupError:
            raise ValueError(f"{encoding!r} is not a text encoding; try cp1252, latin-1 or utf-16") from None
        return encoding

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        try:
            return zone if zone == "UTC" else ZoneInfo(zone).key
        except (LookupError, OSError):
            raise ValueError(f"{zone!r} is not a time zone such as America/Chicago") from None


class Dataset(CsvFormat):
    name: Name
    path: Annotated[str, Field(min_length=1)]
    unit: ColumnName | None = None
    unit_ids: Literal["numbers", "text"] | None = None  # whether 007 is 7; unstated, data that holds both is refused
    one_row_per_unit: bool = False
    large_units: Literal["weigh", "scale"] = "weigh"
    time: ColumnName | None = None
    budget: Positive
    budget_scope: Literal["lifetime", "month"] = "lifetime"
    reserve: Exact | None = None
    delta: Exact = Fraction(0)
    allow_random_dp: bool = False
    conditional_on: tuple[str, ...] = ()
    not_protected: tuple[str, ...] = ()
    max_dropped: Annotated[float, Field(ge=0, le=1)] | None = None
    store: str | None = None
    ready: str | None = None

    @property
    def scales(self) -> bool:
        """Whether every row keeps its full weight, and a unit's loss grows with its size."""
        return self.large_units == "scale"

    def where_to_list_missing(self, column: str) -> str:
        # For that column alone, since the same text may be a category of another.
        return f"missing_in = {{ {json.dumps(column, ensure_ascii=False)} = [...] }}"

    def holds_numeric_ids(self, column: str) -> bool:
        return self.unit_ids == "numbers" and column == self.unit

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.unit is not None) == self.one_row_per_unit:
            raise ValueError('say who is protected with exactly one of unit = "COLUMN" and one_row_per_unit = true')
        if self.scales and self.unit is None:
            raise ValueError('large_units = "scale" needs unit: with one_row_per_unit no unit is large')
        if self.unit_ids and self.unit is None:
            raise ValueError("unit_ids needs unit")
        if self.budget_scope == "month" and self.time is None:
            raise ValueError('budget_scope = "month" needs a time column')
        if not 0 <= self.delta <= Fraction(1, 100):
            raise ValueError("delta must lie between 0 and 0.01, and should be far below 1 / the number of units")
        if self.reserve is not None and not 0 <= self.reserve <= self.budget:
            raise ValueError("reserve must lie between 0 and the budget")
        return self
