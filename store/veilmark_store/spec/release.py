"""A whole spec: what to publish from one dataset."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.shares import CALIBRATION
from veilmark_store.spec.auto import ScaledCap
from veilmark_store.spec.count import CountStatistic
from veilmark_store.spec.dataset import Dataset
from veilmark_store.spec.fields import ColumnName, Condition, Name, Positive, Section, decimal_text, distinct, listed
from veilmark_store.spec.flows import FlowsStatistic
from veilmark_store.spec.panels import EmployerEffectsStatistic, EmployerMovesStatistic, HistoriesStatistic
from veilmark_store.spec.public_list import PublicList
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_store.spec.regions import ALL, FINEST, Regions
from veilmark_store.spec.statistic import PARENT_SHARE, Guarantee, Statistic, weakest
from veilmark_store.spec.table import TableStatistic
from veilmark_store.spec.totals import MeanStatistic, RatioStatistic, SumStatistic
from veilmark_store.spec.wording import Description, Label

MAX_TIERS = 16
MAX_STATISTICS = 64
MAX_WINDOW = 1200
MIN_PART = Fraction(1, 10**8)  # of ε, for one draw
MIN_EPSILON, MAX_EPSILON = Fraction(1, 10**6), 10**12

# Every kind is listed here. The type check then demands its part in the worker and in the audit.
AnyStatistic = (
    QuantileStatistic
    | TableStatistic
    | CountStatistic
    | SumStatistic
    | MeanStatistic
    | RatioStatistic
    | FlowsStatistic
    | EmployerEffectsStatistic
    | HistoriesStatistic
    | EmployerMovesStatistic
)
Tiers = Annotated[
    tuple[Positive, ...], BeforeValidator(listed), Field(min_length=1, max_length=MAX_TIERS), AfterValidator(distinct)
]


class Release(Section):
    model_config = ConfigDict(serialize_by_alias=True)

    name: Name
    title: Label | None = None
    description: Description | None = None
    epsilon: Tiers
    window: Annotated[int, Field(ge=1, le=MAX_WINDOW, strict=True)] | None = None
    schedule: str | None = None
    period: Literal["month", "quarter", "year"] = "month"
    overdue_hours: Annotated[float, Field(ge=0, le=100_000)] = 24
    priority: Annotated[int, Field(ge=-100, le=100, strict=True)] = 0
    webhook: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    where: dict[ColumnName, Condition] = Field(default_factory=dict)
    dataset: Dataset
    regions: Regions | None = None
    statistics: tuple[Annotated[AnyStatistic, Field(discriminator="kind")], ...] = Field(
        alias="statistic", min_length=1, max_length=MAX_STATISTICS
    )

    @model_validator(mode="before")
    @classmethod
    def _single_rows_weigh_one(cls, given: Any) -> Any:
        match given:
            case {"dataset": {"one_row_per_unit": True}, "statistic": [*statistics]}:
                weighed = [{"max_weight": 1} | each if isinstance(each, dict) else each for each in statistics]
                return given | {"statistic": weighed}
        return given

    @field_validator("statistics")
    @classmethod
    def _scaled_caps(cls, statistics: tuple[AnyStatistic, ...], info: ValidationInfo) -> tuple[AnyStatistic, ...]:
        """Make each cap a `ScaledCap` exactly if the dataset scales, so that weights and noise cannot disagree."""
        if "dataset" not in info.data:
            return statistics
        if not info.data["dataset"].scales:
            return tuple(_with_cap(each, int(each.max_weight)) if each.scales_noise else each for each in statistics)
        for each in statistics:
            if obstacle := _obstacle_to_scaling(each):
                raise ValueError(f'{each.name!r} cannot have large_units = "scale": {obstacle}')
        return tuple(_with_cap(each, ScaledCap(each.max_weight)) for each in statistics)

    @field_validator("epsilon")
    @classmethod
    def _within_limits(cls, tiers: tuple[Fraction, ...]) -> tuple[Fraction, ...]:
        if not all(MIN_EPSILON <= tier <= MAX_EPSILON for tier in tiers):
            raise ValueError("must lie between 0.000001 and 1e12")
        return tuple(sorted(tiers))

    @field_validator("schedule")
    @classmethod
    def _cron(cls, schedule: str | None) -> str | None:
        from cronsim import CronSim, CronSimError

        try:
            if schedule is not None:
                next(CronSim(schedule, datetime.now(UTC)))
        except (CronSimError, StopIteration):
            raise ValueError(f'{schedule!r} is not a cron expression such as "0 6 3 * *"') from None
        return schedule

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for problem in self._problems():
            raise ValueError(problem)
        return self

    def _problems(self) -> Iterator[str]:
        names = [statistic.name.lower() for statistic in self.statistics]
        if self.window is not None and self.dataset.time is None:
            yield "window needs dataset.time"
        if self.dataset.one_row_per_unit and self.regions and self.regions.unit_size:
            yield "regions.unit_size needs dataset.unit"
        for statistic in self.statistics:
            subject = f"statistic {statistic.name!r}"
            if names.count(statistic.name.lower()) > 1:
                yield f"{subject} is named twice"
            if statistic.name.lower() == "regions":
                yield f"{subject}: that name is taken by the published map"
            yield from (f"{subject}: {problem}" for problem in statistic.problems(self))
            if statistic.chooses_cap and statistic.sees_whole_units:
                yield f'{subject}: this kind needs a stated max_weight, not "auto"'
            if (
                min(self.epsilon) * min(self.part_for(statistic, level) for level in self.level_shares(statistic))
                < MIN_PART
            ):
                yield f"{subject}: its share of ε is under the limit of {decimal_text(MIN_PART)}"
            if "." in statistic.name:
                yield f"{subject}: a statistic's name cannot hold a full stop"
            if self.dataset.one_row_per_unit and statistic.max_weight != 1:
                yield f"{subject}: max_weight is always 1 with one_row_per_unit"
            if self.dataset.one_row_per_unit and statistic.entity:
                yield f"{subject}: grouping rows by {statistic.entity!r} needs dataset.unit"
            if statistic.guarantee in ("random", "none") and not self.dataset.allow_random_dp:
                yield f"{subject} is not ε-DP; it needs a dataset registered with allow_random_dp = true"

    @property
    def guarantee(self) -> Guarantee:
        accounting: Guarantee = "zcdp" if self.dataset.delta else "pure"
        invariants: Guarantee = "conditional" if self.dataset.conditional_on else "pure"
        scaling: Guarantee = "scaled" if self.dataset.scales else "pure"
        return weakest(accounting, invariants, scaling, *(statistic.guarantee for statistic in self.statistics))

    def tier_budget(self, tier: Fraction) -> Budget:
        return Budget.of(tier, self.dataset.delta)

    def share_of(self, statistic: Statistic) -> Fraction:
        return statistic.share / sum(each.share for each in self.statistics)

    @property
    def levels(self) -> tuple[str, ...]:
        """The published levels above the regions, coarse to fine."""
        return self.regions.levels if self.regions else ()

    def level_shares(self, statistic: Statistic) -> dict[str, Fraction]:
        """The levels at which a statistic is drawn, coarse to fine, with their parts of its budget.

        Every row lies in one region of each level, so the levels' losses add up, and the parts add up to 1.
        """
        shares = self.regions.shares if self.regions else {FINEST: Fraction(1)}
        needs_a_top = statistic.uses_parents and self.regions is not None and ALL not in shares
        fraction = statistic.overall_fraction or PARENT_SHARE * needs_a_top
        overall = {ALL: fraction} if fraction else {}
        others = {level: share for level, share in shares.items() if level not in overall}
        scale = (1 - fraction) / sum(others.values())
        return overall | {level: share * scale for level, share in others.items()}

    @property
    def weighs_rows(self) -> bool:
        """Whether any row can weigh less than 1."""
        return not (self.dataset.one_row_per_unit or self.dataset.scales)

    def weighs(self, statistic: Statistic) -> bool:
        """Whether this statistic's rows can weigh less than 1. A study may try the other `large_units` on it."""
        return not (self.dataset.one_row_per_unit or statistic.scales_noise)

    @property
    def mechanisms(self) -> tuple[str, ...]:
        """Each statistic's private steps, as the ledger names them."""
        return tuple(
            f"{CALIBRATION}+{each.mechanism}" if self.calibration_share(each) else each.mechanism
            for each in self.statistics
        )

    def can_draw(self, mechanisms: tuple[str, ...]) -> bool:
        """Whether this version has the mechanisms that a plan names, which an older version may have chosen."""
        planned = zip(self.statistics, self.mechanisms, mechanisms, strict=True)
        return all(name == newest or name in each.drawable_mechanisms for each, newest, name in planned)

    def calibration_share(self, statistic: Statistic) -> Fraction:
        return statistic.calibration_share(weighed=self.weighs(statistic))

    def part_for(self, statistic: Statistic, level: str) -> Fraction:
        """The part of a tier that one statistic spends on one level. The levels share what the first round leaves."""
        return self.share_of(statistic) * (1 - self.calibration_share(statistic)) * self.level_shares(statistic)[level]

    def budget_for(self, tier: Fraction, statistic: Statistic, level: str = FINEST) -> Budget:
        """What one statistic may spend on one level's regions in one tier."""
        return self.tier_budget(tier).share(self.part_for(statistic, level))

    def with_lists(self, change: Callable[[PublicList], PublicList]) -> "Release":
        return self.model_copy(update={"statistics": tuple(each.with_lists(change) for each in self.statistics)})

    def settings(self) -> "Release":
        """The part that a plan stores: no locations, which may name input files, and no timing or caps."""
        dataset = self.dataset.model_copy(
            update={"path": "-", "store": None, "ready": None, "reserve": None, "budget": Fraction(1)}
        )
        regions = self.regions.model_copy(update={"map": "-"}) if self.regions and self.regions.map else self.regions
        timing = {
            key: Release.model_fields[key].default
            for key in ("schedule", "period", "overdue_hours", "priority", "webhook")
        }
        return self.with_lists(PublicList.setting).model_copy(update={"dataset": dataset, "regions": regions, **timing})

    def deciding_keys(self) -> dict[str, Any]:
        """The settings as JSON, without the words for readers."""
        statistics = tuple(each.without_wording() for each in self.statistics)
        unworded = self.model_copy(update={"title": None, "description": None, "statistics": statistics})
        return unworded.settings().model_dump(mode="json")

    def differences(self, other: "Release") -> list[str]:
        """The keys whose values would give another answer."""
        return list(_differing(self.deciding_keys(), other.deciding_keys(), ""))


def _with_cap(statistic: AnyStatistic, max_weight: int) -> AnyStatistic:
    return statistic.model_copy(update={"max_weight": max_weight})


def _obstacle_to_scaling(statistic: Statistic) -> str | None:
    """Why a unit with k times `max_weight` rows would not simply lose k times the ε, if it would not."""
    if statistic.sees_whole_units:
        return f'kind = "{statistic.kind}" bounds each unit\'s whole history, and has no rows to count in full'
    if statistic.guarantee != "pure":
        return 'method = "sampled" is not ε-DP, so it has no ε that could grow with a unit'
    if statistic.chooses_cap or "max_weight" not in statistic.model_fields_set:
        return "it needs a stated max_weight, the number of rows up to which a unit keeps the whole guarantee"
    return None


def _differing(ours: Any, theirs: Any, path: str) -> Iterator[str]:
    if path == "statistic":
        ours, theirs = ({each["name"]: each for each in side} for side in (ours, theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        for key in ours | theirs:
            yield from _differing(ours.get(key), theirs.get(key), f"{path}.{key}".lstrip("."))
    elif ours != theirs:
        yield path
