"""A statistic of `kind = "mwem"`."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from veilmark_store.spec.fields import ColumnName, Exact, Keys, Section, decimal_text
from veilmark_store.spec.statistic import Statistic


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


class TableStatistic(Statistic):
    kind: Literal["mwem"]
    columns: Annotated[dict[ColumnName, Categories], Field(min_length=1)]
