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
from veilmark_worker.executors.celery_heartbeat import Heartbeat, start_afresh
from veilmark_worker.executors.pool import ONE_THREAD
from veilmark_worker.tasks import log, perform


def run_worker(broker: str, store: str | None, processes: int | None) -> int:
    """With a `store`, the worker uses no other, whatever a message says. Returns its exit code."""
    log_as_json()
    # Celery's remarks on stopping go to standard output, and would be the only lines that are not JSON.
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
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

    def on_ready(**_: object) -> None:
        heartbeat.start()
        log.info("worker_ready")

    name = f"veilmark-{os.getpid()}@{socket.gethostname()}"
    heartbeat = Heartbeat(Leases(connect(broker)), name)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # stops Celery from setting up its own
    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: heartbeat.stop(), weak=False)
    app.task(name=PERFORM, shared=False)(deliver)
    worker = app.Worker(
        hostname=name,
        concurrency=processes or loky.cpu_count(),
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    heartbeat.retire()
    if heartbeat.deaf:
        start_afresh()
    log.info("worker_stopped")
    return int(worker.exitcode or 0)
