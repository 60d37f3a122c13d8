"""The public categories of a column."""

from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from veilmark_store.spec.fields import Exact, Key, Keys, Section, decimal_text


class Categories(Section):
    """A column's public categories: listed `values`, or the bands that `edges` cut the numbers into.

    Bands may have one more category, `missing`, for the rows that hold that text or nothing. With `bounds`, synthetic
    rows hold numbers in place of the bands' labels.
    """

    values: Keys | None = None
    edges: Annotated[tuple[Exact, ...], Field(min_length=1)] | None = None
    missing: Annotated[Key, Field(min_length=1)] | None = None
    bounds: tuple[Exact, Exact] | None = None
    whole: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Categories) else {"values": given}

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.values is None) == (self.edges is None):
            raise ValueError("give a list of values, or { edges = [...] }")
        if any(low >= high for low, high in pairwise(self.edges or ())):
            raise ValueError("edges must increase")
        if self.edges is None and (self.missing is not None or self.bounds):
            raise ValueError(
                "missing and bounds go with edges; in a list of values, name the missing one like any other"
            )
        if self.missing is not None and self.missing in self.labels[:-1]:
            raise ValueError(f"missing = {self.missing!r} is the label of a band")
        if self.whole is not None and not self.bounds:
            raise ValueError("whole goes with bounds")
        if self.bounds and list(self.band_ends) != sorted(self.band_ends):
            raise ValueError("bounds must be [least, greatest], with all the edges between them")
        if self.bounds and max(map(abs, self.bounds)) > 10**15:
            raise ValueError("bounds must be within ±1e15")
        if self.whole and any(end.denominator > 1 for end in self.band_ends):
            raise ValueError("with whole = true, the edges and bounds must be whole numbers")
        return self

    @property
    def band_ends(self) -> tuple[Fraction, ...]:
        assert self.edges is not None
        assert self.bounds is not None
        return (self.bounds[0], *self.edges, self.bounds[1])

    @property
    def holds_whole_numbers(self) -> bool:
        return all(end.denominator == 1 for end in self.band_ends) if self.whole is None else self.whole

    @property
    def _missing_label(self) -> tuple[str, ...]:
        return () if self.missing is None else (self.missing,)

    @property
    def labels(self) -> tuple[str, ...]:
        """The categories in the order of their codes."""
        if self.edges is None:
            return self.values or ()
        edges = [decimal_text(edge) for edge in self.edges]
        return (
            f"<{edges[0]}",
            *(f"[{low},{high})" for low, high in pairwise(edges)),
            f">={edges[-1]}",
            *self._missing_label,
        )

    @property
    def labels_in_words(self) -> tuple[str, ...]:
        """The labels for a page, since few readers know what [2,3) means."""
        if self.edges is None:
            return self.labels
        edges = [decimal_text(edge) for edge in self.edges]
        inner = (f"{low} to under {high}" for low, high in pairwise(edges))
        return (f"under {edges[0]}", *inner, f"{edges[-1]} or more", *self._missing_label)
