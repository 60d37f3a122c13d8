"""What the privacy statement says of the earlier runs from which a statistic borrows."""

from collections.abc import Iterator

from veilmark_store.runs.plan import Plan


def borrowing_sentences(plan: Plan) -> Iterator[str]:
    borrowers = [statistic for statistic in plan.release.statistics if statistic.borrow]
    names = ", ".join(statistic.name for statistic in borrowers)
    if borrowers and plan.earlier:
        runs = ", ".join(map(str, plan.earlier[: max(each.earlier_periods for each in borrowers)]))
        yield (
            f"For {names}, a region's prior may use what this same tier published in {runs}. "
            "That costs no further ε. But this run also carries what those runs, and the ones they borrowed from, "
            "paid for: against a reader of this run alone, the figure that holds is this tier's total over them all."
        )
    elif borrowers:
        yield f"There was no earlier run to borrow from, so {names} used none."
    if plan.release.weighs_rows and (stated := [each.name for each in borrowers if each not in plan.calibrated]):
        yield (
            f"For {', '.join(stated)}, low and high allow for the noise and for chance differences between large and "
            'small units. They leave out any steady difference, which only max_weight = "auto" estimates.'
        )
