"""What every kind of statistic has, and what the rest of the system may ask of it."""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field

from veilmark_store.spec.fields import ColumnName, Condition, Name, Positive, Section

Guarantee = Literal["pure", "zcdp", "conditional", "random", "none"]
STRONGEST_FIRST: tuple[Guarantee, ...] = ("pure", "zcdp", "conditional", "random", "none")
DEFAULT_MAX_WEIGHT = 3


def weakest(*guarantees: Guarantee) -> Guarantee:
    return max(guarantees, key=STRONGEST_FIRST.index, default="pure")


class Statistic(Section, ABC):
    name: Name
    kind: str
    where: dict[ColumnName, Condition] = Field(default_factory=dict)
    share: Positive = Fraction(1)
    # A release sets this to 1 where each unit is one row.
    max_weight: Annotated[int, Field(ge=1, le=100_000, strict=True)] = DEFAULT_MAX_WEIGHT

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

    @property
    def guarantee(self) -> Guarantee:
        """The best that this statistic can give, before the dataset's own terms weaken it."""
        return "pure"

    @property
    def overall_fraction(self) -> Fraction:
        """The part of this statistic's budget that buys one more draw, over all regions together."""
        return Fraction(0)

    @property
    def rows_per_region(self) -> int:
        """About how many rows one region adds to the main table."""
        return 1
