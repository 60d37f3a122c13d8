"""The margins that a spec can expect, and what a smaller one would take. It needs the spec alone."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from typing import Any

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.result import Calibration
from veilmark_store.spec import Release
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.release import MIN_EPSILON, AnyStatistic

LARGEST_EPSILON = 10_000


@dataclass(frozen=True)
class _Case:
    """One statistic in a region whose units all weigh the same."""

    release: Release
    statistic: AnyStatistic
    units: int
    unit_weight: float

    def margin(self, tier: Fraction) -> float | None:
        return self.statistic.expected_margin(self.units * self.unit_weight, self._budget(tier))

    def withheld(self, tier: Fraction) -> list[float]:
        return self.statistic.expected_withheld(self.units * self.unit_weight, self._budget(tier))

    def units_for(self, tier: Fraction, margin: float | None) -> int | None:
        weight = self.statistic.weight_to_publish(self._budget(tier), margin)
        return None if weight is None else math.ceil(weight / self.unit_weight)

    def _budget(self, tier: Fraction) -> Budget:
        return self.release.budget_for(tier, self.statistic)

    def epsilon_for(self, target: float) -> str | None:
        """The least ε of a whole tier that brings every margin below the target, or None if a huge one falls short."""

        def reaches(epsilon: float) -> bool:
            margin = self.margin(_three_digits(epsilon))
            return margin is not None and margin < target

        low, high = float(MIN_EPSILON), float(LARGEST_EPSILON)
        if not reaches(high):
            return None
        while high / low > 1.0005:
            middle = math.sqrt(low * high)
            low, high = (low, middle) if reaches(middle) else (middle, high)
        return decimal_text(_three_digits(high))


def expectations(release: Release, units: int, rows_per_unit: float, target: float | None) -> list[dict[str, Any]]:
    """One entry for each statistic and tier, for a region of `units` units that have `rows_per_unit` rows each."""
    entries = []
    for written in release.statistics:
        statistic = written.with_calibration(Calibration(math.ceil(rows_per_unit) if release.weighs_rows else 1))
        case = _Case(release, statistic, units, min(rows_per_unit, statistic.max_weight))
        heaviest = _Case(release, statistic, units, statistic.max_weight)
        epsilon_needed = case.epsilon_for(target) if target else None
        for tier in release.epsilon:
            entry = {
                "statistic": statistic.name,
                "epsilon": decimal_text(tier),
                "units": units,
                "unit_weight": case.unit_weight,
                "max_weight": statistic.max_weight,
                "chooses_cap": statistic.chooses_cap and release.weighs_rows,
                "margin": case.margin(tier),
                "margin_at_max_weight": heaviest.margin(tier),
                "margin_in": statistic.margin_in,
                "withheld": case.withheld(tier),
                "units_to_publish": case.units_for(tier, None),
            }
            if target:
                needs = {"units_needed": case.units_for(tier, target), "epsilon_needed": epsilon_needed}
                entry |= {"target_margin": target, **needs}
            entries.append(entry)
    return entries


def _three_digits(epsilon: float) -> Fraction:
    return Fraction(Context(prec=3, rounding=ROUND_CEILING).create_decimal(repr(epsilon)))
