"""Running one task, and ending its process if the task is cancelled or passes its time limit."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from veilmark_store.errors import VeilmarkError
from veilmark_store.runs.tasks import Task, Trouble
from veilmark_worker.executors.temporary import own_temporary_folder, remove_own_folder
from veilmark_worker.tasks import is_unwanted, log, log_fields
from veilmark_worker.troubles import trouble_of

TIME_LIMIT_SECONDS = 4 * 3600
_CHECK_SECONDS = 4


def deliver(
    perform: Callable[[Task], Trouble | None], task: Task, time_limit: float = TIME_LIMIT_SECONDS
) -> Trouble | None:
    try:
        with own_temporary_folder(), _exit_if_unwanted(task, time.monotonic() + time_limit):
            return perform(task)
    except OSError as error:
        return trouble_of(error)


@contextmanager
def _exit_if_unwanted(task: Task, deadline: float) -> Iterator[None]:
    """End this process once the task is unwanted or overdue. Nothing gentler stops a long call into a library."""
    ended, ending = threading.Event(), threading.Lock()

    def watch() -> None:
        while not ended.wait(_CHECK_SECONDS):
            cause = _reason_to_stop(task, deadline)
            with ending:  # so that a slow check cannot end the process during its next task
                if cause and not ended.is_set():
                    log.warning("task_stopped", extra=log_fields(task) | {"cause": cause})
                    remove_own_folder()
                    os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        with ending:
            ended.set()


def _reason_to_stop(task: Task, deadline: float) -> str | None:
    if time.monotonic() >= deadline:
        return "it passed its time limit"
    with suppress(VeilmarkError):
        if is_unwanted(task):
            return "its run was cancelled"
    return None
