"""The scheduler without its HTTP: it keeps the specs, fires the calendar and hands open requests to their lanes."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import redis

from veilmark_scheduler.calendar import added_at, due_periods
from veilmark_scheduler.outcomes import finish
from veilmark_scheduler.service import claims
from veilmark_scheduler.service.announcer import Announcer
from veilmark_scheduler.service.catalog import Catalog, Held
from veilmark_scheduler.service.jobs import Context, Lane
from veilmark_scheduler.service.tables import TableCache
from veilmark_scheduler.service.watch import Snapshot, Watch
from veilmark_scheduler.uncharged import expire_failed
from veilmark_store.errors import NotFound
from veilmark_store.leases import Leases
from veilmark_store.logs import public_cause
from veilmark_store.periods import period_label
from veilmark_store.records import now
from veilmark_store.runs.events import Request
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import RunStatus
from veilmark_store.runs.tasks import Executor
from veilmark_store.view import View

log = logging.getLogger("veilmark.scheduler")

_TICK_SECONDS = 0.5
_SWEEP_SECONDS = 60


class Scheduler:
    """Drives the runs of the specs in a catalog. Its state is in the store, so any number may run, or be killed."""

    def __init__(self, catalog: Catalog, executor: Executor, connection: redis.Redis) -> None:
        self.catalog, self.leases, self.view = catalog, Leases(connection), View(connection)
        self.connection, self.announcer, self.tables = connection, Announcer(connection), TableCache()
        self._context = Context(catalog, executor, self.view)
        self._lock = threading.Lock()
        self._watches: dict[str, Watch] = {}
        self._lanes: dict[tuple[str, str], Lane] = {}
        self._acted_on: dict[str, Snapshot] = {}
        self._swept: dict[str, float] = {}
        self._stopped = threading.Event()

    def start(self, url: str | None = None) -> None:
        """Refuses a store that ignores create-if-absent. `url` is where the scheduler can be reached."""
        self._context.url = url or self._context.url
        self.catalog.refresh()
        for watch in self.watches():
            watch.raise_if_unfit()
        for duty in (self._tick, self._announce):
            threading.Thread(target=self._repeat, args=(duty,), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        for watch in list(self._watches.values()):
            watch.stop()

    def watch(self, store: str) -> Watch:
        with self._lock:
            if store not in self._watches:
                self._watches[store] = Watch(store)
                self._watches[store].start()
            return self._watches[store]

    def watches(self) -> list[Watch]:
        return [self.watch(store) for store in sorted(self.catalog.stores())]

    def watch_of(self, release: str) -> Watch:
        return self._watch_in_use(self.catalog.store_of_release(release), f"no release {release[:100]!r}")

    def watch_of_dataset(self, dataset: str) -> Watch:
        return self._watch_in_use(self.catalog.store_of_dataset(dataset), f"no dataset {dataset[:100]!r}")

    def trigger(self, name: str, period: str, revision: int, reason: str | None) -> tuple[RunStatus, bool]:
        """Start a run, or find it; and tell whether this call started it."""
        held = self.catalog.find(name)
        run, watch = RunId(name, period_label(held.release, period), revision), self.watch(held.store)
        watch.check()
        records = RunRecords(watch.objects, run)
        found = next((each for each in watch.statuses.all(name, run.period) if each.run == run), None)
        if new := claims.trigger(records, found, held.release, reason):
            _log_request(run, new)
        status = watch.statuses.one(name, run.period, revision)
        if request := claims.request_to_drive(records, status, held.release):
            self._lane(held).take(records, request, hurry=True)
        return status, new is not None

    def delay_of(self, run: RunId) -> str | None:
        """What keeps this scheduler from advancing an open run, if anything does."""
        jobs = (lane.jobs.get(run) for lane in list(self._lanes.values()))
        return next((job.trouble for job in jobs if job), None)

    def delays(self) -> dict[RunId, float]:
        """For how many seconds each delayed run has been held up."""
        jobs = [job for lane in list(self._lanes.values()) for job in list(lane.jobs.values())]
        return {job.records.run: job.delay_seconds for job in jobs if job.trouble}

    def _watch_in_use(self, store: str, missing: str) -> Watch:
        if store not in self.catalog.stores():
            raise NotFound(f"the scheduler holds {missing}")
        return self.watch(store)

    def _lane(self, held: Held) -> Lane:
        key, watch = (held.store, held.release.dataset.name), self.watch(held.store)
        with self._lock:
            if key not in self._lanes:
                self._lanes[key] = Lane(self._context, watch.hurry)
            return self._lanes[key]

    def _repeat(self, duty: Callable[[], None]) -> None:
        while not self._stopped.wait(_TICK_SECONDS):
            with _logging_errors():
                duty()

    def _tick(self) -> None:
        self.catalog.refresh()
        for watch in self.watches():
            snapshot = watch.snapshot
            if watch.trouble is None and snapshot is not self._acted_on.get(watch.objects.url):
                self._acted_on[watch.objects.url] = snapshot
                with _logging_errors():
                    self._act_on(watch, snapshot)

    def _act_on(self, watch: Watch, snapshot: Snapshot) -> None:
        """Request the runs that are due, resume the open ones, sweep scratch, and copy budgets to Redis."""
        watch.check()
        held_here = {name: held for name, held in self.catalog.held.items() if held.store == watch.objects.url}
        periods = {(status.run.release, status.run.period) for status in snapshot.runs}
        for name, held in held_here.items():
            with _logging_errors(release=name):
                self._request_due_runs(watch, held, periods)
        for status in snapshot.runs:
            if status.finished is None:
                with _logging_errors(run=str(status.run)):
                    self._resume(RunRecords(watch.objects, status.run), status, held_here.get(status.run.release))
        self._sweep(watch, snapshot)
        for summary in snapshot.budgets.values():
            self.view.copy_summary(summary)

    def _request_due_runs(self, watch: Watch, held: Held, periods: set[tuple[str, str]]) -> None:
        release = held.release
        for period in due_periods(release, added_at(watch.objects, release), now()) if release.schedule else ():
            records = RunRecords(watch.objects, RunId(release.name, period))
            # The calendar makes only request 1, which can be created once, however many schedulers try.
            if (release.name, period) not in periods and (request := records.request_after(0, "calendar", None)):
                _log_request(records.run, request)
                self._lane(held).take(records, request)

    def _resume(self, records: RunRecords, status: RunStatus, held: Held | None) -> None:
        if status.state in ("published", "withdrawn"):
            # Whoever drove it has had time to finish, and must have been killed first.
            if (now() - status.since).total_seconds() > 10:
                finish(records)
        elif held and (request := claims.request_to_drive(records, status, held.release)):
            self._lane(held).take(records, request)

    def _sweep(self, watch: Watch, snapshot: Snapshot) -> None:
        """Remove the confidential scratch that a kill left behind a run that is over, or that has expired."""
        if time.monotonic() >= self._swept.get(watch.objects.url, 0):
            self._swept[watch.objects.url] = time.monotonic() + _SWEEP_SECONDS
            with_scratch = {"/".join(key.split("/")[:5]) for key in watch.objects.keys("private/runs")}
            for status in snapshot.runs:
                if (status.finished or status.state == "cancelled") and status.run.scratch in with_scratch:
                    watch.objects.sweep(status.run.scratch)
            expire_failed(watch.objects, (status for status in snapshot.runs if status.run.scratch in with_scratch))

    def _announce(self) -> None:
        for watch in self.watches():
            for status in watch.snapshot.runs if watch.trouble is None else ():
                held = self.catalog.held.get(status.run.release)
                self.announcer.attend(watch.objects, status, held.release.webhook if held else None)


def _log_request(run: RunId, request: Request) -> None:
    log.info("run_requested", extra={"run": str(run), "request": request.number, "trigger": request.trigger})


@contextmanager
def _logging_errors(**fields: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("duty_failed", extra={**fields, "cause": public_cause(error)})
