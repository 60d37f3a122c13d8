"""The `[regions]` table: the public groups that results are published for."""

from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from veilmark_store.spec.fields import ColumnName, Keys, Positive, Section, distinct, listed

MAX_REGIONS = 100_000
MAX_LEVELS = 6
ALL, FINEST = "all", "region"  # the level of all regions together, and that of the regions themselves

# A coarser level has more rows in each of its regions, so by default it gets a third of the next finer level's ε.
_SHARE_RATIO = 3


class Regions(Section):
    column: ColumnName | None = None
    values: Keys | None = None
    map: str | None = None
    unit_size: Annotated[tuple[Annotated[int, Field(ge=2)], ...], Field(min_length=1, max_length=100)] | None = None
    size_per: ColumnName | None = None
    levels: Annotated[tuple[ColumnName, ...], BeforeValidator(listed), Field(max_length=MAX_LEVELS)] = ()
    level_shares: tuple[Positive, ...] | None = None

    @field_validator("levels")
    @classmethod
    def _named_as_in_a_map(cls, levels: tuple[str, ...]) -> tuple[str, ...]:
        names = distinct(tuple(name.strip().lower() for name in levels))
        if ALL in names[1:]:
            raise ValueError(f'list the levels from coarse to fine, so "{ALL}" comes first')
        if taken := {FINEST, "code", "lat", "lon"}.intersection(names):
            raise ValueError(f'list only the coarser levels, such as ["all", "state"], and leave out "{min(taken)}"')
        return names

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
        if self.map_levels and self.map is None:
            raise ValueError(f'the level {self.map_levels[0]!r} needs a map with such a column; only "all" needs none')
        if self.level_shares is not None and len(self.level_shares) != len(self.levels) + 1:
            raise ValueError(f"level_shares needs one number for each of {', '.join([*self.levels, FINEST])}")
        return self

    @property
    def map_levels(self) -> tuple[str, ...]:
        """The levels that are columns of the map."""
        return tuple(level for level in self.levels if level != ALL)

    @property
    def shares(self) -> dict[str, Fraction]:
        """Each published level's part of ε, coarse to fine, in proportion to the others."""
        names = [*self.levels, FINEST]
        by_rule = [Fraction(_SHARE_RATIO**depth) for depth in range(len(names))]
        return dict(zip(names, self.level_shares or by_rule, strict=True))

    @property
    def size_bands(self) -> list[str]:
        edges = self.unit_size or ()
        closed = (f"size {low}" + (f" to {high - 1}" if high - 1 > low else "") for low, high in pairwise((1, *edges)))
        return [*closed, f"size {edges[-1]} or more"]
