"""The planted faults. Each hands wrong input to the real code, so that code needs no switch that could weaken a run."""

from fractions import Fraction
from typing import Any

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.result import Calibration
from veilmark_steward.audit.cases import NO_WEIGHTING, OTHER_CAP, PER_REGION, QUARTER_NOISE, SPLIT_UNIT
from veilmark_store.spec.release import AnyStatistic

_MORE_THAN_ANY_UNIT = 100_000  # rows


def spec_to_prepare(spec: dict[str, Any], fault: str | None) -> dict[str, Any]:
    """The spec that weighs the rows. The noise is still drawn for the true one."""
    if fault == NO_WEIGHTING:
        return spec | {"statistic": [each | {"max_weight": _MORE_THAN_ANY_UNIT} for each in spec["statistic"]]}
    if fault == PER_REGION:
        return spec | {"dataset": spec["dataset"] | {"unit": "unit_and_region"}}
    if fault == SPLIT_UNIT:
        return spec | {"dataset": spec["dataset"] | {"unit": "piece"}}
    return spec


def statistic_to_weigh(statistic: AnyStatistic, fault: str | None) -> AnyStatistic:
    """The statistic at whose cap stored rows are weighed. `OTHER_CAP` is as if it had read another first round."""
    if fault == NO_WEIGHTING:
        return statistic.model_copy(update={"max_weight": _MORE_THAN_ANY_UNIT})
    return statistic.with_calibration(Calibration(4 * statistic.max_weight)) if fault == OTHER_CAP else statistic


def budget_to_draw(budget: Budget, fault: str | None) -> Budget:
    """The budget to draw with. For a quarter of the noise it is 4ε, or 16ρ."""
    return budget.share(Fraction(16 if budget.zcdp else 4)) if fault == QUARTER_NOISE else budget
