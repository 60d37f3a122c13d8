"""Driving one run to its end from this process."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from veilmark_scheduler.admission import charged_plan, check_not_cancelled
from veilmark_scheduler.next_steps import Origin
from veilmark_scheduler.outcomes import finish, record_failure
from veilmark_scheduler.presence import Presence, spec_digest
from veilmark_scheduler.reconciler import Observer, Reconciler
from veilmark_scheduler.uncharged import expire_failed
from veilmark_scheduler.webhook import subscribe
from veilmark_steward.run.announcing import announce
from veilmark_steward.terminal import notice
from veilmark_store.errors import Delayed, NotReady, Unavailable, VeilmarkError
from veilmark_store.ledger import Ledger
from veilmark_store.logs import is_same_trouble
from veilmark_store.objects import Objects, probe
from veilmark_store.published import Published
from veilmark_store.runs.events import Request
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import StatusReader
from veilmark_store.runs.tasks import Executor
from veilmark_store.spec import Release

_POLL_SECONDS = 0.05
_READY_POLL_SECONDS = 2
_PATIENCE_SECONDS = 30  # with a store or broker that has stopped answering
_DELAY_PATIENCE_SECONDS = 300  # with a pause, or with tasks that their surroundings hold up


class LedgerNotice(Observer):
    """Tells the steward when a run opens a new ledger, since that starts a fresh budget."""

    def __init__(self, store: str) -> None:
        self._store = store

    def opened_ledger(self, dataset: str) -> None:
        print(f"Opened a new ledger for dataset {dataset} at {self._store}/ledger/{dataset}", file=sys.stderr)


def drive(
    objects: Objects,
    release: Release,
    run: RunId,
    observer: Observer,
    *,
    reason: str | None = None,
    broker: str | None = None,
    processes: int | None = None,
    wait: float = 0,
    spec_file: str | os.PathLike[str] | None = None,
    executor: Executor | None = None,
) -> tuple[Published, bool]:
    """The published run, and whether it had been published before. Runs that share an `executor` share its start."""
    records, ledger = RunRecords(objects, run), Ledger(objects, release.dataset.name)
    broker = broker or os.environ.get("VEILMARK_BROKER")
    origin = Origin(None if spec_file is None else os.path.abspath(spec_file))
    repeated = records.is_published()
    charged_plan(records, ledger, release)
    try:
        if repeated:
            with suppress(Unavailable):  # a reader may be unable to write
                finish(records)
        else:
            check_not_cancelled(records)
            with nullcontext(executor) if executor else executor_for(broker, processes) as executor:
                probe(objects)
                subscribe(records, release)
                _expire_other_runs(objects, run)
                request, _ = records.request("command", reason, spec_digest(release))
                reconciler = Reconciler(records, ledger, release, request, executor, observer, origin)
                _drive_to_end(records, request, reconciler, executor, wait, origin)
    finally:
        if broker:
            _fill_view(broker, records, ledger)
        if release.webhook:
            announce(records, release.webhook)
    return Published.of(objects, run), repeated


def _expire_other_runs(objects: Objects, run: RunId) -> None:
    """Do for this release what a scheduler does for all. A fault in another run's records must not stop this one."""
    with suppress(VeilmarkError):
        for period in objects.folders(f"private/runs/{run.release}"):
            expire_failed(objects, (each for each in StatusReader(objects).all(run.release, period) if each.run != run))


def _drive_to_end(
    records: RunRecords, request: Request, reconciler: Reconciler, executor: Executor, wait: float, origin: Origin
) -> None:
    presence = Presence(records, request)

    def step() -> bool:
        presence.pulse()
        return reconciler.step()

    try:
        poll(step, executor, wait)
    except NotReady:
        presence.leave()
        raise
    except (KeyboardInterrupt, Unavailable) as stop:
        with suppress(Unavailable):
            record_failure(records, request, VeilmarkError(str(stop) or "The run was interrupted."), origin)
        raise


@contextmanager
def executor_for(broker: str | None, processes: int | None = None) -> Iterator[Executor]:
    if broker:
        from veilmark_worker.executors.celery_app import CeleryExecutor

        with CeleryExecutor(broker) as celery:
            yield celery
    else:
        from veilmark_worker.executors.pool import PoolExecutor

        with PoolExecutor(processes) as pool:
            yield pool


def poll(step: Callable[[], bool], executor: Executor, wait: float = 0) -> None:
    """Call `step` until it is done, waiting up to `wait` seconds for the input to be ready."""
    began = answered = time.monotonic()
    told = None
    while True:
        before = time.monotonic()
        try:
            if step():
                return
        except NotReady:
            if time.monotonic() - began >= wait:
                raise
            time.sleep(_READY_POLL_SECONDS)
        except Unavailable as error:
            patience = _DELAY_PATIENCE_SECONDS if isinstance(error, Delayed) else _PATIENCE_SECONDS
            if error.lasting or time.monotonic() - answered >= max(patience, wait):
                raise
            if not is_same_trouble(str(error), told):
                notice(f"Waiting for up to {max(patience, wait):g} s, since {(told := str(error))}")
            time.sleep(1)
            continue
        answered = time.monotonic()
        # Slow steps are spaced out, so that polling stays a small part of a run.
        executor.wait(min(1.0, max(_POLL_SECONDS, 10 * (answered - before))))


def _fill_view(broker: str, records: RunRecords, ledger: Ledger) -> None:
    from veilmark_store.broker import connect
    from veilmark_store.view import View

    with suppress(Unavailable), connect(broker) as connection:
        if (account := ledger.account()).is_open:
            View(connection).copy_spending(account)
        if records.is_published():
            View(connection).copy_results(Published.of(records.objects, records.run))
