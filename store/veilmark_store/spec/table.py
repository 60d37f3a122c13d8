"""A statistic of `kind = "mwem"`."""

import math
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from veilmark_engine.accounting import Budget
from veilmark_store.spec.categories import Categories
from veilmark_store.spec.fields import RESERVED_COLUMNS, ColumnName, Name, decimal_text, distinct
from veilmark_store.spec.statistic import Statistic
from veilmark_store.spec.table_marginals import (
    MAX_PUBLISHED_MARGINALS,
    Asked,
    Axes,
    ColumnList,
    ColumnLists,
    Marginals,
    fitted_marginals,
    published_marginals,
    total_cells,
)
from veilmark_store.spec.table_query import DENSE_CELLS, DENSE_COLUMNS, TableQuery, check_queries
from veilmark_store.spec.table_rules import MAX_RULES, Never, RowWeight, compile_rule

if TYPE_CHECKING:
    from veilmark_engine.mwem import Method, Query, Workload
    from veilmark_engine.mwem.rules import Rule
    from veilmark_store.spec.release import Release

MAX_MEASURED = 2_000
MAX_COLUMNS = 2_000
MAX_QUERIES = 1_000
# Per region, in any one published table: its rows, and its rows times the statistic's columns.
MAX_ROWS = 1_000_000
MAX_ENTRIES = 100_000_000


