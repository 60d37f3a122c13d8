"""Driving open requests: one reconciler for each, on one thread for each dataset."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass

from veilmark_scheduler import webhook
from veilmark_scheduler.dispatcher import TaskFailed
from veilmark_scheduler.next_steps import Origin
from veilmark_scheduler.outcomes import record_failure
from veilmark_scheduler.reconciler import Observer, Reconciler
from veilmark_scheduler.service.catalog import Catalog, Held
from veilmark_store.errors import NotReady, Unavailable, VeilmarkError
from veilmark_store.ledger import Ledger
from veilmark_store.logs import is_same_trouble, public_cause
from veilmark_store.published import Published
from veilmark_store.runs.events import Binding, Request
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.records import RunRecords, last_request, numbered
from veilmark_store.runs.tasks import Executor
from veilmark_store.spec import Release
from veilmark_store.view import View

log = logging.getLogger("veilmark.scheduler")

_POLL_SECONDS = 0.1
_MAX_WAITING_PAUSE = 30
_MAX_CRASHES = 5
_MAX_FAILED_STARTS = 20  # rounds in which no worker could start a task: about four minutes


@dataclass
class Context:
    catalog: Catalog
    executor: Executor
    view: View
    url: str = "http://127.0.0.1:8080"  # where the scheduler listens, for the commands that it suggests


class Job:
    """One request. It ends once the request is over or replaced, or its release is no longer held."""

    def __init__(self, context: Context, records: RunRecords, request: Request) -> None:
        self.records, self.request = records, request
        self.due = self._began = time.monotonic()
        self.trouble: str | None = None
        self._troubled_since = self._began
        self._context = context
        self._held: Held | None = None
        self._reconciler: Reconciler | None = None
        self._follows_charge = self._waiting = False
        self._crashes = self._failed_starts = 0

    @property
    def delay_seconds(self) -> float:
        """For how long trouble or a pause has held the run up."""
        return time.monotonic() - self._troubled_since if self.trouble else 0

    def step(self, ledger_of: Callable[[str], Ledger]) -> bool:
        """Advance the run and set when it is next due. Return whether the job has ended."""
        before = time.monotonic()
        try:
            if self._advance(ledger_of):
                return True
            self.trouble, self._waiting = None, False
            pause = min(1.0, max(_POLL_SECONDS, 10 * (time.monotonic() - before)))
        except NotReady as waiting:
            if not self._waiting:
                self._log(logging.INFO, "run_waiting", cause=waiting.cause)
            # Each check lists the input, so checks grow rarer the longer the wait.
            self.trouble, self._waiting = None, True
            pause = max(1.0, min(_MAX_WAITING_PAUSE, (before - self._began) / 4), 20 * (time.monotonic() - before))
        except Exception as error:
            if self._gives_up(error):
                return True
            pause = 2
        self.due = time.monotonic() + pause
        return False

    def _advance(self, ledger_of: Callable[[str], Ledger]) -> bool:
        records, number = self.records, self.request.number
        held, names = self._context.catalog.held.get(records.run.release), records.names()
        if not names:
            raise Unavailable(f"the store {records.objects.url} has lost this run; restore or mount it")
        if held is None or held.store != records.objects.url or records.is_cancelled():
            return True
        if last_request(names) != number or numbered("failure", number) in names:
            return True
        reconciler = self._reconciler_for(held, "dataset" in names, ledger_of)
        if not reconciler.step():
            return False
        self._context.view.copy_results(Published.of(records.objects, records.run))
        self._log(logging.INFO, "run_published")
        return True

    def _reconciler_for(self, held: Held, bound: bool, ledger_of: Callable[[str], Ledger]) -> Reconciler:
        """The run's reconciler.

        Until the charge it follows the current spec, and then the settings that were paid for.
        """
        release = None
        if held is not self._held:
            webhook.subscribe(self.records, held.release)
            release = None if self._follows_charge else held.release
        if bound and not self._follows_charge and (paid_for := self._charged_release(ledger_of)):
            release, self._follows_charge = paid_for.model_copy(update={"priority": held.release.priority}), True
        if release:
            ledger, executor = ledger_of(release.dataset.name), self._context.executor
            self._reconciler = Reconciler(
                self.records, ledger, release, self.request, executor, Observer(), self._origin()
            )
        self._held = held
        assert self._reconciler
        return self._reconciler

    def _origin(self) -> Origin:
        catalog = self._context.catalog
        held = catalog.held.get(self.records.run.release)
        return Origin(str(catalog.folder.absolute() / held.file) if held else None, self._context.url)

    def _charged_release(self, ledger_of: Callable[[str], Ledger]) -> Release | None:
        account = ledger_of(self.records.read("dataset", Binding).dataset).account()
        if (found := account.charges.get(str(self.records.run))) is None:
            return None
        release = self.records.read(f"plan-{found[1].plan}", Plan).release
        self._log(logging.INFO, "run_charged", entry=found[0])
        return release.model_copy(update={"dataset": release.dataset.model_copy(update={"budget": account.budget})})

    def _gives_up(self, error: Exception) -> bool:
        """Count the error. If it ends the request, record the failure and return True."""
        cause = public_cause(error)
        if isinstance(error, Unavailable):
            self._failed_starts += error.lasting
            failure: VeilmarkError | None = error if self._failed_starts >= _MAX_FAILED_STARTS else None
        elif isinstance(error, VeilmarkError):
            failure = error
        else:
            self._crashes += 1
            self._held, self._follows_charge = None, False  # the next step starts from the store alone
            crash = TaskFailed(f"the scheduler failed {self._crashes} times: {cause}", traceback.format_exc())
            failure = crash if self._crashes >= _MAX_CRASHES else None
        if failure is None:
            if not is_same_trouble(cause, self.trouble):
                self._log(logging.WARNING, "run_delayed", cause=cause)
            if self.trouble is None:
                self._troubled_since = time.monotonic()
            self.trouble = cause
            return False
        if not self.records.is_published():
            record_failure(self.records, self.request, failure, self._origin())
        self._log(logging.ERROR, "run_failed", cause=cause)
        return True

    def _log(self, level: int, event: str, **fields: object) -> None:
        log.log(level, event, extra={"run": str(self.records.run), "request": self.request.number, **fields})


class Lane:
    """A thread that runs one dataset's jobs, oldest period first.

    A ledger is not safe to share between threads, and a slow input then delays no other dataset.
    """

    def __init__(self, context: Context, ended: Callable[[], None]) -> None:
        self._context, self._ended = context, ended
        self._ledgers: dict[str, Ledger] = {}
        self._changed = threading.Condition()
        self.jobs: dict[RunId, Job] = {}
        threading.Thread(target=self._work, daemon=True).start()

    def take(self, records: RunRecords, request: Request, *, hurry: bool = False) -> None:
        with self._changed:
            job = self.jobs.get(records.run)
            if job is None or job.request.number < request.number:
                self.jobs[records.run] = Job(self._context, records, request)
            elif hurry:
                job.due = min(job.due, time.monotonic())
            self._changed.notify()

    def _work(self) -> None:
        while True:
            for job in self._due_jobs():
                if self._step(job):
                    with self._changed:
                        if self.jobs.get(job.records.run) is job:
                            del self.jobs[job.records.run]
                    self._ended()

    def _due_jobs(self) -> list[Job]:
        with self._changed:
            soonest = min((job.due for job in self.jobs.values()), default=None)
            self._changed.wait(None if soonest is None else max(0, soonest - time.monotonic()))
            return [job for _, job in sorted(self.jobs.items()) if job.due <= time.monotonic()]

    def _step(self, job: Job) -> bool:
        def ledger_of(name: str) -> Ledger:
            return self._ledgers.setdefault(name, Ledger(job.records.objects, name))

        try:
            return job.step(ledger_of)
        except Exception as error:
            # Not even the failure could be recorded, so the request is still open.
            log.warning("run_delayed", extra={"run": str(job.records.run), "cause": public_cause(error)})
            job.due = time.monotonic() + 5
            return False
