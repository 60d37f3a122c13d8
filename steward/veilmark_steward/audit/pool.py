"""The processes that conduct trials."""

import os
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager

import loky

from veilmark_store.errors import VeilmarkError
from veilmark_worker.executors.pool import MAX_PROCESSES, ONE_THREAD, follow_parent


@contextmanager
def process_pool() -> Iterator[Executor]:
    """A pool of processes for trials. On leaving the block, any trial that is still running is killed."""
    processes = min(MAX_PROCESSES, loky.cpu_count())
    pool = loky.ProcessPoolExecutor(processes, initializer=follow_parent, initargs=(os.getpid(),), env=ONE_THREAD)
    try:
        yield pool
    except BrokenExecutor:
        raise VeilmarkError("a process of the audit was killed, so there is no verdict; run it again") from None
    finally:
        pool.shutdown(kill_workers=True)
