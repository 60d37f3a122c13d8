"""The message that sends a task, and what an executor does with it."""

from collections.abc import Sequence
from typing import Protocol

from veilmark_store.records import Record
from veilmark_store.runs.identity import RunId

MAX_ATTEMPTS = 5
STUDY_PREFIX = "study-"  # begins the id of a study's plan, and never that of a run's


class Task(Record):
    """The message that asks for one task. It holds only keys, and a worker finds all else in the store."""

    store: str
    run: RunId
    plan: str
    request: int
    name: str  # such as scan-0, weigh-3, privatize-1-12 or publish
    entry: int = 0  # the number of the ledger entry that paid for this task's noise, or that notes its study
    priority: int = 0

    @property
    def id(self) -> str:
        return f"{self.plan}.{self.name}"

    @property
    def turn_length(self) -> float:
        """How far each task moves its run back in the queue. At priority p a run gets p + 1 turns for each one at 0."""
        return 1 / (1 + self.priority) if self.priority >= 0 else 1 - self.priority

    @property
    def is_study(self) -> bool:
        return self.plan.startswith(STUDY_PREFIX)


class Trouble(Record):
    """The error that kept a worker from recording a task's outcome in the store."""

    cause: str  # fit for logs
    passing: bool = False  # an outage or a full disk, so the task is tried again for as long as it takes


def stage_of(name: str) -> str:
    return name.partition("-")[0]


class Executor(Protocol):
    """Delivers tasks. It may lose or repeat any of them; the store decides what is done."""

    def active(self, tasks: Sequence[Task]) -> set[str]:
        """The ids of those that are queued or running."""

    def send(self, task: Task) -> None: ...

    def trouble(self, task: Task) -> Trouble | None:
        """Return and clear the error that kept a worker from recording this task, if any."""

    def wait(self, seconds: float) -> None:
        """Pause for up to that long, or less if a task is known to have ended."""
