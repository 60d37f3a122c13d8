"""Refusals and failures. Only a `BadData` may say anything about the input's files or rows."""

from veilmark_engine.errors import BadInput, VeilmarkError

__all__ = [
    "BadData",
    "BadInput",
    "Conflict",
    "NotFound",
    "NotReady",
    "OverBudget",
    "SpecMismatch",
    "Unavailable",
    "VeilmarkError",
]


class BadData(BadInput):
    """The input cannot be read. The message may name a file or quote a value, so it is for the steward alone."""

    public_cause = "the input was refused"


class SpecMismatch(BadData):
    """The spec names a path or a column that is not there. `public_cause` says so in the spec's own words alone."""

    def __init__(self, details: str, public_cause: str) -> None:
        super().__init__(details, public_cause)
        self.details, self.public_cause = details, public_cause

    def __str__(self) -> str:
        return self.details


class NotReady(BadInput):
    """The period's input is not complete yet. The run stays on record as waiting."""

    status = "waiting"

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(code, cause)
        self.code, self.cause = code, cause

    def __str__(self) -> str:
        return f"the run is waiting, and nothing was charged: {self.cause}"


class NotFound(BadInput):
    """The store has no such run, result or dataset."""


class OverBudget(VeilmarkError):
    exit_code = 3
    dataset = enough = ""  # the least budget of that dataset that would allow the run


class Conflict(VeilmarkError):
    """That run or dataset exists with other settings."""

    exit_code = 4


class Unavailable(VeilmarkError):
    """The store, the input's bucket or the broker did not answer, or refused. The same call may work later."""

    lasting = False  # set where it has been tried again already


class Delayed(Unavailable):
    """A run cannot go on for now, because of its surroundings or a pause. It uses no attempt, and goes on by itself."""
