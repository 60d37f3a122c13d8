"""What every kind of statistic has, and what the rest of the system may ask of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from fractions import Fraction
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration import shares
from veilmark_engine.calibration.result import Calibration
from veilmark_store.spec.auto import AutoCap, Cap, ScaledCap
from veilmark_store.spec.categories import Categories
from veilmark_store.spec.fields import RESERVED_COLUMNS, ColumnName, Condition, Name, Positive, distinct
from veilmark_store.spec.public_list import PublicList
from veilmark_store.spec.wording import Wording

if TYPE_CHECKING:
    from veilmark_store.spec.release import Release

Guarantee = Literal["pure", "zcdp", "conditional", "scaled", "random", "none"]
STRONGEST_FIRST: tuple[Guarantee, ...] = ("pure", "zcdp", "conditional", "scaled", "random", "none")
DEFAULT_MAX_WEIGHT = 3
MAX_BREAKDOWNS = 1_000
BORROWED_PERIODS = 12
# Of the budget of a statistic that `uses_parents`, for a draw over all regions together where no level makes one.
# It is small, so that a large region loses little by it.
PARENT_SHARE = Fraction(1, 16)
OVERALL = "overall"  # the further table in which that draw is published, for later runs to read

_NOT_FOR_BY = RESERVED_COLUMNS | {"level", "low", "high", "period", "revision", "trend", "change"}


def weakest(*guarantees: Guarantee) -> Guarantee:
    return max(guarantees, key=STRONGEST_FIRST.index, default="pure")


class Statistic(Wording, ABC):
    """A kind must define the abstract parts. The others have defaults that suit a simple kind."""

    margin_unit: ClassVar[str] = "counts"
    takes_by: ClassVar[bool] = False
    takes_borrow: ClassVar[bool] = False
    # Its draw gets each unit's own rows in place of weighted counts, and must bound the unit itself.
    sees_whole_units: ClassVar[bool] = False
    # A unit is bounded by the total of its |values|, and its draw applies the cap. Otherwise it is bounded by its rows.
    caps_amounts: ClassVar[bool] = False
    share_for_auto: ClassVar[Fraction] = shares.FOR_TABLES

    name: Name
    kind: str
    where: dict[ColumnName, Condition] = Field(default_factory=dict)
    share: Positive = Fraction(1)
    # A release sets this to 1 where each unit is one row.
    max_weight: Cap = DEFAULT_MAX_WEIGHT
    by: dict[ColumnName, Categories] = Field(default_factory=dict)
    borrow: Annotated[bool, Field(strict=True)] = False

    @field_validator("borrow")
    @classmethod
    def _a_kind_that_can_borrow(cls, borrow: bool) -> bool:
        if borrow and not cls.takes_borrow:
            raise ValueError(
                "this kind cannot borrow, since a parent's totals do not say what a region's are; leave borrow out. "
                "For steadier figures, use the trend of `veilmark series`"
            )
        return borrow

    @field_validator("by")
    @classmethod
    def _a_usable_breakdown(cls, by: dict[str, Categories]) -> dict[str, Categories]:
        if by and not cls.takes_by:
            raise ValueError("this kind takes no breakdown; for a table, add the column to its columns")
        for name in _NOT_FOR_BY.intersection(distinct(tuple(name.strip().lower() for name in by))):
            raise ValueError(f"the results have their own column named {name!r}; rename it in the data")
        if (count := math.prod(len(categories.labels) for categories in by.values())) > MAX_BREAKDOWNS:
            raise ValueError(f"that makes {count:,} combinations of categories; the limit is {MAX_BREAKDOWNS:,}")
        return by

    @property
    def breakdowns(self) -> list[tuple[str, ...]]:
        """Each combination of the labels of `by`, which is drawn as if it were a region. Without `by` there is one."""
        return list(product(*(categories.labels for categories in self.by.values())))

    @property
    @abstractmethod
    def mechanism(self) -> str:
        """The name in the ledger, such as "joint_quantiles/v2". A change in privacy behaviour gets a new one."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Plain sentences for the privacy statement: the mechanism, and the bounds or categories taken as public."""

    @abstractmethod
    def seconds_per_region(self) -> float:
        """A rough cost of one draw, from the spec alone, which sets how many regions share a task."""

    @abstractmethod
    def expected_margin(self, weight: float, budget: Budget) -> float | None:
        """The 90% margin, in `margin_unit`, for a region of this total weight, or None if there would be none."""

    @property
    def listed_columns(self) -> dict[str, PublicList]:
        """The columns whose cells are looked up in a public list."""
        return {}

    def with_lists(self, change: Callable[[PublicList], PublicList]) -> Self:
        """The statistic with `change` applied to each public list that it names."""
        lists = {key: change(value) for key, value in self if isinstance(value, PublicList)}
        return self.model_copy(update=lists) if lists else self

    @property
    def drawable_mechanisms(self) -> tuple[str, ...]:
        """`mechanism`, and the earlier ones that a run which was charged before an upgrade may name."""
        return (self.mechanism,)

    def problems(self, release: "Release") -> Iterator[str]:
        """Why this statistic does not fit the rest of its spec, if it does not."""
        yield from ()

    def expected_withheld(self, weight: float, budget: Budget) -> list[float]:
        """The figures that a region of this total weight would probably not get."""
        return []

    def weight_to_publish(self, budget: Budget, margin: float | None = None) -> float | None:
        """The total weight that a region needs to be published, or to reach `margin`. None if weight does not help."""
        return None

    @property
    def chooses_cap(self) -> bool:
        return isinstance(self.max_weight, AutoCap)

    @property
    def ignores_max_weight(self) -> bool:
        """Whether another `max_weight` would change nothing, so that there is no point in trying one."""
        return False

    @property
    def scales_noise(self) -> bool:
        """Whether every row keeps its full weight, and `max_weight` only sizes the noise."""
        return isinstance(self.max_weight, ScaledCap)

    @property
    def has_intervals(self) -> bool:
        """Whether a kind that can give `low` and `high` does."""
        return self.chooses_cap or self.scales_noise

    @property
    def margin_in(self) -> str:
        """The words that follow an `expected_margin`."""
        return self.margin_unit

    def describe_cap(self, calibration: Calibration | None, *, weighed: bool) -> list[str]:
        """Sentences for the privacy statement on how a unit was bounded, given what the first round chose."""
        if not weighed or self.sees_whole_units:
            return []
        cap = self.with_calibration(calibration).max_weight
        chosen = [f"The cap of {cap} was chosen from those noisy facts."] if self.chooses_cap else []
        return [f"A unit with m rows, counted over all regions, gives each the weight min(1, {cap}/m).", *chosen]

    @property
    def earlier_periods(self) -> int:
        """How many of the release's earlier periods the plan pins, for their DP output."""
        return BORROWED_PERIODS if self.borrow else int(self.chooses_cap)

    def calibration_share(self, *, weighed: bool) -> Fraction:
        """The part of its budget that the first round spends. Rows are not `weighed` if all keep their full weight."""
        return self.share_for_auto if self.chooses_cap and weighed else Fraction(0)

    def first_round_budget(self, budget: Budget) -> Budget:
        """The budget for a weight of 1 in the first round: a whole unit's, or one row's where noise is scaled."""
        return budget.for_one_of(self.max_weight) if self.scales_noise else budget

    def with_calibration(self, calibration: Calibration | None) -> Self:
        """The statistic with the cap that the first round chose for it, if it asked for one."""
        if calibration is None or not self.chooses_cap:
            return self
        return self.model_copy(update={"max_weight": AutoCap(calibration.cap)})

    @property
    def entity(self) -> str | None:
        """The column whose rows are merged into one before they are weighed."""
        return None

    @property
    def guarantee(self) -> Guarantee:
        """The best that this statistic can give, before the dataset's own terms weaken it."""
        return "pure"

    @property
    def overall_fraction(self) -> Fraction:
        """The part of this statistic's budget that buys one more draw, over all regions together."""
        return Fraction(0)

    @property
    def uses_parents(self) -> bool:
        """Whether a region's draw needs the noisy result of the level above, which must then be drawn first."""
        return False

    @property
    def rows_per_region(self) -> int:
        """About how many rows one region adds to the main table, for each breakdown."""
        return 1

    @property
    def synthetic_rows_per_region(self) -> int:
        """The most synthetic rows that one region can publish."""
        return 0

    @property
    def study_methods(self) -> tuple[str, ...]:
        """The methods that a study can compare. The spec's own comes first."""
        return ("noise",)

    @property
    def query_names(self) -> tuple[str, ...]:
        """The queries that a study can hold out."""
        return ()

    def keys_for_study(self, method: str, held_out: Collection[str]) -> dict[str, Any]:
        """This statistic's keys, changed to use one of `study_methods` and to leave out some queries.

        A study draws each region by itself, so it has nothing to borrow from.
        """
        return self.model_dump(exclude={"borrow"})
