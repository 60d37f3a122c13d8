"""What the privacy statement says of weights, and of what the first round chose and found."""

from collections.abc import Iterator, Mapping

from veilmark_engine.calibration.result import Calibration
from veilmark_store.runs.plan import Plan
from veilmark_store.spec.release import AnyStatistic

_LEANS = {
    "low": "are probably too low",
    "high": "are probably too high",
    None: "are too low if large units have the larger values, and too high if not; the noise hides which",
}


def weight_sentences(plan: Plan, statistic: AnyStatistic, calibration: Calibration | None) -> Iterator[str]:
    if calibration:
        share = float(plan.release.calibration_share(statistic))
        yield f"First, {share:.0%} of that buys noisy facts about all regions together, such as the units' sizes."
    if calibration and calibration.likely:
        low, high = calibration.likely
        yield f"From those, the draw expects values from {low:,.15g} to {high:,.15g}, but enough data overrule that."
    if statistic.scales_noise:
        yield f"Its noise is sized for a unit of {statistic.max_weight:,} rows, counted over all regions."
    yield from statistic.describe_cap(calibration, weighed=plan.release.weighs_rows)


def gap_sentences(plan: Plan, calibrations: Mapping[str, Calibration]) -> Iterator[str]:
    """How far the figures may be from the plain ones, which have no weights and no noise."""
    if plan.release.weighs_rows:
        yield "These are weighted statistics: large units count for less. The margins cover the noise, not that."
    elif plan.release.dataset.one_row_per_unit:
        yield "Each unit is one row, with the weight 1."
    else:
        yield "No row weighs less because its unit is large, so these are plain figures with noise."
    if calibrations:
        yield (
            "Where a table has low and high, they allow for the noise and for the estimated gap to the figure with no "
            "weights. That is an estimate and no bound: no private output can rule out one very large unit."
        )
    yield from dominance_warnings(calibrations)
    if plan.earlier and any(each.chooses_cap or each.name in calibrations for each in plan.release.statistics):
        yield (
            f"A cap that the same tier chose in {plan.earlier[0]} is kept if it still fits. "
            "So this run also carries a little of what that run, and those before it, paid for."
        )


def dominance_warnings(calibrations: Mapping[str, Calibration]) -> list[str]:
    return [
        f"Large units dominate {name}: the cap leaves an estimated {found.kept:.0%} of all the weight. "
        f"Its figures lean towards the small units, and {_LEANS[found.leans]}."
        for name, found in calibrations.items()
        if found.dominated
    ]
