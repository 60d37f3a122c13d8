"""A range or weighted linear query on a table, as a spec writes it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from veilmark_store.spec.fields import ColumnName, Key, Keys, Section, distinct, listed

if TYPE_CHECKING:
    from veilmark_engine.mwem import Query

Labels = Mapping[str, tuple[str, ...]]
ColumnNames = Annotated[tuple[ColumnName, ...], BeforeValidator(listed), AfterValidator(distinct)]
Coefficient = Annotated[float, Field(ge=-1e15, le=1e15)]


class Selection(Section):
    """Some of a column's categories: listed `values`, or the run from `first` to `last`."""

    values: Keys | None = None
    first: Key | None = None
    last: Key | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Selection) else {"values": given}

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.values is None) == (self.first is None and self.last is None):
            raise ValueError("give a list of categories, or a run such as { first = 1, last = 5 }")
        return self

    def among(self, labels: tuple[str, ...]) -> tuple[str, ...]:
        for label in self.values or (self.first, self.last):
            if label is not None and label not in labels:
                shown = ", ".join(map(repr, labels[:12])) + (", ..." if len(labels) > 12 else "")
                raise ValueError(f"{label!r} is not one of the categories {shown}")
        if self.values is not None:
            return self.values
        start = 0 if self.first is None else labels.index(self.first)
        stop = len(labels) if self.last is None else labels.index(self.last) + 1
        if start >= stop:
            raise ValueError(f"{self.first!r} comes after {self.last!r}")
        return labels[start:stop]


class TableQuery(Section):
    """A count, or a sum or mean of coefficients, for each category of `by` and each run of categories of `ranges`."""

    by: ColumnNames = ()
    ranges: ColumnNames = ()
    within: dict[ColumnName, Selection] = Field(default_factory=dict)
    coefficients: Annotated[dict[ColumnName, tuple[Coefficient, ...]], Field(max_length=8)] = Field(
        default_factory=dict
    )
    mean: bool = False

    @property
    def columns(self) -> set[str]:
        return {*self.by, *self.ranges, *self.within, *self.coefficients}

    def check(self, labels: Labels) -> None:
        if unknown := sorted(self.columns - set(labels)):
            raise ValueError(f"{unknown[0]!r} is not one of the statistic's columns")
        if both := sorted(set(self.by) & set(self.ranges)):
            raise ValueError(f"{both[0]!r} is in both by and ranges")
        if self.mean and not self.coefficients:
            raise ValueError("a mean needs coefficients")
        for column, coefficients in self.coefficients.items():
            if len(coefficients) != len(labels[column]):
                raise ValueError(f"{column} has {len(labels[column])} categories but {len(coefficients)} coefficients")
        for column, selection in self.within.items():
            selection.among(labels[column])

    def compile(self, labels: Labels) -> "Query":
        import numpy as np

        from veilmark_engine.mwem import Query

        read = [column for column in labels if column in self.columns]

        def product(factors: Mapping[str, Any]) -> Any:
            cells = np.ones(())
            for column in read:
                cells = np.multiply.outer(cells, factors.get(column, np.ones(len(labels[column]))))
            return cells if factors else None

        def axes(columns: Any) -> tuple[int, ...]:
            return tuple(axis for axis, column in enumerate(labels) if column in columns)

        counted = {name: np.isin(labels[name], chosen.among(labels[name])) for name, chosen in self.within.items()}
        return Query(
            axes(read), axes(self.by), axes(self.ranges), product(counted), product(self.coefficients), self.mean
        )
