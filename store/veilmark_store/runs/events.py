"""The records under `runs/NAME/PERIOD/REVISION/`. None of them says anything of the input's files or rows."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from veilmark_store.records import Record, now

Trigger = Literal["command", "http", "calendar"]


class Event(Record):
    at: datetime = Field(default_factory=now)


class Request(Event):
    """One try at a run. A failed run is tried again under the next number, with fresh attempts for its tasks."""

    number: int
    trigger: Trigger
    reason: str | None = None
    writer: str
    spec: str | None = None  # a command's: tells whether a scheduler's spec would give the same run


class Waiting(Event):
    cause: str
    overdue_at: datetime
    next_step: str | None = None


class Started(Event):
    plan: str
    tasks: int


class Failure(Event):
    exit_code: int
    cause: str
    next_step: str


class Verdict(Event):
    """Whether a plan is approved for charging (`sealed`) or discarded. Only the first verdict is recorded."""

    sealed: bool


class Binding(Event):
    """The dataset whose ledger holds, or is about to hold, this run's charge."""

    dataset: str


class Outcome(Event):
    published: bool  # or else cancelled


class Finished(Event):
    seconds: float
    task_seconds: dict[str, float]  # summed by stage
    task_counts: dict[str, int]
    retries: int


class Withdrawal(Event):
    reason: str
