"""The `[regions]` table: the public groups that results are published for."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from veilmark_store.spec.fields import ColumnName, Keys, Section

MAX_REGIONS = 100_000


class Regions(Section):
    column: ColumnName | None = None
    values: Keys | None = None
    map: str | None = None
    unit_size: Annotated[tuple[Annotated[int, Field(ge=2)], ...], Field(min_length=1, max_length=100)] | None = None
    size_per: ColumnName | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if sum(form is not None for form in (self.values, self.map, self.unit_size)) != 1:
            raise ValueError("give exactly one of values, map and unit_size; regions never come from the data")
        if (self.column is None) != (self.unit_size is not None):
            raise ValueError("values and map need a column, and unit_size takes none")
        if self.size_per is not None and self.unit_size is None:
            raise ValueError("size_per belongs with unit_size")
        if any(low >= high for low, high in pairwise(self.unit_size or ())):
            raise ValueError("unit_size must increase")
        if len(self.values or ()) > MAX_REGIONS:
            raise ValueError(f"the limit is {MAX_REGIONS:,} regions")
        if "" in (self.values or ()):
            raise ValueError("a region's value cannot be empty")
        return self

    @property
    def size_bands(self) -> list[str]:
        edges = self.unit_size or ()
        closed = (f"size {low}" + (f" to {high - 1}" if high - 1 > low else "") for low, high in pairwise((1, *edges)))
        return [*closed, f"size {edges[-1]} or more"]
