"""The one loop behind every run: compare the plan with what the store holds, and send what is missing."""

from collections.abc import Sequence

from veilmark_scheduler.admission import charged_plan, check_not_cancelled
from veilmark_scheduler.dispatcher import Dispatcher
from veilmark_scheduler.next_steps import Origin
from veilmark_scheduler.outcomes import finish, record_failure, record_waiting
from veilmark_scheduler.preparation import MAX_PLANS, Preparation
from veilmark_scheduler.uncharged import abandon
from veilmark_store.errors import BadData, NotReady, Unavailable, VeilmarkError
from veilmark_store.holds import check_not_held
from veilmark_store.ledger import Account, Ledger
from veilmark_store.runs.events import Request, Started
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.records import RunRecords, numbered
from veilmark_store.runs.tally import Tally
from veilmark_store.runs.tasks import Executor, Task
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec import Release


class Observer:
    """Told of a run's progress. Only the steward's terminal may show a tally."""

    def progressed(self, stage: str, done: int, tasks: int) -> None:
        pass

    def prepared(self, tally: Tally) -> None:
        pass

    def opened_ledger(self, dataset: str) -> None:
        pass

    def charged(self, account: Account) -> None:
        pass


class Reconciler:
    """Drives one request. Any number of them may drive the same run, and any may be killed at any point."""

    def __init__(
        self,
        records: RunRecords,
        ledger: Ledger,
        release: Release,
        request: Request,
        executor: Executor,
        observer: Observer,
        origin: Origin | None = None,
    ) -> None:
        self._records, self._ledger, self._release, self._request = records, ledger, release, request
        self._executor, self._observer, self._origin = executor, observer, origin or Origin()
        self._preparation: Preparation | None = None
        self._charged: tuple[Plan, int] | None = None
        self._dispatchers: dict[str, Dispatcher] = {}

    def step(self) -> bool:
        """Do what can be done now, and tell whether the run is published.

        After `NotReady` or `Unavailable` it may be called again. Any other error is recorded, and ends the request.
        """
        try:
            if not self._records.is_published():
                self._advance()
                return False
        except Unavailable:
            raise
        except NotReady as waiting:
            record_waiting(self._records, self._release, self._request, waiting, self._origin)
            raise
        except VeilmarkError as error:
            # Whoever published first has swept the scratch that this step was reading.
            if not self._records.is_published():
                record_failure(self._records, self._request, error, self._origin)
                raise
        charged_plan(self._records, self._ledger, self._release)
        finish(self._records)
        return True

    def _advance(self) -> None:
        check_not_cancelled(self._records)
        check_not_held(self._records.objects, charged=self._find_charge())
        if not self._charged:
            self._prepare()
        if self._charged:
            plan, entry = self._charged
            if all(self._dispatch(plan, "privatize", tasks, entry) for tasks in plan.rounds):
                self._dispatch(plan, "publish", ["publish"], entry)

    def _find_charge(self) -> bool:
        """Look for the run's charge, whoever made it, and return whether there is one."""
        if self._charged is None:
            self._charged = charged_plan(self._records, self._ledger, self._release)
            if self._charged:
                self._observer.charged(self._ledger.account())
        return self._charged is not None

    def _prepare(self) -> None:
        """Advance the scan and weigh tasks. Once they are done, check what they read and charge the run."""
        if self._preparation is None or self._preparation.is_dropped():
            self._preparation = Preparation(self._records, self._ledger, self._release, self._request)
        preparation, plan = self._preparation, self._preparation.plan
        try:
            if not (self._dispatch(plan, "scan", plan.scan_tasks) and self._dispatch(plan, "weigh", plan.weigh_tasks)):
                return
            tally = preparation.tally()
            if tally is None:
                abandon(self._records, plan.id)
                return
            preparation.check(tally)
        except BadData:
            preparation.drop()
            self._preparation = None
            if self._find_charge() or (len(self._dispatchers) < MAX_PLANS and preparation.input_changed()):
                return
            raise
        self._observer.prepared(tally)
        if preparation.commit():
            self._observer.opened_ledger(self._release.dataset.name)
        self._find_charge()

    def _dispatch(self, plan: Plan, stage: str, names: Sequence[str], entry: int = 0) -> bool:
        """Send those of the named tasks that are missing, and return whether all are done."""
        objects, run, request = self._records.objects, self._records.run, self._request.number
        if plan.id not in self._dispatchers:
            self._records.settle(
                f"{numbered('started', request)}-{plan.id}", Started(plan=plan.id, tasks=plan.task_count)
            )
            self._dispatchers[plan.id] = Dispatcher(Workspace.of_run(objects, run, plan.id), self._executor)
        dispatcher = self._dispatchers[plan.id]
        template = Task(
            store=objects.url,
            run=run,
            plan=plan.id,
            request=request,
            name=stage,
            entry=entry,
            priority=self._release.priority,
        )
        complete = dispatcher.advance(template, names)
        if not complete:
            self._observer.progressed(stage, len(dispatcher.done), plan.task_count)
        return complete
