"""A statistic of `kind = "quantiles"`."""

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
    from veilmark_engine.quantiles.grid import Grid
    from veilmark_engine.quantiles.joint import JointQuantiles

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
        elif self.has_intervals:
            raise ValueError('method = "sampled" needs a stated max_weight and stated bounds, not "auto"')
        elif self.quantiles != limits.FIVE_NUMBERS:
            raise ValueError('method = "sampled" gives the minimum, quartiles and maximum: leave quantiles out')
        elif self.max_margin is not None or self.overall_share:
            raise ValueError(
                'method = "sampled" has no margin and withholds nothing: drop max_margin and overall_share'
            )
        return self

    @property
    def mechanism(self) -> str:
        return "joint_quantiles/v2" if self.sampler is None else "sampled_quantiles/v1"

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
    def finds_bounds(self) -> bool:
        return isinstance(self.bounds, AutoBounds)

    @property
    def has_intervals(self) -> bool:
        return self.chooses_cap or self.finds_bounds

    def calibration_steps(self, *, weighed: bool) -> QuantileSteps:
        lone = self.has_intervals and len(self.quantiles) == 1
        return QuantileSteps(range=self.finds_bounds, gap=self.has_intervals and weighed, spread=lone)

    def calibration_share(self, *, weighed: bool) -> Fraction:
        return self.calibration_steps(weighed=weighed).total

    @property
    def margin_limits(self) -> tuple[float, ...]:
        """For each quantile, the margin at which it is withheld, in percentile points."""
        return tuple(self.max_margin or limits.to_nearer_end(quantile) for quantile in self.quantiles)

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

        return JointQuantiles(self.grid(), self.quantiles, self.max_weight, budget, likely)

    def expected_margin(self, weight: float, budget: Budget) -> float | None:
        """The widest margin among the quantiles. The sampled method has none."""
        return None if self.sampler else float(self.joint(budget).expected_margins(weight).max())

    def expected_withheld(self, weight: float, budget: Budget) -> list[float]:
        if self.sampler:
            return []
        figures = zip(self.quantiles, self.joint(budget).expected_margins(weight), self.margin_limits, strict=True)
        return [quantile for quantile, margin, limit in figures if margin >= limit]

    def weight_to_publish(self, budget: Budget, margin: float | None = None) -> float | None:
        return None if self.sampler else self.weight_needed(budget, margin)

    def weight_needed(self, budget: Budget, margin: float | None = None) -> float:
        """The total weight that gives a region this margin.

        By default, the weight at which at least 97% of draws publish the quantiles from 25% to 75% or, if there are
        none, the most central one.
        """
        if margin is not None:
            if not margin > 0:
                raise BadInput("a margin must be above 0 percentile points")
            return self.joint(budget).weight_for(margin)
        distances = [limits.to_nearer_end(quantile) for quantile in self.quantiles]
        furthest_out = min((distance for distance in distances if distance >= 25), default=max(distances))
        # A looser max_margin would be met by regions that publish only noise, so it does not lower the weight.
        limit = min(furthest_out, self.max_margin or 100)
        return self.joint(budget).weight_for(limit, reliably=True)

    @property
    def study_methods(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.method, "joint", "sampled"]))

    def keys_for_study(self, method: str, held_out: Collection[str]) -> dict[str, Any]:
        if method == self.method:
            return self.model_dump()
        return self.model_dump(exclude={"quantiles", "sampler", "max_margin", "overall_share"}) | {"method": method}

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
