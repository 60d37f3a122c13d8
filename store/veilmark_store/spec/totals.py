"""The statistics of `kind = "sum"`, `"mean"` and `"ratio"`."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, model_validator

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration import shares
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.quantiles import limits
from veilmark_store.spec.auto import AUTO, AutoBounds, Bounds, Cap
from veilmark_store.spec.fields import ColumnName
from veilmark_store.spec.statistic import Statistic

if TYPE_CHECKING:
    from veilmark_engine.quantiles.grid import Grid

_NORMAL_90 = 1.6449
_DIGITS = 7  # that a mean keeps of each value
# The first round's part of the budget: to choose a cap on units' amounts, and to do any one lesser thing.
_FOR_A_CAP, _FOR_LESS = Fraction(25, 100), Fraction(15, 100)
_PERCENT = "% if all rows are alike"


def _amount(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1e5 else f"{number:,.6g}"


def unit_margin(budget: Budget) -> float:
    """The distance that the noise for a sensitivity of 1 stays within nine times in ten."""
    return (_NORMAL_90 if budget.zcdp else math.log(10)) / float(budget.pure_epsilon)


class TotalStatistic(Statistic):
    """What the three kinds share."""

    takes_by: ClassVar[bool] = True

    value: ColumnName
    sum_per: ColumnName | None = None
    max_weight: Cap = Field(default=AUTO, validate_default=True)
    bounds: Bounds = Field(default=AUTO, validate_default=True)

    @model_validator(mode="after")
    def _usable_bounds(self) -> Self:
        for _, (low, high) in self.columns:
            limits.check_bounds(low, high, None)
            if not 1e-9 <= max(-low, high) <= shares.WIDEST:
                raise ValueError(f"the larger bound must have a size from 1e-09 to {shares.WIDEST:g}")
        return self

    @property
    def columns(self) -> list[tuple[str, tuple[float, float]]]:
        """Each column that is added up, with the bounds to which its values are clamped."""
        return [(self.value, self.bounds)]

    @property
    def finds_bounds(self) -> bool:
        return any(isinstance(bounds, AutoBounds) for _, bounds in self.columns)

    @property
    def entity(self) -> str | None:
        return self.sum_per

    @property
    def has_intervals(self) -> bool:
        return True

    @property
    def earlier_periods(self) -> int:
        return int(self.chooses_cap or self.finds_bounds or self.borrow)

    @property
    def margin_in(self) -> str:
        return _PERCENT if self.finds_bounds else f"of {self.value}"

    @property
    def adds_up(self) -> bool:
        """Whether a region's parts are the sums of its children's. Each level merges and clamps its own entities."""
        return self.sum_per is None or all(isinstance(bounds, AutoBounds) for _, bounds in self.columns)

    def seconds_per_region(self) -> float:
        return 3e-4

    def _describe_clamping(self) -> Iterator[str]:
        for column, bounds in self.columns:
            if not isinstance(bounds, AutoBounds):
                yield f"Values of {column} are clamped to the public bounds {bounds[0]:,.15g} and {bounds[1]:,.15g}."
        if self.borrow:
            yield (
                "Each figure is then moved towards its parent's, or towards its own in the last run, as far as its "
                "noise warrants. One that rests mostly on those, or has too few rows of its own, is marked estimated."
            )
            return
        yield "A figure that could be noise alone is withheld. That choice uses only noised and public figures."


class AmountStatistic(TotalStatistic):
    """A sum or a ratio. A unit is bounded by its size, the total of its |values|, and not by its number of rows."""

    caps_amounts: ClassVar[bool] = True

    def calibration_share(self, *, weighed: bool) -> Fraction:
        if not weighed:
            return _FOR_LESS if self.finds_bounds else Fraction(0)
        return _FOR_A_CAP if self.chooses_cap or self.finds_bounds else _FOR_LESS

    def with_calibration(self, calibration: Calibration | None) -> Self:
        """The statistic unchanged. Its chosen cap is an amount, not a `max_weight`, and stays in the calibration."""
        return self

    @property
    def ignores_max_weight(self) -> bool:
        """A cap is `max_weight` times a bound, so a free choice of the bound is a free choice of the cap."""
        return self.finds_bounds and not self.scales_noise

    @property
    def noise_in_caps(self) -> int:
        """With `large_units = "scale"` a cap is for one row, and the noise is for `max_weight` of them."""
        return self.max_weight if self.scales_noise else 1

    def caps(self, calibration: Calibration | None) -> list[float]:
        """Each column's cap. Unless the first round chose them, they hold `max_weight` rows at the bounds."""
        from veilmark_engine.totals.amounts import rounded_up

        if calibration:
            return [calibration.cap, *([calibration.over_cap] if calibration.over_cap else [])]
        rows = self.max_weight // self.noise_in_caps
        return [
            len(self.columns) * cap for cap in rounded_up([rows * max(-low, high) for _, (low, high) in self.columns])
        ]

    def describe_cap(self, calibration: Calibration | None, *, weighed: bool) -> list[str]:
        loads = [
            f"|{column}| / {_amount(cap)}"
            for (column, _), cap in zip(self.columns, self.caps(calibration), strict=True)
        ]
        if weighed:
            subject = "A unit's load is the sum of {} over all its rows. If that passes 1, each row weighs 1 / load."
        else:
            subject = "A row's load is {}. If that passes 1, the row weighs 1 / load."
        chosen = calibration and (self.finds_bounds or self.chooses_cap)
        return [
            subject.format(" + ".join(loads)),
            *(["That limit was chosen from those noisy facts."] if chosen else []),
        ]


