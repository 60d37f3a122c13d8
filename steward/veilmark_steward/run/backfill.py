"""`--period A..B`: several periods in order, after their whole cost has been shown."""

from collections.abc import Callable, Iterator
from typing import Any

from veilmark_scheduler.pricing import Quote, quote
from veilmark_steward.terminal import notice
from veilmark_store.errors import OverBudget, VeilmarkError
from veilmark_store.objects import Objects
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import Release


def describe(cost: Quote) -> str:
    paid = len(cost.periods) - len(cost.unpaid)
    runs = f"{len(cost.unpaid)} to charge" + (f", {paid} paid for already" if paid else "")
    where = "the busiest month of " if cost.budget_scope == "month" else ""
    after = "; OVER BUDGET" if cost.remaining_after is None else f"; {cost.remaining_after} afterwards"
    return (
        f"{cost.release} from {cost.periods[0]} to {cost.periods[-1]} costs ε = {cost.cost} in all ({runs}).\n"
        f"  Budget: {where}dataset {cost.dataset} has {cost.remaining} left of {cost.budget}{after}"
    )


def backfill(cost: Quote, publish: Callable[[str], dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Each period's summary. A run may use the ones before it, so the first that fails ends the backfill."""
    if cost.refusal:
        raise OverBudget(cost.refusal)
    if cost.warning:
        notice(f"WARNING: {cost.warning}")
    for done, period in enumerate(cost.periods):
        try:
            yield publish(period)
        except VeilmarkError as error:
            error.add_note(
                f"(The backfill stopped at {period}, after {done} of {len(cost.periods)} periods. "
                "The same command resumes it, and charges nothing twice.)"
            )
            raise


def warn_of_revision(objects: Objects, release: Release, run: RunId) -> None:
    """Tell the steward if this run is a revision that leaves too little for a later one."""
    scheduled = release.schedule is not None
    if run.revision > 1 and (warning := quote(objects, release, run.period, run.revision, scheduled=scheduled).warning):
        notice(f"WARNING: {warning}")
