"""Refusing a spec that contradicts what the store already holds."""

from veilmark_store.errors import Conflict
from veilmark_store.ledger import Ledger
from veilmark_store.runs.events import Binding
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.records import RunRecords
from veilmark_store.spec import Release


def charged_plan(records: RunRecords, ledger: Ledger, release: Release) -> tuple[Plan, int] | None:
    """The plan that this run's charge names, with the entry's number, if it has been charged."""
    if binding := records.get("dataset", Binding):
        check_binding(records, binding, release)
    found = ledger.account_for(release.dataset).charges.get(str(records.run))
    if found is None:
        return None
    number, charge = found
    plan = records.read(f"plan-{charge.plan}", Plan)
    if differences := plan.release.differences(release):
        raise Conflict(
            f"{records.run} was already charged with other settings ({', '.join(differences[:8])}); "
            f"restore them to get its answer, or {_next_revision(records)}"
        )
    return plan, number


def check_binding(records: RunRecords, binding: Binding, release: Release) -> None:
    """Refuse a spec that names another dataset than the one that this run is charged to."""
    if binding.dataset != release.dataset.name:
        raise Conflict(f"{records.run} already belongs to dataset {binding.dataset}, not {release.dataset.name}")


def check_not_cancelled(records: RunRecords) -> None:
    if records.is_cancelled():
        raise Conflict(f"{records.run} was cancelled; {_next_revision(records)}")


def _next_revision(records: RunRecords) -> str:
    return f"pay for a new answer with --revision {records.run.revision + 1} --reason TEXT"
