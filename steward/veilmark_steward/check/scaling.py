"""What `large_units = "scale"` leaves of each unit's guarantee. These are true counts, for the steward alone."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from veilmark_store.runs.plan import Plan
from veilmark_store.runs.tally import Tally
from veilmark_store.spec.scaling import UnitGuarantees


def unit_guarantees(plan: Plan, tally: Tally) -> list[dict[str, Any]]:
    """The ε that units really get in each statistic that scales and has rows, given the ε of the whole run.

    A unit's loss is a mixture of its losses in the statistics, so it is at most the largest of these.
    """
    epsilon, delta = plan.charge(scheduled=False, reason=None).epsilon, plan.release.dataset.delta
    return [
        {"statistic": each.name, "max_weight": each.max_weight, "epsilon": float(epsilon)}
        | asdict(UnitGuarantees.of(tally.unit_sizes[each.name], each.max_weight, epsilon, delta))
        for each in plan.release.statistics
        if each.name in tally.unit_sizes
    ]


def guarantee_lines(guarantees: list[dict[str, Any]]) -> Iterator[str]:
    if guarantees:
        yield f'\nWith large_units = "scale", who keeps this run\'s ε = {guarantees[0]["epsilon"]:g}:'
    for each in guarantees:
        yield (
            f"  {each['statistic']}: {each['whole']:,} of {each['units']:,} units "
            f"({each['whole'] / each['units']:.0%}) have at most {each['max_weight']:,} rows, and keep all of it. "
            f"The largest has {each['largest_rows']:,} rows, and so ε = {round(each['largest_epsilon'], 2):,g}."
        )
