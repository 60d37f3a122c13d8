"""The statistics of a panel with one row for each job and year: `employer_effects`, `histories`, `employer_moves`."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from veilmark_engine.accounting import Budget
from veilmark_store.spec.fields import ColumnName, distinct
from veilmark_store.spec.public_list import PublicList
from veilmark_store.spec.statistic import DEFAULT_MAX_WEIGHT, Statistic

if TYPE_CHECKING:
    from veilmark_store.spec.release import Release

MAX_YEARS = 60
DEFAULT_EMPLOYER_WEIGHT = 30

Years = Annotated[
    tuple[Annotated[int, Field(ge=0, le=9999, strict=True)], ...],
    Field(min_length=2, max_length=MAX_YEARS),
    AfterValidator(lambda years: tuple(sorted(distinct(years)))),
]


class PanelStatistic(Statistic):
    sees_whole_units: ClassVar[bool] = True
    has_max_weight: ClassVar[bool] = False

    year: ColumnName
    log_wage: ColumnName
    years: Years | None = None

    @property
    def study_methods(self) -> tuple[str, ...]:
        return ()

    def problems(self, release: "Release") -> Iterator[str]:
        if release.dataset.unit is None:
            yield "a panel has several rows for each unit, so it needs dataset.unit"
        if release.levels or (release.regions and len(release.regions.values or ()) != 1):
            yield "a history can cross regions, so this kind takes none; use where for a part of the panel"
        if not self.has_max_weight and self.max_weight != DEFAULT_MAX_WEIGHT:
            yield "this kind chooses its own bounds, so it takes no max_weight"

    def seconds_per_region(self) -> float:
        return 3.0

    def expected_margin(self, weight: float, budget: Budget) -> float | None:
        return None

    def _about_years(self) -> str:
        if self.years:
            return f"The years are taken as public: {', '.join(map(str, self.years))}."
        return (
            "The years are those whose noisy number of units stands out. Rows of any other year count nowhere, "
            "and the years on either side of it are taken to follow one another."
        )


class EmployerEffectsStatistic(PanelStatistic):
    kind: Literal["employer_effects"]
    employer: ColumnName
    employers: PublicList

    @property
    def mechanism(self) -> str:
        return "employer_effects/v1"

    @property
    def rows_per_region(self) -> int:
        return self.employers.size

    @property
    def listed_columns(self) -> dict[str, PublicList]:
        return {self.employer: self.employers}

    def describe(self) -> list[str]:
        return [
            "Each employer's effect on wages comes from its noisy mean wage, a noisy figure for how much of a gap in "
            "mean wages a mover gains, and one noisy step of the wage decomposition.",
            "Every step is a sum in which each worker's part is bounded.",
            f"The list of {self.employers.size:,} employers is taken as public.",
            self._about_years(),
            "A small employer's effect is mostly a guess, pulled towards the average, and has no margin.",
        ]


class HistoriesStatistic(PanelStatistic):
    kind: Literal["histories"]
    employer: ColumnName
    employer_class: ColumnName
    classes: Annotated[int, Field(ge=2, le=20, strict=True)] = 10

    @property
    def mechanism(self) -> str:
        return "histories/v1"

    @property
    def rows_per_region(self) -> int:
        return self.classes**2

    def describe(self) -> list[str]:
        return [
            "The histories are simulated from noisy sums, in each of which a worker's part is bounded. "
            "No synthetic worker stands for a real one.",
            "They keep: employment by year; how long jobs and gaps last; job-years by class; moves by class of origin "
            "and destination, and the mean wage change in each; the wage growth of those who stay; the variances of "
            "worker effects, class effects and residuals; and how a worker's effect goes with their mean class "
            "effect, their years and their rate of new jobs.",
            "They support no other relation. A job belongs to no employer, so nothing can be learnt of colleagues, "
            "and residuals are normal, with no returns to tenure.",
            self._about_years(),
        ]


class EmployerMovesStatistic(PanelStatistic):
    has_max_weight: ClassVar[bool] = True

    kind: Literal["employer_moves"]
    worker: ColumnName
    max_weight: Annotated[int, Field(ge=1, le=100_000, strict=True)] = DEFAULT_EMPLOYER_WEIGHT

    @property
    def mechanism(self) -> str:
        return "employer_moves/v1"

    @property
    def rows_per_region(self) -> int:
        return 100

    def describe(self) -> list[str]:
        return [
            "Employers are put in ten classes by their own mean log wage, which is never published, at noisy cut "
            "points that give each class about a tenth of employment.",
            f"A job-to-job move weighs min(1, {self.max_weight}/s, {self.max_weight}/h), where its origin has s "
            "separations and its destination h hires, or less if the worker leaves or joins several employers at once.",
            "The counts therefore fall well short of the plain ones: read the shares.",
            self._about_years(),
        ]

    def expected_margin(self, weight: float, budget: Budget) -> float:
        from veilmark_engine.panels.employer_moves import table_deviation

        deviation = table_deviation(self.max_weight, budget, years_known=self.years is not None)
        return deviation * (1.6449 if budget.zcdp else math.log(10) / math.sqrt(2))
