"""A run up to its charge: plan, prepare, check the input again, and commit."""

import itertools
import secrets

from veilmark_engine.weights import MAX_ROWS
from veilmark_scheduler.admission import check_binding, check_not_cancelled
from veilmark_scheduler.input_files import find_input
from veilmark_scheduler.planner import MAX_RESULT_ROWS, draft_plan, named
from veilmark_store.errors import BadData
from veilmark_store.inputs.listing import list_input
from veilmark_store.ledger import Ledger
from veilmark_store.ledger.sources import Sources
from veilmark_store.runs.events import Binding, Event, Request, Verdict
from veilmark_store.runs.plan import Pins, Plan
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.tally import Tally
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec import Release
from veilmark_store.spec.statistic import Statistic


class Preparation:
    """One plan. Until it is charged it binds nothing, and another may win."""

    def __init__(self, records: RunRecords, ledger: Ledger, release: Release, request: Request) -> None:
        self._records, self._ledger, self._release = records, ledger, release
        objects, run = records.objects, records.run
        found = find_input(release, run.period)
        self._sources = Sources(objects, release.dataset, found.listing)
        self._sources.check()
        draft, self._pins = draft_plan(release, run, found.files)
        self._scheduled = request.trigger != "command" or release.schedule is not None
        self._reason = request.reason
        account = ledger.account_for(release.dataset)
        if str(run) not in account.charges:
            account.check_fits(draft.charge(scheduled=self._scheduled, reason=self._reason))
        self.plan = self._first_not_dropped(draft)
        objects.create(Pins.key(run, self.plan.id), self._pins.encode())
        objects.create(records.key(f"plan-{self.plan.id}"), self.plan.encode())
        self.workspace = Workspace.of_run(objects, run, self.plan.id)

    def input_changed(self) -> bool:
        return not set(itertools.chain(*self._pins.groups)) <= set(list_input(self._release.dataset.path).files)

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
            raise BadData("the input changed while it was being read")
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
        """Sweep the scratch, unless someone else has sealed this plan and may be charging it."""
        if not self._settle(sealed=False):
            self.workspace.sweep()

    def abandon(self) -> None:
        """Make way for a new plan. Unlike a verdict, this can follow a seal."""
        self._records.settle(f"abandoned-{self.plan.id}", Event())

    def commit(self) -> bool:
        """Charge the run unless it is charged or this plan is dropped, and tell whether that opened a new ledger."""
        if not self._settle(sealed=True):
            return False
        dataset = self._release.dataset
        check_not_cancelled(self._records)
        self._sources.claim()
        opened = self._ledger.register(dataset)
        check_binding(self._records, self._records.settle("dataset", Binding(dataset=dataset.name)), self._release)
        # If this is over budget the scratch stays, since another request may still be allowed to charge it.
        self._ledger.charge(self.plan.charge(scheduled=self._scheduled, reason=self._reason))
        return opened

    def _most_rows(self, statistic: Statistic) -> int:
        """Synthetic rows are about as many as the real ones, and must fit in memory after the charge."""
        most_synthetic = len(self.plan.region_map.regions) * statistic.synthetic_rows_per_region
        return MAX_RESULT_ROWS if most_synthetic > MAX_RESULT_ROWS else MAX_ROWS

    def _settle(self, *, sealed: bool) -> bool:
        return self._records.settle(f"verdict-{self.plan.id}", Verdict(sealed=sealed)).sealed

    def _is_dropped(self, plan: Plan) -> bool:
        verdict = self._records.get(f"verdict-{plan.id}", Verdict)
        refused = verdict is not None and not verdict.sealed
        return refused or self._records.get(f"abandoned-{plan.id}", Event) is not None

    def _first_not_dropped(self, draft: Plan) -> Plan:
        salt = self._records.objects.settle(f"{self._records.run.scratch}/salt", secrets.token_bytes(32))
        plans = (named(draft, self._pins, salt + str(generation).encode()) for generation in itertools.count())
        return next(plan for plan in plans if not self._is_dropped(plan))
