"""Refusals and failures. Only a `BadData` may say anything about the input's files or rows."""

from veilmark_engine.errors import BadInput, VeilmarkError

__all__ = [
    "BadData",
    "BadInput",
    "Conflict",
    "NotFound",
    "NotReady",
    "OverBudget",
    "StoreUnavailable",
    "VeilmarkError",
]


class BadData(BadInput):
    """The input cannot be read. The message may name a file or quote a value, so it is for the steward alone."""


class NotReady(BadInput):
    """The period's input is not complete yet. The scheduler waits; a run from the command line is refused."""


class NotFound(BadInput):
    """The store has no such run, result or dataset."""


class OverBudget(VeilmarkError):
    exit_code = 3


class Conflict(VeilmarkError):
    """That run or dataset exists with other settings."""

    exit_code = 4


class StoreUnavailable(VeilmarkError):
    """The store did not answer or refused a write. The same call may work later."""
