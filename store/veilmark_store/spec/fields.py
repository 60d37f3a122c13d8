"""The kinds of value that a spec is written in."""

import re
import unicodedata
from decimal import Decimal, localcontext
from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    model_validator,
)

from veilmark_store.errors import BadInput
from veilmark_store.frozen import Frozen

NAME_PATTERN = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,78}[A-Za-z0-9])?"
NAME_RULE = "use up to 80 letters, digits, '.', '_' or '-', beginning and ending with a letter or digit"
RESERVED_COLUMNS = frozenset({"region", "epsilon", "quantile", "value", "count", "margin", "status"})
# Spreadsheets and dataframes write the whole number 7 as 7.0.
POINT_ZERO = r"^(-?[0-9]+)\.0*$"


class Section(Frozen):
    """A table of a spec. It is stored with each run as JSON, so every field must survive that round trip."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def is_name(text: str) -> bool:
    """Whether `text` is safe as one part of a key in the store."""
    return re.fullmatch(NAME_PATTERN, text) is not None and ".." not in text


def decimal_text(number: Fraction) -> str:
    """A number that was typed in decimals, or a sum of such numbers, written exactly."""
    with localcontext(prec=200):
        return f"{(Decimal(number.numerator) / number.denominator).normalize():f}"


def canonical(key: object) -> str:
    """One spelling for a key: 103378, 103378.0 and " 103378" are the same, and "007" keeps its zeros."""
    if isinstance(key, bool):
        return str(key).lower()
    if not isinstance(key, str | int | float | Decimal):
        raise ValueError("must be text, a number, true or false")
    text = decimal_text(_exact(key)) if isinstance(key, Decimal) else str(key)
    if text.isascii() and text.isalnum():  # as most are; a map may have tens of thousands
        return text
    return re.sub(POINT_ZERO, r"\1", unicodedata.normalize("NFC", text.strip()))


def folded(name: str) -> str:
    """A column's name as it is compared: in any case, and with any spaces or line breaks between its words."""
    return " ".join(name.split()).casefold()


def _checked_name(text: str) -> str:
    if not is_name(text):
        raise ValueError(f"{text!r} cannot be a name: {NAME_RULE}")
    return text


def _exact(value: Any) -> Fraction:
    if isinstance(value, Fraction):
        return value
    try:
        number = Decimal(str(value))
    except ArithmeticError:
        raise ValueError(f"must be a number, not {value!r}") from None
    if not number.is_finite() or number.adjusted() >= 30 or int(number.as_tuple().exponent) < -50:
        raise ValueError("must be a finite number, with at most 30 digits before the point and 50 after it")
    return Fraction(number)


def amount(typed: str, name: str) -> Fraction:
    """An amount of ε from the command line or a query string."""
    try:
        return _exact(typed)
    except ValueError as error:
        raise BadInput(f"{name} {error}") from None


def _positive(number: Fraction) -> Fraction:
    if number <= 0:
        raise ValueError("must be above 0")
    return number


def distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    seen = set()
    for item in items:
        if item in seen:
            raise ValueError(f"{decimal_text(item) if isinstance(item, Fraction) else item} is listed twice")
        seen.add(item)
    return items


def listed(value: Any) -> Any:
    """Let one value stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, AfterValidator(_checked_name)]
ColumnName = Annotated[str, Field(min_length=1)]
Exact = Annotated[Fraction, PlainValidator(_exact), PlainSerializer(decimal_text)]
Positive = Annotated[Exact, AfterValidator(_positive)]
Key = Annotated[str, BeforeValidator(canonical)]
Keys = Annotated[tuple[Key, ...], BeforeValidator(listed), Field(min_length=1), AfterValidator(distinct)]


class Condition(Section):
    """A filter on one column: listed `values`, or a range that includes `min` and `max`."""

    values: Keys | None = None
    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Condition) else {"values": given}

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.values is None) == (self.min is None and self.max is None):
            raise ValueError("give a list of values, or a range such as { min = 1, max = 9 }")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self
