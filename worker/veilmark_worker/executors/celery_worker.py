"""A Celery worker."""

import os
import socket
from contextlib import suppress
from importlib import import_module
from typing import Any

import loky
import redis
from celery import signals

from veilmark_store.broker import connect
from veilmark_store.leases import Leases
from veilmark_store.logs import log_as_json
from veilmark_store.runs.tasks import Task
from veilmark_worker.executors.celery_app import PERFORM, celery_app
from veilmark_worker.executors.pool import ONE_THREAD
from veilmark_worker.tasks import log, perform


def run_worker(broker: str, store: str | None, processes: int | None) -> int:
    """With a `store`, the worker uses no other, whatever a message says. Returns its exit code."""
    log_as_json()
    os.environ.update(ONE_THREAD)
    # Imported before the children are forked, so that no task pays for it.
    for module in ("prepare", "privatize", "publish"):
        import_module(f"veilmark_worker.{module}")
    app, leases = celery_app(broker), Leases(connect(broker))

    def deliver(message: dict[str, Any]) -> None:
        task = Task.model_validate(message | ({"store": store} if store else {}))
        with suppress(redis.RedisError), leases.holding(task.id) as held:
            if held and (cause := perform(task)):
                leases.note_trouble(task.id, cause)

    signals.setup_logging.connect(lambda **_: None, weak=False)  # stops Celery from setting up its own
    signals.worker_ready.connect(lambda **_: log.info("worker_ready"), weak=False)
    app.task(name=PERFORM, shared=False)(deliver)
    worker = app.Worker(
        hostname=f"veilmark-{os.getpid()}@{socket.gethostname()}",
        concurrency=processes or loky.cpu_count(),
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
