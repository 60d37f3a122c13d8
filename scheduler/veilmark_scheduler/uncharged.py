"""Removing the true histograms of runs that were never charged.

Sweeping a plan that is being charged would leave a paid run with nothing to draw from. So a process marks a plan before
it charges it, and then looks for an abandonment; a sweeper abandons the plan, and then looks for a mark. Whichever
writes last sees the other, so they cannot both go on.
"""

import secrets
from collections.abc import Iterable
from datetime import timedelta

from veilmark_store.ledger import Ledger
from veilmark_store.objects import Objects
from veilmark_store.records import now
from veilmark_store.runs.events import Binding, Event
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import RunStatus
from veilmark_store.runs.workspace import Workspace

KEPT_AFTER_FAILURE = timedelta(days=7)
_MARK_LASTS = timedelta(days=1)  # after which its process is taken to have been killed


class ChargingMark:
    """One process's notice that it may be charging a plan."""

    def __init__(self, records: RunRecords, plan: str) -> None:
        self._records, self._plan = records, plan
        self._name = self._new_name()

    def place(self) -> bool:
        """Record that this process is about to charge the plan. Return False if the plan has been abandoned."""
        self._records.settle(f"charging-{self._name}", Event())
        return not is_abandoned(self._records, self._plan)

    def lift(self) -> None:
        """Say that this process has not charged the plan, and will not unless it places the mark again."""
        # Renamed first, since a write that seems to fail may have happened, and a lifted name protects nothing.
        lifted, self._name = self._name, self._new_name()
        self._records.settle(f"uncharged-{lifted}", Event())

    def _new_name(self) -> str:
        return f"{self._plan}-{secrets.token_hex(8)}"


def abandon(records: RunRecords, plan: str) -> None:
    """Discard a plan, even if it was approved for charging."""
    records.settle(f"abandoned-{plan}", Event())


def is_abandoned(records: RunRecords, plan: str) -> bool:
    return records.get(f"abandoned-{plan}", Event) is not None


def discard_uncharged(records: RunRecords) -> None:
    """Abandon the run's plans and sweep their scratch, unless one is charged or may be about to be."""
    plans = records.objects.folders(records.run.scratch)
    plans = [plan for plan in plans if records.objects.exists(records.key(f"plan-{plan}"))]
    if not plans or is_charged(records):
        return
    for plan in plans:
        abandon(records, plan)
    if not _is_being_charged(records) and not is_charged(records):
        for plan in plans:
            Workspace.of_run(records.objects, records.run, plan).sweep()


def expire_failed(objects: Objects, statuses: Iterable[RunStatus]) -> None:
    """Discard the uncharged scratch of runs that failed long ago. Until then it is kept, so that they can resume."""
    for status in statuses:
        if status.state == "failed" and now() - status.since > KEPT_AFTER_FAILURE:
            discard_uncharged(RunRecords(objects, status.run))


def is_charged(records: RunRecords) -> bool:
    binding = records.get("dataset", Binding)
    return binding is not None and str(records.run) in Ledger(records.objects, binding.dataset).account().charges


def _is_being_charged(records: RunRecords) -> bool:
    names = records.names()
    marks = [name for name in names if name.startswith("charging-")]
    standing = [name for name in marks if name.replace("charging-", "uncharged-") not in names]
    return any(now() - records.read(name, Event).at < _MARK_LASTS for name in standing)
