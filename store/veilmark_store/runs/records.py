"""Reading and writing one run's records."""

import secrets
from contextlib import suppress
from typing import TypeVar

from veilmark_store.errors import Conflict, NotFound, Unavailable
from veilmark_store.objects import Objects
from veilmark_store.records import Record
from veilmark_store.runs.events import Outcome, Request, Trigger, Withdrawal
from veilmark_store.runs.identity import RunId

R = TypeVar("R", bound=Record)


def numbered(kind: str, request: int) -> str:
    return f"{kind}-{request:06}"


def last_request(names: list[str]) -> int:
    return max((int(name.removeprefix("request-")) for name in names if name.startswith("request-")), default=0)


class RunRecords:
    def __init__(self, objects: Objects, run: RunId) -> None:
        self.objects, self.run = objects, run

    def key(self, name: str) -> str:
        return f"{self.run.records}/{name}.json"

    def names(self) -> list[str]:
        return [key.rpartition("/")[2].removesuffix(".json") for key in self.objects.keys(self.run.records)]

    def get(self, name: str, kind: type[R]) -> R | None:
        data = self.objects.get(self.key(name))
        return None if data is None else kind.decode(data, self.key(name))

    def read(self, name: str, kind: type[R]) -> R:
        return kind.decode(self.objects.read(self.key(name)), self.key(name))

    def settle(self, name: str, record: R) -> R:
        """Store the record unless one of that name exists, and return whichever is stored."""
        return type(record).decode(self.objects.settle(self.key(name), record.encode()), self.key(name))

    def request(self, trigger: Trigger, reason: str | None, spec: str | None = None) -> tuple[Request, bool]:
        """Ask for the run, and tell whether the request is new.

        Schedulers share a request until it fails. A command takes its own, since no lease tells it of other
        commands' tasks, and their attempts must not count against it.
        """
        while True:
            names = self.names()
            last = last_request(names)
            if trigger != "command" and last and numbered("failure", last) not in names:
                return self.read(numbered("request", last), Request), False
            if request := self.request_after(last, trigger, reason, spec):
                return request, True

    def request_after(self, last: int, trigger: Trigger, reason: str | None, spec: str | None = None) -> Request | None:
        """Create the request that follows number `last`. Return None if someone else created it first."""
        offer = Request(number=last + 1, trigger=trigger, reason=reason, writer=secrets.token_hex(8), spec=spec)
        return offer if self.settle(numbered("request", last + 1), offer).writer == offer.writer else None

    def is_published(self) -> bool:
        return self.objects.exists(self.run.manifest)

    def is_cancelled(self) -> bool:
        outcome = self.get("outcome", Outcome)
        return outcome is not None and not outcome.published

    def is_over(self) -> bool:
        return self.is_published() or self.is_cancelled()

    def cancel(self) -> None:
        """Stop the run for good. A charge stays."""
        if not self.names():
            raise NotFound(f"the store has no run {self.run}")
        if self.settle("outcome", Outcome(published=False)).published:
            raise Conflict(f"{self.run} is published and cannot be cancelled; `veilmark withdraw` flags it")
        with suppress(Unavailable):
            self.objects.sweep(self.run.scratch)

    def withdraw(self, reason: str) -> None:
        """Flag a published run. Its files and its charge stay, since readers may have seen them."""
        if not self.is_published():
            raise NotFound(f"{self.run} is not published, so there is nothing to withdraw")
        withdrawal = self.settle("withdrawn", Withdrawal(reason=reason))
        self.objects.create(f"{self.run.published}/withdrawn.json", withdrawal.encode())

    def keep_details(self, request: int, details: str) -> str:
        """Store what only the steward may read about a failure, and return its key."""
        key = f"private/failures/{self.run}/{request}.txt"
        self.objects.create(key, details.encode(errors="backslashreplace"))
        return key
