"""A snapshot of one store, refreshed on its own thread so that a store that hangs delays no request for metrics."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from veilmark_store.customer_tokens import CustomerTokens, TokenChange
from veilmark_store.errors import BadInput, NotFound, Unavailable, VeilmarkError
from veilmark_store.ledger import Ledger, datasets
from veilmark_store.ledger.entries import Entry
from veilmark_store.logs import is_same_trouble, public_cause
from veilmark_store.objects import open_objects, probe
from veilmark_store.periods import Period
from veilmark_store.published import Manifest, Published
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords, numbered
from veilmark_store.runs.status import RunStatus, StatusReader
from veilmark_store.studies import Accuracy, stand_in_accuracy

log = logging.getLogger("veilmark.scheduler")

_EVERY_SECONDS = 3
_RECENT_SECONDS = 1
_PATIENCE_SECONDS = 3
_HUNG_SECONDS = 20
_HUNG = "the store does not answer"


@dataclass(frozen=True)
class Snapshot:
    runs: list[RunStatus] = field(default_factory=list)
    budgets: dict[str, dict[str, Any]] = field(default_factory=dict)  # `Account.summary`, by dataset
    latest: dict[str, Manifest] = field(default_factory=dict)  # each release's newest run that is not withdrawn
    studies: list[Accuracy] = field(default_factory=list)  # of stand-in data only
    problems: list[str] = field(default_factory=list)  # records that cannot be read


class Watch:
    def __init__(self, store: str) -> None:
        self.objects = open_objects(store)
        self.statuses = StatusReader(self.objects)
        self.snapshot = Snapshot()
        self._ledgers: dict[str, Ledger] = {}
        self._ledger_lock = threading.Lock()
        self._manifests: dict[RunId, Published] = {}
        self._tokens, self._tokens_read, self._token_lock = CustomerTokens(self.objects), 0.0, threading.Lock()
        self._stale_at = 0.0
        self._probed = self._stopped = False
        self._probe_tried = threading.Event()
        self._refusal: BadInput | None = None
        self._known_key: str | None = None
        self._failure: str | None = "the store has not answered yet"
        self._reading_since: float | None = None
        self._begun = self._ended = 0
        self._wanted, self._progress = threading.Event(), threading.Condition()

    def start(self) -> None:
        threading.Thread(target=self._keep_reading, daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        self._wanted.set()

    @property
    def trouble(self) -> str | None:
        return self._failure or (_HUNG if self._is_hung() else None)

    def hurry(self) -> None:
        self._stale_at = 0.0
        self._wanted.set()

    def fresh(self) -> Snapshot:
        """A snapshot begun after this call or, if that takes long, the last one."""
        with self._progress:
            wanted = self._begun + 1
            self._wanted.set()
            self._progress.wait_for(lambda: self._ended >= wanted, _PATIENCE_SECONDS)
        return self.snapshot

    def recent(self) -> Snapshot:
        """A snapshot for callers without a token. It is refreshed so seldom that they cannot overload the store."""
        return self.fresh() if time.monotonic() >= self._stale_at else self.snapshot

    def published(self, run: RunId) -> Published:
        """A published run. Its manifest never changes, so it is read once."""
        if run not in self._manifests:
            self._manifests[run] = Published.of(self.objects, run)
        return self._manifests[run]

    def readable_manifests(self, runs: list[RunId]) -> dict[RunId, Published]:
        """Those of the runs whose manifests can be had now. New ones are fetched together, unless the store is away."""
        new = [run for run in runs if run not in self._manifests and self.trouble is None]
        with suppress(Unavailable):
            with suppress(VeilmarkError):
                for run, data in zip(new, self.objects.read_many([run.manifest for run in new]), strict=True):
                    self._manifests[run] = Published(self.objects, run, Manifest.decode(data, run.manifest))
            for run in new:  # one by one, if any was missing or damaged
                with _noting([]):
                    self.published(run)
        return {run: self._manifests[run] for run in runs if run in self._manifests}

    def holder_of(self, secret: str) -> TokenChange | None:
        """The customer's token with that secret, by a reading of the store that began after this call."""
        asked = time.monotonic()
        if not self._token_lock.acquire(timeout=_HUNG_SECONDS if self.trouble is None else 1):
            raise Unavailable(_HUNG)
        try:
            if self._tokens_read < asked:  # callers that waited together share one reading
                began = time.monotonic()
                self.check()
                self._tokens.refresh()
                self._tokens_read = began
            return self._tokens.holder_of(secret)
        finally:
            self._token_lock.release()

    def raise_if_unfit(self) -> None:
        """Raise if the store ignores create-if-absent.

        This waits a while for the first probe. A store that cannot be reached passes, and is probed when it returns.
        """
        self._probe_tried.wait(_HUNG_SECONDS)
        if self._refusal:
            raise self._refusal

    def check(self) -> None:
        """Raise unless it is safe to ask for a run here."""
        if self._is_hung():
            raise Unavailable(_HUNG)
        self._check()

    def _check(self) -> None:
        # An unmounted folder looks like a new store, whose ledger would start again from nothing.
        if self._known_key and not self.objects.exists(self._known_key) and not self.objects.folders("runs"):
            remedy = "restore or mount it, or restart the scheduler to begin a new one"
            raise Unavailable(f"the store {self.objects.url} has lost its runs; {remedy}")
        if not self._probed:
            self._probe()
        if self._refusal:
            raise Unavailable(str(self._refusal))

    def _probe(self) -> None:
        try:
            probe(self.objects)
            self._probed = True
        except BadInput as refusal:
            self._refusal, self._probed = refusal, True
        finally:
            self._probe_tried.set()

    def _is_hung(self) -> bool:
        since = self._reading_since
        return since is not None and time.monotonic() - since > _HUNG_SECONDS

    def budget(self, dataset: str) -> dict[str, Any]:
        """The summary of a dataset's account, read from the ledger now and never from the snapshot."""
        with self._ledger_lock:
            ledger = self._ledgers.get(dataset) or Ledger(self.objects, dataset)
            summary = ledger.open_account().summary()
            self._ledgers[dataset] = ledger
            return summary

    def ledger_entries(self, dataset: str) -> list[Entry]:
        with suppress(NotFound):
            self.budget(dataset)  # reads what is new
            with self._ledger_lock:
                return list(self._ledgers[dataset].chain.links)
        return []

    def _keep_reading(self) -> None:
        while not self._stopped:
            with self._progress:
                self._wanted.clear()
                self._begun += 1
            self._reading_since = began = time.monotonic()
            self._refresh()
            self._reading_since, took = None, time.monotonic() - began
            self._stale_at = time.monotonic() + max(_RECENT_SECONDS, 10 * took)
            with self._progress:
                self._ended += 1
                self._progress.notify_all()
            self._wanted.wait(min(30, max(_EVERY_SECONDS, 20 * took)))

    def _refresh(self) -> None:
        try:
            self._check()
            self.snapshot, self._failure = self._read(), None
        except Exception as error:
            if not is_same_trouble(cause := public_cause(error), self._failure):
                log.warning("store_unavailable", extra={"cause": cause})
            self._failure = cause

    def _read(self) -> Snapshot:
        runs, problems = self.statuses.readable()
        if runs:
            self._known_key = RunRecords(self.objects, runs[0].run).key(numbered("request", runs[0].request.number))
        snapshot = Snapshot(runs, problems=problems)
        for name in datasets(self.objects):
            with _noting(problems), suppress(NotFound):
                snapshot.budgets[name] = self.budget(name)
        published = sorted((each for each in runs if each.state == "published"), key=recency)
        for name, run in {each.run.release: each.run for each in published}.items():
            with _noting(problems):
                snapshot.latest[name] = self.published(run).manifest
        with _noting(problems):
            snapshot.studies.extend(stand_in_accuracy(self.objects))
        return snapshot


def recency(status: RunStatus) -> tuple[datetime, int]:
    """Orders runs from old to new. A label such as `week-9` has no order, so there the time of publication decides."""
    with suppress(BadInput):
        return Period.parse(status.run.period).end, status.run.revision
    return status.since, status.run.revision


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except Unavailable:
        raise
    except VeilmarkError as error:
        problems.append(str(error))
