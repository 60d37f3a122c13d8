"""A statistic of `kind = "quantiles"`."""

import math
from collections.abc import Collection
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.shares import QuantileSteps
from veilmark_engine.errors import BadInput
from veilmark_engine.quantiles import limits
from veilmark_store.spec.auto import AutoBounds, Bounds
from veilmark_store.spec.fields import ColumnName, Exact, Positive, Section, decimal_text, listed
from veilmark_store.spec.statistic import Guarantee, Statistic

if TYPE_CHECKING:
    from veilmark_engine.quantiles.borrowing.sizing import BorrowedMargins
    from veilmark_engine.quantiles.grid import Grid
    from veilmark_engine.quantiles.joint import JointQuantiles
    from veilmark_engine.quantiles.margins import Margins

_ORACLES = {
    "median": "a gamma law of shape 3 whose scale is the region's true median to the power ¾",
    "fitted": "a gamma law with the region's true mean and variance",
    "resampled": "the region's own rows, for each quantile separately",
}


class Sampler(Section):
    """How `method = "sampled"` estimates its sensitivity, and what noise it adds."""

    oracle: Literal["gamma", "median", "fitted", "resampled"] = "median"
    shape: Annotated[float, Field(ge=0.01, le=1e6)] | None = None
    scale: Annotated[float, Field(gt=0, le=limits.LARGEST_BOUND)] | None = None
    rows: Annotated[int, Field(ge=1, le=limits.MOST_SIMULATED_ROWS, strict=True)] | None = None
    risk: Annotated[float, Field(ge=0.05, lt=1)] = 0.33
    noise: Literal["laplace", "gaussian"] = "laplace"
    delta: Positive = Fraction(1, 100_000)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        stated = [key is not None for key in (self.shape, self.scale, self.rows)]
        if self.oracle == "gamma" and not all(stated):
            raise ValueError('oracle = "gamma" needs shape, scale and rows')
        if self.oracle != "gamma" and any(stated):
            raise ValueError('shape, scale and rows belong to oracle = "gamma"')
        if self.delta >= 1:
            raise ValueError("delta must be below 1")
        return self


