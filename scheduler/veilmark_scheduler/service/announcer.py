"""A scheduler's deliveries to webhooks, on a thread that no run waits for."""

import logging
import time
from contextlib import suppress
from datetime import timedelta

import redis

from veilmark_scheduler import webhook
from veilmark_store.logs import public_cause
from veilmark_store.objects import Objects
from veilmark_store.records import now
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import RunStatus

log = logging.getLogger("veilmark.scheduler")

_COMMAND_HEAD_START = timedelta(seconds=15)
_MAX_PAUSE = 300


class Announcer:
    def __init__(self, connection: redis.Redis) -> None:
        self._redis = connection
        self._settled: dict[RunId, list[str]] = {}
        self._retries: dict[RunId, tuple[int, float]] = {}  # failures so far, and when to try again

    @property
    def failing(self) -> list[RunId]:
        return list(self._retries)

    def attend(self, objects: Objects, status: RunStatus, url: str | None) -> None:
        run, owed = status.run, webhook.unannounced(status)
        failures, due = self._retries.get(run, (0, 0))
        if not owed or owed == self._settled.get(run):
            self._retries.pop(run, None)
        elif time.monotonic() >= due:
            try:
                if self._announce(RunRecords(objects, run), status, url):
                    self._settled[run] = owed
            except Exception as error:
                self._retries[run] = (failures + 1, time.monotonic() + min(_MAX_PAUSE, 2 ** min(failures, 10)))
                log.warning("webhook_failed", extra={"run": str(run), "cause": public_cause(error)})

    def _announce(self, records: RunRecords, status: RunStatus, url: str | None) -> bool:
        url = url or webhook.address_of(records.objects, records.run.release)
        for notice in webhook.notices(records, status) if url else []:
            by_command = status.request.trigger == "command" or notice.name == "withdrawn"
            if (by_command and now() - notice.at < _COMMAND_HEAD_START) or not self._claim(notice):
                return False
            if url and f"announced-{notice.name}" not in records.names():
                webhook.deliver(records, notice, url)
                log.info("webhook_delivered", extra={"run": str(records.run), "state": notice.body["status"]})
        return True

    def _claim(self, notice: webhook.Notice) -> bool:
        """Whether this scheduler should send the notice. Redis picks one of several; without it, all of them send."""
        with suppress(redis.RedisError):
            return bool(self._redis.set(f"veilmark:announcing:{notice.body['id']}", 1, nx=True, ex=4))
        return True
