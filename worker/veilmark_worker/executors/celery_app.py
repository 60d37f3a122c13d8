"""Tasks on Celery, which only delivers them. The reconciler, not the broker, decides what runs again."""

import threading
import time
from collections.abc import Sequence
from typing import Any, Self

from celery import Celery
from kombu.exceptions import OperationalError

from veilmark_store.broker import connect, reaching_broker
from veilmark_store.leases import QUEUE, Leases
from veilmark_store.runs.tasks import Task

PERFORM = "veilmark.perform"


def celery_app(broker: str) -> Celery:
    app = Celery("veilmark", broker=broker, set_as_current=False)
    app.conf.update(
        task_default_queue=QUEUE,
        task_serializer="json",
        accept_content=["json"],
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "socket_timeout": 10,
            "socket_connect_timeout": 5,
            "health_check_interval": 10,
            # Leases tell what has died. An ack that goes through Redis can fail, and then its slot is never freed.
            "ack_emulation": False,
        },
    )
    return app


class _Seen(threading.local):
    queued: set[str] | None = None  # read at most once after each `active`


class CeleryExecutor:
    """Threads may share one."""

    def __init__(self, broker: str) -> None:
        self.redis = connect(broker)
        self._leases = Leases(self.redis)
        self._app = celery_app(broker)
        self._seen = _Seen()

    def __enter__(self) -> Self:
        with reaching_broker():
            self.redis.ping()
        return self

    def __exit__(self, *_: object) -> None:
        self._app.close()
        self.redis.close()

    def active(self, tasks: Sequence[Task]) -> set[str]:
        self._seen.queued = None
        with reaching_broker():
            return self._leases.active([task.id for task in tasks])

    def send(self, task: Task) -> None:
        with reaching_broker(OperationalError):
            if self._seen.queued is None:
                self._seen.queued = {headers.get("id", "") for headers in self._leases.queued()}
            # A message that still waits for a worker is marked afresh, and not sent twice.
            if self._leases.mark_sent(task.id) and task.id not in self._seen.queued:
                message: dict[str, Any] = task.model_dump(mode="json")
                self._app.send_task(PERFORM, [message], task_id=task.id, headers={"sent_at": time.time()})

    def trouble(self, task: Task) -> str | None:
        with reaching_broker():
            return self._leases.take_trouble(task.id)

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)
