"""A Celery worker."""

import logging
import os
import socket
from contextlib import suppress
from importlib import import_module
from typing import Any

import loky
import redis
from celery import signals
from celery.exceptions import WorkerLostError

from veilmark_store.broker import connect
from veilmark_store.leases import Leases
from veilmark_store.logs import log_as_json
from veilmark_store.runs.tasks import Task
from veilmark_worker.executors.celery_app import PERFORM, celery_app
from veilmark_worker.executors.celery_heartbeat import Heartbeat, restart_process
from veilmark_worker.executors.delivery import deliver
from veilmark_worker.executors.pool import ONE_THREAD
from veilmark_worker.tasks import log, log_fields, perform


def run_worker(broker: str, store: str | None, processes: int | None, time_limit: float) -> int:
    """Run a worker until it is stopped, and return its exit code. Given a `store`, it uses no other."""
    _log_only_json()
    os.environ.update(ONE_THREAD)
    # Imported before the children are forked, so that no task pays for it.
    for module in ("prepare", "calibrate", "privatize", "publish"):
        import_module(f"veilmark_worker.{module}")
    app, leases = celery_app(broker), Leases(connect(broker))

    def receive(message: dict[str, Any]) -> None:
        task = Task.model_validate(message | ({"store": store} if store else {}))
        with suppress(redis.RedisError), leases.holding(task.id) as held:
            if held and (trouble := deliver(perform, task, time_limit)):
                leases.note_trouble(task.id, trouble)

    def on_ready(**_: object) -> None:
        heartbeat.start()
        log.info("worker_ready")

    name = f"veilmark-{os.getpid()}@{socket.gethostname()}"
    heartbeat = Heartbeat(Leases(connect(broker)), name)
    signals.task_failure.connect(_log_lost)
    signals.worker_ready.connect(on_ready, weak=False)
    signals.worker_shutting_down.connect(lambda **_: heartbeat.stop(), weak=False)
    app.task(name=PERFORM, shared=False)(receive)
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
        restart_process()
    log.info("worker_stopped")
    return int(worker.exitcode or 0)


def _log_only_json() -> None:
    log_as_json()
    signals.setup_logging.connect(lambda **_: None, weak=False)  # stops Celery from setting up its own
    # This one tells of a killed child, and passes nothing on to the root.
    logging.getLogger("multiprocessing").handlers = list(logging.root.handlers)
    # Celery's remarks on stopping go to standard output.
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)


def _log_lost(args: list[Any], exception: BaseException, **_: object) -> None:
    """Log a task whose process was killed. Celery's own line names neither the run nor the task."""
    if isinstance(exception, WorkerLostError):
        log.warning("task_lost", extra=log_fields(Task.model_validate(args[0])) | {"cause": "its process was killed"})
