"""Telling an outage or a full disk, which will pass, from a fault in a task's input or code."""

import errno
import os
from collections.abc import Iterator

from veilmark_store.errors import Unavailable
from veilmark_store.logs import public_cause
from veilmark_store.runs.tasks import Trouble

_FULL = (errno.ENOSPC, errno.EDQUOT)
_DISK_IS_FULL = "a worker's temporary disk is full; free some space, or point its TMPDIR at a larger disk"


def trouble_of(error: BaseException) -> Trouble:
    """The error's cause in words for a log. Readers of input wrap what they meet, so the whole chain is searched."""
    for each in _chain(error):
        if isinstance(each, Unavailable):
            return Trouble(cause=str(each), passing=True)
        if _means_a_full_disk(each):
            return Trouble(cause=_DISK_IS_FULL, passing=True)
    return Trouble(cause=public_cause(error))


def comes_from_a_full_disk(error: BaseException) -> bool:
    return any(map(_means_a_full_disk, _chain(error)))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _means_a_full_disk(error: BaseException) -> bool:
    """Whether the error reports a full disk.

    DuckDB gives no error number, so its message is matched. No cell's text can begin such a message.
    """
    if isinstance(error, OSError) and error.errno in _FULL:
        return True
    line = str(error).partition("\n")[0]
    failed_to_write = line.startswith("IO Error") and line.endswith(tuple(map(os.strerror, _FULL)))
    return failed_to_write or line.startswith("Out of Memory Error: failed to offload data block")