class TableStatistic(Statistic):
    kind: Literal["mwem"]
    columns: Annotated[dict[ColumnName, Categories], Field(min_length=1, max_length=MAX_COLUMNS)]
    marginals: Marginals = 2
    queries: Annotated[dict[Name, TableQuery], Field(max_length=MAX_QUERIES)] = Field(default_factory=dict)
    method: Literal["auto", "paper"] = "auto"
    rounds: Annotated[int, Field(strict=True)] | None = None
    replay: bool = False
    rows: bool = False
    measure: Annotated[tuple[ColumnList, ...], Field(max_length=MAX_MEASURED)] = ()
    never: Annotated[tuple[Never, ...], Field(max_length=MAX_RULES)] = ()
    row_weight: RowWeight | None = None

    @field_validator("columns")
    @classmethod
    def _free_names(cls, columns: dict[str, Categories]) -> dict[str, Categories]:
        for name in columns:
            if name.strip().lower() in RESERVED_COLUMNS:
                raise ValueError(f"the results have their own column named {name.lower()!r}; rename it in the data")
        distinct(tuple(name.strip().lower() for name in columns))
        return columns

    @model_validator(mode="after")
    def _fits(self) -> Self:
        for key, lists in (
            ("marginals", () if isinstance(self.marginals, int) else self.marginals),
            ("measure", self.measure),
        ):
            for name in (name for names in lists for name in names if name not in self.columns):
                raise ValueError(f"{key}: {name!r} is not one of the statistic's columns")
        if self.measure and self.method == "paper":
            raise ValueError('measure is a setting of method = "auto"; "paper" selects all that it measures')
        check_queries(self.queries, self.columns, self.max_rows)
        if not self.marginals and not self.queries:
            raise ValueError("the workload is empty: ask for at least one marginal or query")
        if self.wide:
            self._check_wide()
        else:
            self.workload.check(self.settings)
        return self

    def problems(self, release: "Release") -> Iterator[str]:
        if release.levels and any(name.strip().lower() == "level" for name in self.columns):
            yield "with levels, the results have their own column named 'level'; rename it in the data"

    def _check_wide(self) -> None:
        from veilmark_engine.graphical import check_required, check_workload

        if self.method != "auto" or self.rounds is not None or self.replay:
            raise ValueError(
                f"method, rounds and replay are for tables of at most {DENSE_CELLS:,} cells and {DENSE_COLUMNS} "
                f"columns; this one has about 10^{sum(map(math.log10, self.shape)):.1f} cells in {len(self.shape)}"
            )
        if len(self.published_marginals) > MAX_PUBLISHED_MARGINALS or self.rows_per_region > self.max_rows:
            raise ValueError(
                f"the workload has {self.rows_per_region:,} cells in "
                f"{len(self.published_marginals):,} marginals; "
                f"the limits are {self.max_rows:,} and {MAX_PUBLISHED_MARGINALS:,}"
            )
        check_workload(self.shape, self.wide_workload)
        check_required(self.shape, self.measured_axes, self.rules)

    @cached_property
    def labels(self) -> dict[str, tuple[str, ...]]:
        return {name: categories.labels for name, categories in self.columns.items()}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.labels.values()))

    @property
    def wide(self) -> bool:
        return len(self.shape) > DENSE_COLUMNS or math.prod(self.shape) > DENSE_CELLS

    @property
    def max_rows(self) -> int:
        return min(MAX_ROWS, MAX_ENTRIES // len(self.columns))

    @property
    def settings(self) -> "Method":
        from veilmark_engine.mwem import Method

        return Method(self.method, self.rounds, self.replay)

    @property
    def marginal_axes(self) -> Asked:
        if isinstance(self.marginals, int):
            return min(self.marginals, len(self.columns))
        return self._axes(self.marginals)

    @property
    def measured_axes(self) -> tuple[Axes, ...]:
        return self._axes(self.measure)

    def _axes(self, lists: ColumnLists) -> tuple[Axes, ...]:
        axis_of = {name: axis for axis, name in enumerate(self.columns)}
        return tuple(dict.fromkeys(tuple(sorted(axis_of[name] for name in names)) for names in lists))

    @property
    def rules(self) -> list["Rule"]:
        rules = []
        for number, rule in enumerate(self.never, 1):
            try:
                rules.append(compile_rule(rule, self.columns))
            except ValueError as error:
                raise ValueError(f"never, rule {number}: {error}") from None
        return rules

    @property
    def count_per_weight(self) -> float:
        """What a weight of 1 is published as: with `row_weight`, the greatest survey weight."""
        return float(self.row_weight.most_steps * self.row_weight.step) if self.row_weight else 1.0

    @property
    def compiled_queries(self) -> dict[str, "Query"]:
        return {name: query.compile(self.columns) for name, query in self.queries.items()}

    @property
    def workload(self) -> "Workload":
        """What a dense table is fitted to."""
        from veilmark_engine.mwem import Workload

        return Workload.of(
            self.shape, self.marginal_axes, list(self.compiled_queries.values()), self.measured_axes, self.rules
        )

    @property
    def wide_workload(self) -> Asked:
        read = [query.axes for query in self.compiled_queries.values() if query.axes]
        return fitted_marginals(self.shape, self.marginal_axes, read)

    @property
    def published_marginals(self) -> tuple[Axes, ...]:
        """The marginals that a wide table publishes."""
        return published_marginals(self.shape, self.marginal_axes, self.max_rows)

    @property
    def rows_per_region(self) -> int:
        return total_cells(self.shape, self.published_marginals) if self.wide else math.prod(self.shape)

    @property
    def mechanism(self) -> str:
        """The name in the ledger. It ends in v1 for a table whose steps are still those of the first version."""
        from veilmark_engine.mwem.strategy import SMALL_TABLE

        if self.wide:
            return "mwem_graphical/v2"
        is_small = math.prod(self.shape) <= SMALL_TABLE or len(self.shape) == 1
        is_plain = not self.measure and not any(query.coefficients for query in self.queries.values())
        is_first = (self.method == "paper" or (is_small and is_plain)) and not (self.never or self.row_weight)
        return f"mwem_{self.method}/v{1 if is_first else 2}"

    @property
    def drawable_mechanisms(self) -> tuple[str, ...]:
        """`mechanism`, and its v1 if the spec has no newer key, since a run may have been charged under that name."""
        is_old = not (self.measure or self.never or self.row_weight)
        return (self.mechanism, self.mechanism.replace("/v2", "/v1")) if is_old else (self.mechanism,)

    def describe(self) -> list[str]:
        if self.wide:
            how = "selects and measures marginals with noise, and fits a graphical model to them"
        elif self.method == "paper":
            from veilmark_engine.mwem import DEFAULT_ROUNDS

            how = f"selects and measures one query with noise in each of {self.rounds or DEFAULT_ROUNDS} rounds"
        else:
            how = "measures the whole table or some of its marginals with noise, and fits counts of at least 0 to them"
        sentences = [f"The table is made by MWEM, which {how}."]
        sentences += [
            f"The categories of {name} are taken as public: {', '.join(labels)}."
            for name, labels in self.labels.items()
        ]
        if self.never:
            sentences.append(
                "The combinations in `never` are taken as public and impossible. A row that has one counts nowhere."
            )
        if self.row_weight:
            most = decimal_text(self.row_weight.max)
            sentences.append(
                f"Each row counts by its survey weight in {self.row_weight.column}, cut to the range from 0 to {most}, "
                f"and the noise is sized for {most}. The weights are taken as given: if they were computed from other "
                "units' data, as by calibration, the guarantee does not cover what that reveals."
            )
        if self.queries or self.rows or self.wide:
            sentences.append("Answers to queries and synthetic rows come from these measurements, at no further cost.")
        if any(categories.bounds for categories in self.columns.values()):
            sentences.append(
                "A synthetic number is drawn at random within its band: only the band comes from the data."
            )
        return sentences

    def seconds_per_region(self) -> float:
        if self.wide:
            return 1 + len(self.columns) / 20
        return self.workload.seconds(self.settings) + (0.05 if self.rows else 0)

    def expected_margin(self, weight: float, budget: Budget) -> float | None:
        """The 90% margin of a cell's count in a region of this weight; None where counts would be modelled."""
        from veilmark_engine.mwem import expected_margin

        margin = None if self.wide else expected_margin(self.workload, weight, self.max_weight, budget, self.settings)
        return margin and margin * self.count_per_weight

    @property
    def synthetic_rows_per_region(self) -> int:
        return self.max_rows if self.rows or self.wide else 0

    @property
    def study_methods(self) -> tuple[str, ...]:
        own = "paper-replay" if self.replay else self.method
        return (own,) if self.wide else tuple(dict.fromkeys([own, "auto", "paper", "paper-replay"]))

    @property
    def query_names(self) -> tuple[str, ...]:
        return tuple(self.queries)

    def keys_for_study(self, method: str, held_out: Collection[str]) -> dict[str, Any]:
        keys = self.model_dump()
        keys["queries"] = {name: query for name, query in keys["queries"].items() if name not in held_out}
        keys |= {"method": method.partition("-")[0], "replay": method == "paper-replay", "rows": False}
        for categories in keys["columns"].values():  # a study counts the rows by their labels
            categories |= {"bounds": None, "whole": None}
        keys["measure"] = self.measure if keys["method"] == "auto" else ()
        return keys | {"rounds": self.rounds if keys["method"] == self.method else None}
