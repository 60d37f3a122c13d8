"""A range or weighted linear query on a table, as a spec writes it."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from veilmark_store.spec.categories import Categories
from veilmark_store.spec.fields import ColumnName, Key, Keys, Section, distinct, listed

if TYPE_CHECKING:
    from veilmark_engine.mwem import Query

# A domain beyond either of these is wide: it is never held whole.
DENSE_CELLS = 100_000
DENSE_COLUMNS = 32

Columns = Mapping[str, Categories]
ColumnNames = Annotated[tuple[ColumnName, ...], BeforeValidator(listed), AfterValidator(distinct)]
Coefficient = Annotated[float, Field(ge=-1e15, le=1e15)]


class Selection(Section):
    """Some of a column's categories: listed `values`, all `but` the listed ones, or the run from `first` to `last`."""

    values: Keys | None = None
    but: Keys | None = None
    first: Key | None = None
    last: Key | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Selection) else {"values": given}

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if [self.values, self.but, self.last if self.first is None else self.first].count(None) != 2:
            raise ValueError('give a list of categories, or a run such as { first = 1, last = 5 }, or { but = ["N"] }')
        return self

    def among(self, categories: Categories) -> tuple[str, ...]:
        """The selected labels. A run with no `last` ends at the last band, and so leaves out `missing`."""
        labels = categories.labels
        for label in self.values or self.but or (self.first, self.last):
            if label is not None and label not in labels:
                shown = ", ".join(map(repr, labels[:12])) + (", ..." if len(labels) > 12 else "")
                raise ValueError(f"{label!r} is not one of the categories {shown}")
        if self.values or self.but:
            return self.values or tuple(label for label in labels if label not in (self.but or ()))
        start = 0 if self.first is None else labels.index(self.first)
        stop = len(labels) - (categories.missing is not None) if self.last is None else labels.index(self.last) + 1
        if start >= stop:
            raise ValueError(f"{self.first!r} comes after {self.last or labels[stop - 1]!r}")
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

    def check(self, columns: Columns) -> None:
        if unknown := sorted(self.columns - set(columns)):
            raise ValueError(f"{unknown[0]!r} is not one of the statistic's columns")
        if both := sorted(set(self.by) & set(self.ranges)):
            raise ValueError(f"{both[0]!r} is in both by and ranges")
        if self.mean and not self.coefficients:
            raise ValueError("a mean needs coefficients")
        for column, coefficients in self.coefficients.items():
            if len(coefficients) != (categories := len(columns[column].labels)):
                raise ValueError(f"{column} has {categories} categories but {len(coefficients)} coefficients")
        for column, selection in self.within.items():
            selection.among(columns[column])

    def compile(self, columns: Columns) -> "Query":
        import numpy as np

        from veilmark_engine.mwem import Query

        labels = {name: categories.labels for name, categories in columns.items() if name in self.columns}

        def product(factors: Mapping[str, Any]) -> Any:
            cells = np.ones(())
            for column in labels:
                cells = np.multiply.outer(cells, factors.get(column, np.ones(len(labels[column]))))
            return cells if factors else None

        def axes(names: Any) -> tuple[int, ...]:
            return tuple(axis for axis, name in enumerate(columns) if name in names)

        counted = {name: np.isin(labels[name], chosen.among(columns[name])) for name, chosen in self.within.items()}
        return Query(
            axes(labels), axes(self.by), axes(self.ranges), product(counted), product(self.coefficients), self.mean
        )


def check_queries(queries: Mapping[str, TableQuery], columns: Columns, most_answers: int) -> None:
    if queries and any(name.strip().lower() == "query" for name in columns):
        raise ValueError("the answers have their own column named 'query'; rename it in the data")
    cells = answers = 0
    for name, query in queries.items():
        try:
            query.check(columns)
        except ValueError as error:
            raise ValueError(f"queries.{name}: {error}") from None
        sizes = {column: len(columns[column].labels) for column in query.columns}
        if math.prod(sizes.values()) > DENSE_CELLS or len(sizes) > DENSE_COLUMNS:
            raise ValueError(
                f"queries.{name} reads {math.prod(sizes.values()):,} cells in {len(sizes)} columns; "
                f"the limits are {DENSE_CELLS:,} and {DENSE_COLUMNS}"
            )
        cells += math.prod(sizes.values())
        runs = math.prod(math.comb(sizes[column] + 1, 2) for column in query.ranges)
        answers += runs * math.prod(sizes[column] for column in query.by)
    if answers > most_answers or cells > 100 * DENSE_CELLS:
        raise ValueError(
            f"the queries have {answers:,} answers and read {cells:,} cells; "
            f"the limits are {most_answers:,} and {100 * DENSE_CELLS:,}"
        )
