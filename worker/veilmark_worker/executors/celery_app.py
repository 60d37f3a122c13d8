"""Tasks on Celery, which only delivers them. The reconciler, not the broker, decides what runs again."""

import threading
import time
from collections.abc import Sequence
from typing import Any, Self
from urllib.parse import urlsplit

from celery import Celery
from celery.loaders.app import AppLoader
from kombu.exceptions import OperationalError
from kombu.utils.url import as_url

from veilmark_store.broker import connect, reaching_broker
from veilmark_store.leases import QUEUE, Leases
from veilmark_store.runs.tasks import Task, Trouble
from veilmark_worker.executors.turns import Turns

PERFORM = "veilmark.perform"


class _NoConfigModule(AppLoader):  # type: ignore[misc]
    def read_configuration(self, *_: object) -> None:
        """Load nothing, whatever CELERY_CONFIG_MODULE names."""


class _App(Celery):  # type: ignore[misc]
    """A Celery that ignores the environment, which may be set up for another application, such as Airflow.

    Celery lets CELERY_BROKER_URL, its READ and WRITE forms and CELERY_RESULT_BACKEND override every setting. Only a
    URL that is passed with the call comes before them.
    """

    backend_cls = "disabled"

    def __init__(self, url: str) -> None:
        # No fixups, which would start Django wherever DJANGO_SETTINGS_MODULE is set.
        super().__init__("veilmark", broker=url, loader=_NoConfigModule, fixups=[], set_as_current=False)
        self._url = url

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_read(self._url, **options)

    connection_for_write = connection = connection_for_read


def celery_app(broker: str) -> Celery:
    """An app on the very server and database that `connect` reaches, with the same checks of its certificate.

    Celery reads a URL by rules of its own, and by default accepts any certificate. So redis-py reads the URL for both.
    """
    parts, tls = connect(broker).get_connection_kwargs(), urlsplit(broker).scheme == "rediss"
    address = [parts.get(name) for name in ("port", "username", "password")]
    app = _App(as_url("redis", parts.get("host", "localhost"), *address, str(parts.get("db", 0))))
    checks = {name: value for name, value in parts.items() if name.startswith("ssl_")}
    app.conf.update(
        broker_use_ssl=tls and {"ssl_cert_reqs": "required", "ssl_check_hostname": True} | checks,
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


class _QueueCache(threading.local):
    queued: Turns | None = None  # the queue, read at most once after each `active`


class CeleryExecutor:
    """Sends tasks to Celery's workers. Threads may share one executor."""

    def __init__(self, broker: str) -> None:
        self.redis = connect(broker)
        self._leases = Leases(self.redis)
        self._app = celery_app(broker)
        self._cache = _QueueCache()

    def __enter__(self) -> Self:
        with reaching_broker():
            self.redis.ping()
        return self

    def __exit__(self, *_: object) -> None:
        self._app.close()
        self.redis.close()

    def active(self, tasks: Sequence[Task]) -> set[str]:
        self._cache.queued = None
        with reaching_broker():
            return self._leases.active([task.id for task in tasks])

    def send(self, task: Task) -> None:
        with reaching_broker(OperationalError):
            queued = self._cache.queued = self._cache.queued or Turns(self._leases.queued())
            # A message that still waits for a worker is marked afresh, and not sent twice.
            if self._leases.mark_sent(task.id) and task.id not in queued.ids:
                turn = queued.take(task)
                headers = {"sent_at": time.time(), "turn": turn}
                self._app.send_task(PERFORM, [task.model_dump(mode="json")], task_id=task.id, headers=headers)
                if turn < queued.last:
                    self._leases.move_to_its_turn(task.id)

    def trouble(self, task: Task) -> Trouble | None:
        with reaching_broker():
            return self._leases.take_trouble(task.id)

    def wait(self, seconds: float) -> None:
        time.sleep(seconds)
