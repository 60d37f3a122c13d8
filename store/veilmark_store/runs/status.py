"""Runs' states, derived from their records."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, TypeVar

from veilmark_store.errors import NotFound, Unavailable, VeilmarkError
from veilmark_store.objects import Objects
from veilmark_store.records import Record, now
from veilmark_store.runs.events import Failure, Finished, Outcome, Request, Started, Waiting, Withdrawal
from veilmark_store.runs.identity import RunId, check_names
from veilmark_store.runs.records import RunRecords, last_request, numbered
from veilmark_store.runs.workspace import Workspace

State = Literal["queued", "waiting", "overdue", "running", "published", "withdrawn", "failed", "cancelled"]
OPEN_STATES: tuple[State, ...] = ("queued", "waiting", "overdue", "running")
PUBLISHED_STATES: tuple[State, ...] = ("published", "withdrawn")
_WAIT = "Complete the input, or cancel the run."  # the next step for older records, which name none
R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class RunStatus:
    run: RunId
    state: State
    request: Request
    since: datetime
    cause: str | None = None
    next_step: str | None = None
    exit_code: int | None = None
    tasks: int | None = None
    tasks_done: int | None = None
    finished: Finished | None = None
    records: tuple[str, ...] = ()  # the names of the records that this was derived from

    def summary(self) -> dict[str, Any]:
        return {
            "release": self.run.release,
            "period": self.run.period,
            "revision": self.run.revision,
            "status": self.state,
            "since": self.since.isoformat(timespec="seconds"),
            "trigger": self.request.trigger,
            "reason": self.request.reason,
            **{key: getattr(self, key) for key in ("cause", "next_step", "exit_code", "tasks", "tasks_done")},
        }


def newest_of(statuses: list[RunStatus], release: str, period: str, revision: int | None) -> RunStatus:
    """That revision among one period's runs, or else the newest."""
    found = [status for status in statuses if revision in (None, status.run.revision)]
    if not found:
        raise NotFound(f"there is no run of {release} for {period}" + (f", revision {revision}" if revision else ""))
    return found[-1]


class StatusReader:
    """Derives runs' states from the store. Records never change, so it caches each one that it reads."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._known: dict[str, Any] = {}
        self._ended: dict[str, RunStatus] = {}

    def all(self, release: str | None = None, period: str | None = None) -> list[RunStatus]:
        scope = [name for name in (release, period if release else None) if name is not None]
        check_names(*scope)
        listed = self._record_names(scope)
        found = (self._cached_status(folder, listed[folder]) for folder in listed if last_request(listed[folder]))
        return sorted((status for status in found if period in (None, status.run.period)), key=lambda each: each.run)

    def readable(self) -> tuple[list[RunStatus], list[str]]:
        """Every run that can be read, and what is wrong with the others."""
        statuses, problems, listed = [], [], self._record_names([])
        self._read_ahead(listed)
        for folder, names in listed.items():
            try:
                if last_request(names):
                    statuses.append(self._cached_status(folder, names))
            except Unavailable:
                raise
            except VeilmarkError as error:
                problems.append(str(error))
            except ValueError:
                problems.append(f"runs/{folder} holds files that Veilmark did not write; move them out of the store")
        return sorted(statuses, key=lambda each: each.run), problems

    def one(self, release: str, period: str, revision: int | None = None) -> RunStatus:
        """That revision, or else the newest."""
        return newest_of(self.all(release, period), release, period, revision)

    def _record_names(self, scope: list[str]) -> dict[str, list[str]]:
        names: dict[str, list[str]] = defaultdict(list)
        for key in self._objects.keys("/".join(["runs", *scope])):
            folder, _, name = key.removeprefix("runs/").rpartition("/")
            names[folder].append(name.removesuffix(".json"))
        return names

    def _read_ahead(self, listed: dict[str, list[str]]) -> None:
        """Fetch finished runs' records together, which a bucket does in parallel. `_status` reports any fault."""
        wanted: dict[str, type[Record]] = {}
        with suppress(VeilmarkError, ValueError):
            for folder, names in listed.items():
                if "finished" in names and f"{folder}/finished" not in self._known:
                    wanted[f"{folder}/{numbered('request', last_request(names))}"] = Request
                    wanted[f"{folder}/outcome"], wanted[f"{folder}/finished"] = Outcome, Finished
            for key, data in zip(wanted, self._objects.read_many([f"runs/{key}.json" for key in wanted]), strict=True):
                self._known[key] = wanted[key].decode(data, key)

    def _cached_status(self, folder: str, names: list[str]) -> RunStatus:
        status = self._ended.get(folder)
        if status is None or status.records != tuple(names):
            status = replace(self._status(RunId.parse(folder), names), records=tuple(names))
            if status.finished or status.state == "cancelled":
                self._ended[folder] = status
        return status

    def _status(self, run: RunId, names: list[str]) -> RunStatus:
        def read(name: str, kind: type[R]) -> R:
            key = f"{run}/{name}"
            if key not in self._known:
                self._known[key] = RunRecords(self._objects, run).read(name, kind)
            record: R = self._known[key]
            return record

        number = last_request(names)
        request = read(numbered("request", number), Request)
        finished = read("finished", Finished) if "finished" in names else None
        if "withdrawn" in names:
            withdrawal = read("withdrawn", Withdrawal)
            return RunStatus(run, "withdrawn", request, withdrawal.at, withdrawal.reason, finished=finished)
        if "outcome" in names:
            outcome = read("outcome", Outcome)
            if not outcome.published:
                return RunStatus(run, "cancelled", request, outcome.at)
            if finished or self._objects.exists(run.manifest):
                return RunStatus(run, "published", request, outcome.at, finished=finished)
        if numbered("failure", number) in names:
            failure = read(numbered("failure", number), Failure)
            return RunStatus(run, "failed", request, failure.at, failure.cause, failure.next_step, failure.exit_code)
        if starts := [read(name, Started) for name in names if name.startswith(numbered("started", number))]:
            started = max(starts, key=lambda start: start.at)
            done = len(Workspace.of_run(self._objects, run, started.plan).progress().done)
            return RunStatus(run, "running", request, started.at, tasks=started.tasks, tasks_done=done)
        if waits := [read(name, Waiting) for name in names if name.startswith(numbered("waiting", number))]:
            waiting = max(waits, key=lambda wait: wait.at)
            state: State = "overdue" if now() >= waiting.overdue_at else "waiting"
            return RunStatus(run, state, request, request.at, waiting.cause, waiting.next_step or _WAIT)
        return RunStatus(run, "queued", request, request.at)
