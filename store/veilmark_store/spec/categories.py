"""The public categories of a column."""

from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from veilmark_store.spec.fields import Exact, Keys, Section, decimal_text


class Categories(Section):
    """A column's public categories: listed `values`, or the bands that `edges` cut the numbers into."""

    values: Keys | None = None
    edges: Annotated[tuple[Exact, ...], Field(min_length=1)] | None = None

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
        return self

    @property
    def labels(self) -> tuple[str, ...]:
        """The categories in the order of their codes."""
        if self.edges is None:
            return self.values or ()
        edges = [decimal_text(edge) for edge in self.edges]
        return (f"<{edges[0]}", *(f"[{low},{high})" for low, high in pairwise(edges)), f">={edges[-1]}")

    @property
    def labels_in_words(self) -> tuple[str, ...]:
        """The labels for a page, since few readers know what [2,3) means."""
        if self.edges is None:
            return self.labels
        edges = [decimal_text(edge) for edge in self.edges]
        inner = (f"{low} to under {high}" for low, high in pairwise(edges))
        return (f"under {edges[0]}", *inner, f"{edges[-1]} or more")
