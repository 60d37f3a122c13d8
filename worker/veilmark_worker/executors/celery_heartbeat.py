"""A worker's heartbeat, which also restarts a worker that has stopped receiving messages."""

import logging
import os
import sys
import threading
from contextlib import suppress
from typing import NoReturn

import redis
from celery.worker import state

from veilmark_store.leases import HEARTBEAT_SECONDS, Leases

log = logging.getLogger("veilmark.worker")

DEAF_BEATS = 5
_STOP_SECONDS = 20


class Heartbeat:
    """Tells Redis that the worker is alive, and notices if it is deaf: connected, but receiving no messages.

    A restart of Redis can leave Celery so. A healthy idle worker takes a message at once, so one that stays idle while
    messages wait is restarted. Being idle, it loses no work.
    """

    def __init__(self, leases: Leases, worker: str) -> None:
        self._leases, self._worker = leases, worker
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self.deaf = False

    def start(self) -> None:
        with suppress(redis.RedisError):
            self._leases.beat(self._worker)
        self._thread.start()

    def stop(self) -> None:
        """Stop beating, and cancel any restart. Safe in a signal handler."""
        self.deaf = False
        self._stopped.set()

    def retire(self) -> None:
        self._stopped.set()
        with suppress(redis.RedisError):
            self._leases.retire(self._worker)

    def _beat(self) -> None:
        missed, accepted = 0, state.all_total_count[0]
        while missed < DEAF_BEATS:
            if self._stopped.wait(HEARTBEAT_SECONDS):
                return
            idle = not state.active_requests and accepted == state.all_total_count[0]
            accepted = state.all_total_count[0]
            try:
                self._leases.beat(self._worker)
                missed = missed + 1 if idle and self._leases.has_backlog() else 0
            except redis.RedisError:
                missed = 0
        log.warning("worker_deaf")
        self.deaf, state.should_stop = True, 0
        if not self._stopped.wait(_STOP_SECONDS):
            restart_process()


def restart_process() -> NoReturn:
    """Replace this process with a new run of its own command, so that no supervisor is needed."""
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
