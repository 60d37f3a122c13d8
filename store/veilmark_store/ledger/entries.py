"""What a ledger records. Totals are never stored; they are derived from these."""

from fractions import Fraction
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from veilmark_store.ledger.chain import Link
from veilmark_store.spec.dataset import Dataset
from veilmark_store.spec.fields import Exact
from veilmark_store.spec.statistic import Guarantee


class Event(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Terms(Event):
    """The first entry: what is protected, and how much may be spent."""

    kind: Literal["terms"] = "terms"
    unit: str | None  # None where each row is a unit
    budget: Exact
    reserve: Exact
    delta: Exact
    budget_scope: Literal["lifetime", "month"]
    time: str | None  # with its zone and format, what a month is; recorded for month budgets only
    timezone: str | None
    date_format: str | None
    allow_random_dp: bool
    large_units: Literal["weigh", "scale"] = "weigh"

    @property
    def guarantee(self) -> Guarantee:
        """The strongest guarantee that a run on these terms can have."""
        return "scaled" if self.large_units == "scale" else "zcdp" if self.delta else "pure"

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        monthly = dataset.budget_scope == "month"
        return cls(
            unit=dataset.unit,
            budget=dataset.budget,
            reserve=dataset.reserve or Fraction(0),
            delta=dataset.delta,
            budget_scope=dataset.budget_scope,
            time=dataset.time if monthly else None,
            timezone=dataset.timezone if monthly else None,
            date_format=dataset.date_format if monthly else None,
            allow_random_dp=dataset.allow_random_dp,
            large_units=dataset.large_units,
        )


class Charge(Event):
    kind: Literal["charge"] = "charge"
    run: str  # NAME/PERIOD/REVISION
    plan: str
    epsilon: Exact  # of all tiers together
    rho: Exact | None  # what counts, where the dataset has a delta
    months: tuple[int, int] | None  # the first month of data read and the one after the last, as `month_number`s
    guarantee: Guarantee
    mechanisms: tuple[str, ...]
    scheduled: bool
    reason: str | None = None
    max_weight: int | None = None  # with large_units = "scale", the most rows for which the amount holds

    @property
    def amount(self) -> Fraction:
        return self.epsilon if self.rho is None else self.rho

    @property
    def amount_per_month(self) -> Fraction:
        """What each month that was read is charged: the amount, or 2ε or 4ρ if the run read several.

        Removing one month of several also changes the unit's other sums and weights, so it moves them twice as far.
        """
        if self.months is None or len(range(*self.months)) == 1:
            return self.amount
        return self.amount * (2 if self.rho is None else 4)

    @property
    def release(self) -> str:
        return self.run.partition("/")[0]


class BudgetChange(Event):
    kind: Literal["budget"] = "budget"
    budget: Exact
    reserve: Exact
    reason: str | None


class Study(Event):
    """The steward compared draws with the truth. That costs nothing, but may have steered later choices."""

    kind: Literal["study"] = "study"
    release: str
    period: str


class Entry(Link):
    event: Annotated[Terms | Charge | BudgetChange | Study, Field(discriminator="kind")]