class SumStatistic(AmountStatistic):
    kind: Literal["sum"]

    @property
    def mechanism(self) -> str:
        return "noisy_sum/v1"

    @property
    def margin_in(self) -> str:
        return _PERCENT if self.finds_bounds or self.chooses_cap else super().margin_in

    def describe(self) -> list[str]:
        total = f"The weighted total of {self.value} in each region gets discrete Laplace or Gaussian noise."
        return [total, *self._describe_clamping()]

    def expected_margin(self, weight: float, budget: Budget) -> float:
        """The 90% margin. With "auto" the cap is not known yet, so it is in %, for rows that are all alike."""
        if self.finds_bounds or self.chooses_cap:
            return 100 * self.max_weight * unit_margin(budget) / weight
        return self.caps(None)[0] * self.noise_in_caps * unit_margin(budget)

    def weight_to_publish(self, budget: Budget, margin: float | None = None) -> float | None:
        return self.expected_margin(1, budget) / margin if margin and (self.finds_bounds or self.chooses_cap) else None


class RatioStatistic(AmountStatistic):
    takes_borrow: ClassVar[bool] = True

    kind: Literal["ratio"]
    over: ColumnName
    over_bounds: Bounds = Field(default=AUTO, validate_default=True)

    @property
    def columns(self) -> list[tuple[str, tuple[float, float]]]:
        return [*super().columns, (self.over, self.over_bounds)]

    @property
    def mechanism(self) -> str:
        return "noisy_ratio/v1"

    @property
    def margin_in(self) -> str:
        return _PERCENT

    def describe(self) -> list[str]:
        return [
            f"The weighted totals of {self.value} and of {self.over} in each region get discrete Laplace or Gaussian "
            "noise, and the first is divided by the second. A row counts only if it has both.",
            *self._describe_clamping(),
        ]

    def expected_margin(self, weight: float, budget: Budget) -> float:
        """The 90% margin in %, for rows that are all alike. Each column has half the cap, and both add noise."""
        return 100 * 2 * math.sqrt(2) * self.max_weight * unit_margin(budget) / weight

    def weight_to_publish(self, budget: Budget, margin: float | None = None) -> float | None:
        return self.expected_margin(1, budget) / margin if margin else None


class MeanStatistic(TotalStatistic):
    takes_borrow: ClassVar[bool] = True

    kind: Literal["mean"]

    @property
    def mechanism(self) -> str:
        return "noisy_mean/v1"

    @property
    def adds_up(self) -> bool:
        """Whether regions add up to their parent. With `sum_per` they do not: one agent may work in two of them."""
        return self.sum_per is None

    def grid(self) -> "Grid":
        from veilmark_engine.calibration.pooled import widest_grid
        from veilmark_engine.quantiles.grid import Grid

        return widest_grid(_DIGITS) if self.finds_bounds else Grid.of(self.bounds, None, _DIGITS)

    def row_steps(self, *, weighed: bool) -> shares.QuantileSteps:
        """The first round's steps for choosing the cap on rows, which are those for a median."""
        return shares.QuantileSteps(range=weighed and self.finds_bounds, gap=weighed, spread=weighed)

    def calibration_share(self, *, weighed: bool) -> Fraction:
        return self.row_steps(weighed=weighed).total + _FOR_LESS * self.finds_bounds

    def describe_cap(self, calibration: Calibration | None, *, weighed: bool) -> list[str]:
        sentences = super().describe_cap(calibration, weighed=weighed)
        if calibration and calibration.bounds:
            low, high = calibration.bounds
            sentences.append(f"Values are clamped to {_amount(low)} and {_amount(high)}, chosen from those facts.")
        return sentences

    def describe(self) -> list[str]:
        return [
            f"Each row's weight is split in two by where its {self.value} lies between the bounds. Both totals of a "
            "region get discrete Laplace or Gaussian noise, and the mean follows from their proportion.",
            *self._describe_clamping(),
        ]

    def expected_margin(self, weight: float, budget: Budget) -> float:
        """The 90% margin at its worst, for a mean at one bound. With "auto", in %, for bounds five means apart."""
        span = 500 if self.finds_bounds else self.bounds[1] - self.bounds[0]
        return span * self.max_weight * unit_margin(budget) / weight

    def weight_to_publish(self, budget: Budget, margin: float | None = None) -> float | None:
        return self.expected_margin(1, budget) / margin if margin else None