class QuantileStatistic(Statistic):
    margin_unit: ClassVar[str] = "points"
    takes_by: ClassVar[bool] = True
    takes_borrow: ClassVar[bool] = True

    kind: Literal["quantiles"]
    value: ColumnName
    sum_per: ColumnName | None = None
    zeros: Literal["keep", "drop"] = "keep"
    bounds: Bounds
    quantiles: Annotated[tuple[float, ...], BeforeValidator(listed)] = limits.BOX_PLOT
    step: Positive | None = None
    digits: Annotated[int, Field(ge=2, le=limits.MOST_DIGITS, strict=True)] = 6
    max_margin: Annotated[float, Field(gt=0, le=100)] | None = None
    overall_share: Exact = Fraction(0)
    method: Literal["joint", "sampled"] = "joint"
    sampler: Sampler | None = None

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_method(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("method") == "sampled":
            return {"quantiles": limits.FIVE_NUMBERS, **given, "sampler": given.get("sampler") or {}}
        return given

    @field_validator("quantiles")
    @classmethod
    def _in_order(cls, quantiles: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(quantiles))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        limits.check_bounds(*self.bounds, self.step)
        if not 0 <= self.overall_share < 1:
            raise ValueError("overall_share is a part of this statistic's ε: at least 0 and below 1")
        if self.method == "joint":
            limits.check_quantiles(self.quantiles)
            if self.sampler is not None:
                raise ValueError('sampler belongs to method = "sampled"')
        elif self.borrow:
            raise ValueError('method = "sampled" cannot borrow: leave one of the two keys out')
        elif self.finds_bounds:
            raise ValueError('method = "sampled" sizes its noise by the bounds, so state them in place of "auto"')
        elif self.quantiles != limits.FIVE_NUMBERS:
            raise ValueError('method = "sampled" gives the minimum, quartiles and maximum: leave quantiles out')
        elif self.max_margin is not None or self.overall_share:
            raise ValueError(
                'method = "sampled" has no margin and withholds nothing: drop max_margin and overall_share'
            )
        return self

    @property
    def mechanism(self) -> str:
        if self.sampler:
            return "sampled_quantiles/v1"
        return "borrowed_quantiles/v1" if self.borrow else "joint_quantiles/v2"

    @property
    def entity(self) -> str | None:
        return self.sum_per

    @property
    def guarantee(self) -> Guarantee:
        if self.sampler is None:
            return "pure"
        return "random" if self.sampler.oracle == "gamma" else "none"

    @property
    def overall_fraction(self) -> Fraction:
        return self.overall_share

    @property
    def uses_parents(self) -> bool:
        return self.borrow

    @property
    def finds_bounds(self) -> bool:
        return isinstance(self.bounds, AutoBounds)

    @property
    def has_intervals(self) -> bool:
        return not self.sampler and (super().has_intervals or self.finds_bounds or self.borrow)

    def calibration_steps(self, *, weighed: bool) -> QuantileSteps:
        """The steps of the first round. `borrow` alone adds none, since large regions would pay and gain nothing."""
        auto = self.chooses_cap or self.finds_bounds
        return QuantileSteps(range=self.finds_bounds, gap=auto and weighed, spread=auto and len(self.quantiles) == 1)

    def calibration_share(self, *, weighed: bool) -> Fraction:
        return self.calibration_steps(weighed=weighed).total

    @property
    def margin_limits(self) -> tuple[float, ...]:
        """For each quantile, the margin at which it is withheld, in percentile points."""
        if self.withholds_nothing:
            return (math.inf,) * len(self.quantiles)
        return tuple(self.max_margin or limits.to_nearer_end(quantile) for quantile in self.quantiles)

    @property
    def withholds_nothing(self) -> bool:
        """Whether every figure is published. With `borrow` that is the default, and weak ones are marked estimated."""
        return self.borrow if self.max_margin is None else self.max_margin >= 100

    def seconds_per_region(self) -> float:
        return 0.0007 * max(3, len(self.quantiles)) if self.sampler is None else 0.005 / self.sampler.risk**2

    def grid(self) -> "Grid":
        from veilmark_engine.calibration.pooled import widest_grid
        from veilmark_engine.quantiles.grid import Grid

        if self.finds_bounds and self.step is None:
            return widest_grid(self.digits)
        return Grid.of(self.bounds, self.step, self.digits)

    def joint(self, budget: Budget, likely: tuple[float, float] | None = None) -> "JointQuantiles":
        from veilmark_engine.quantiles.joint import JointQuantiles

        # The sampled method chooses its cap as a box plot would.
        levels = limits.BOX_PLOT if self.sampler else self.quantiles
        return JointQuantiles(self.grid(), levels, self.max_weight, budget, likely)

    def expected_margin(self, weight: float, budget: Budget) -> float | None:
        """The widest margin among the quantiles. The sampled method has none."""
        return None if self.sampler else float(self._accuracy(budget).expected(weight).max())

    def expected_withheld(self, weight: float, budget: Budget) -> list[float]:
        if self.sampler:
            return []
        figures = zip(self.quantiles, self._accuracy(budget).expected(weight), self.margin_limits, strict=True)
        return [quantile for quantile, margin, limit in figures if margin >= limit]

    def weight_to_publish(self, budget: Budget, margin: float | None = None) -> float | None:
        return None if self.sampler else self.weight_needed(budget, margin)

    def weight_needed(self, budget: Budget, margin: float | None = None) -> float:
        """The total weight that gives a region this margin.

        By default, the weight at which nearly all draws publish the quantiles from 25% to 75% or, if there are
        none, the most central one. With `borrow`, that at which they rest the most central one on the region's rows.
        """
        if margin is not None:
            if not margin > 0:
                raise BadInput("a margin must be above 0 percentile points")
            return self._accuracy(budget).weight_for(margin)
        if self.borrow and self.withholds_nothing:
            return self._borrowed(budget).weight_for_own_figure
        distances = [limits.to_nearer_end(quantile) for quantile in self.quantiles]
        furthest_out = min((distance for distance in distances if distance >= 25), default=max(distances))
        # A looser max_margin would be met by regions that publish only noise, so it does not lower the weight.
        limit = min(furthest_out, self.max_margin or 100)
        return self._accuracy(budget).weight_for(limit, reliably=True)

    def _accuracy(self, budget: Budget) -> "Margins | BorrowedMargins":
        from veilmark_engine.quantiles.margins import Margins

        return self._borrowed(budget) if self.borrow else Margins(self.joint(budget))

    def _borrowed(self, budget: Budget) -> "BorrowedMargins":
        from veilmark_engine.quantiles.borrowing.sizing import BorrowedMargins

        return BorrowedMargins(self.joint(budget))

    @property
    def study_methods(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.method, "joint", "sampled"]))

    def keys_for_study(self, method: str, held_out: Collection[str]) -> dict[str, Any]:
        if method == self.method:
            return super().keys_for_study(method, held_out)
        return self.model_dump(exclude={"borrow", "quantiles", "sampler", "max_margin", "overall_share"}) | {
            "method": method
        }

    def describe(self) -> list[str]:
        low, high = (f"{bound:,.15g}" for bound in self.bounds)
        rounding = f"multiples of {decimal_text(self.step)}" if self.step else f"{self.digits} significant digits"
        public = f"Values are clamped to the public bounds {low} and {high}, and rounded to {rounding}."
        if self.finds_bounds:
            public = f"Values are rounded to {rounding}, and clamped only at ±{self.bounds[1]:g}."
        return [*(self._describe_sampled(self.sampler) if self.sampler else self._describe_joint()), public]

    def _describe_joint(self) -> list[str]:
        levels = ", ".join(f"{100 * quantile:g}%" for quantile in self.quantiles)
        sentences = [
            f"The quantiles at {levels} are drawn together by the exponential mechanism, "
            f"after {float(limits.ROUGH_SHARE):.0%} of the budget buys a rough total weight for each region. "
            f"Unless that shows the region to be large, another {float(limits.COUNT_SHARE):.0%} buys a closer one.",
            "Margins, and the choice to withhold a value, use only noised and public figures.",
        ]
        if self.borrow:
            sentences.append(
                "A region with a small noisy count chooses among candidates made from noisy figures of the same tier: "
                "its parent's, and its own from earlier runs. A figure that rests mostly on those is marked estimated."
            )
        if self.overall_share:
            share = decimal_text(100 * self.overall_share)
            sentences.append(f"First, {share}% of the budget is set aside for the same draw over all regions together.")
        return sentences

    def _describe_sampled(self, sampler: Sampler) -> list[str]:
        method = f"The minimum, quartiles and maximum get {sampler.noise.capitalize()} noise. This is not ε-DP."
        if sampler.noise == "gaussian":
            method += f" Unless the release has a delta of its own, the noise is set for δ = {float(sampler.delta):g}."
        if sampler.oracle != "gamma":
            return [
                method,
                f"The sensitivity is estimated from {_ORACLES[sampler.oracle]}. So the noise's size depends "
                "on confidential data, and there is no guarantee: the minimum and maximum can expose a unit.",
            ]
        return [
            method,
            f"The guarantee is random DP. It holds only if a region's values are like {sampler.rows:,} draws from a "
            f"gamma law of shape {sampler.shape:g} and scale {sampler.scale:g}, and then fails for up to "
            f"{sampler.risk:.0%} of changes to one row. It does not hide how many rows a region has. An unusual unit "
            "is not protected: the minimum and maximum can expose it.",
        ]
