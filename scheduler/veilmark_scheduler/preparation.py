"""A run up to its charge: plan, prepare, check the input again, and commit."""

import itertools
import secrets

from veilmark_engine.weights import MAX_ROWS
from veilmark_scheduler.admission import check_binding, check_not_cancelled
from veilmark_scheduler.earlier_runs import earlier_runs
from veilmark_scheduler.input_files import find_input
from veilmark_scheduler.planner import MAX_RESULT_ROWS, draft_plan, with_plan_id
from veilmark_scheduler.uncharged import ChargingMark, is_abandoned
from veilmark_store.errors import BadData, NotReady, OverBudget
from veilmark_store.inputs.storage import pin
from veilmark_store.ledger import Ledger
from veilmark_store.ledger.sources import Sources
from veilmark_store.runs.events import Binding, Request, Verdict
from veilmark_store.runs.plan import Pins, Plan
from veilmark_store.runs.records import RunRecords, numbered
from veilmark_store.runs.tally import Tally
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec import Release
from veilmark_store.spec.statistic import Statistic

MAX_PLANS = 3  # of one request, while its input keeps changing


class Preparation:
    """One plan of a run. Several may be prepared at once, and the first to be charged is the run's."""

    def __init__(self, records: RunRecords, ledger: Ledger, release: Release, request: Request) -> None:
        self._records, self._ledger, self._release = records, ledger, release
        objects, run = records.objects, records.run
        found = find_input(release, run.period)
        self._sources = Sources(objects, release.dataset, found.listing)
        self._sources.check()
        draft, self._pins = draft_plan(release, run, found.files)
        draft = draft.model_copy(update={"earlier": earlier_runs(objects, release, run)})
        self._scheduled = request.trigger != "command" or release.schedule is not None
        self._reason, self._request = request.reason, request.number
        account = ledger.account_for(release.dataset)
        if str(run) not in account.charges:
            account.check_fits(draft.charge(scheduled=self._scheduled, reason=self._reason))
        self.plan = self._first_not_dropped(draft)
        objects.create(Pins.key(run, self.plan.id), self._pins.encode())
        objects.create(records.key(f"plan-{self.plan.id}"), self.plan.encode())
        self.workspace = Workspace.of_run(objects, run, self.plan.id)
        self._mark = ChargingMark(records, self.plan.id)

    def input_changed(self) -> bool:
        """Whether a new plan would read other files: some have arrived, changed or gone."""
        pinned = set(itertools.chain(*self._pins.groups))
        try:
            current = set(find_input(self._release, self._records.run.period).files)
        except NotReady:
            return True
        # A table that is written all the time would never be read. A snapshot is whole, so the last plan stays.
        if current != pinned and all(file.logged is not None for file in pinned | current) and self._is_last_plan():
            return any(pin(file.location) != file for file in pinned - current)
        return current != pinned

    def is_dropped(self) -> bool:
        return self._is_dropped(self.plan)

    def tally(self) -> Tally | None:
        """What the finished tasks read, or None if some of their output is gone."""
        tasks = [*self.plan.scan_tasks, *self.plan.weigh_tasks]
        if not set(tasks) <= self.workspace.progress().done:
            return None
        notes = self.workspace.done(tasks)
        return Tally.of(self._release, notes) if self.workspace.holds_output_of(notes) else None

    def check(self, tally: Tally) -> None:
        if self.input_changed():
            raise BadData(
                "the input changed while it was being read; run again once its writer has finished, "
                "or have the writer leave a marker and set dataset.ready"
            )
        for statistic in self._release.statistics:
            rows, most = tally.statistics[statistic.name]["counted"], self._most_rows(statistic)
            if rows > most:
                raise BadData(f"statistic {statistic.name!r} has {rows:,} rows; the limit is {most:,}")
        limit = self._release.dataset.max_dropped
        if tally.exceeds(limit):
            raise BadData(
                f"{tally.dropped_share:.1%} of the rows cannot be used, and max_dropped is {limit:g}; "
                "`veilmark check` says why"
            )

    def drop(self) -> None:
        """Discard this plan and its scratch, unless another process has approved it and may be charging it."""
        if not self._record_verdict(sealed=False):
            self.workspace.sweep()

    def commit(self) -> bool:
        """Charge the run unless it is charged or this plan is dropped, and tell whether that opened a new ledger."""
        if not self._record_verdict(sealed=True):
            return False
        dataset = self._release.dataset
        check_not_cancelled(self._records)
        self._sources.claim()
        opened = self._ledger.register(dataset)
        check_binding(self._records, self._records.settle("dataset", Binding(dataset=dataset.name)), self._release)
        try:
            if self._mark.place():
                self._ledger.charge(self.plan.charge(scheduled=self._scheduled, reason=self._reason))
            else:
                self._mark.lift()
        except OverBudget:
            self._mark.lift()
            raise
        return opened

    def _most_rows(self, statistic: Statistic) -> int:
        """The most input rows that the statistic may have.

        Synthetic rows are about as many as the real ones, and must fit in memory after the charge.
        """
        most_synthetic = len(self.plan.region_map.regions) * statistic.synthetic_rows_per_region
        return MAX_RESULT_ROWS if most_synthetic > MAX_RESULT_ROWS else MAX_ROWS

    def _is_last_plan(self) -> bool:
        started = f"{numbered('started', self._request)}-"
        return sum(name.startswith(started) for name in self._records.names()) >= MAX_PLANS

    def _record_verdict(self, *, sealed: bool) -> bool:
        """Approve or discard this plan, unless that is already decided. Return whether it stands approved."""
        return self._records.settle(f"verdict-{self.plan.id}", Verdict(sealed=sealed)).sealed

    def _is_dropped(self, plan: Plan) -> bool:
        verdict = self._records.get(f"verdict-{plan.id}", Verdict)
        refused = verdict is not None and not verdict.sealed
        return refused or is_abandoned(self._records, plan.id)

    def _first_not_dropped(self, draft: Plan) -> Plan:
        """Give the draft the first of its sequence of ids that has not been discarded."""
        salt = self._records.objects.settle(f"{self._records.run.scratch}/salt", secrets.token_bytes(32))
        plans = (with_plan_id(draft, self._pins, salt + str(generation).encode()) for generation in itertools.count())
        return next(plan for plan in plans if not self._is_dropped(plan))
