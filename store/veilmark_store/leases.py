"""What Redis knows of tasks. All of it may be lost: a task then runs twice, which is harmless.

veilmark:queue          list: Celery's messages
veilmark:sent:TASK      set when a task is sent, and deleted when a worker takes it
veilmark:lease:TASK     held, and renewed, by the process that runs the task
veilmark:trouble:TASK   why a worker could not reach the task's store
veilmark:workers        sorted set: each worker, by the time of its last heartbeat
"""

import json
import secrets
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

import redis

QUEUE = "veilmark:queue"
LEASE_SECONDS = 15
SENT_SECONDS = 20
WORKERS = "veilmark:workers"
HEARTBEAT_SECONDS = 3

_RENEW = "if (redis.call('get', KEYS[1]) or ARGV[1]) == ARGV[1] then redis.call('setex', KEYS[1], ARGV[2], ARGV[1]) end"
_RELEASE = "if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) end"


class Leases:
    def __init__(self, connection: redis.Redis) -> None:
        self._redis = connection

    def active(self, tasks: Sequence[str]) -> set[str]:
        """Those that are running, or were sent and are not lost."""
        keys = [f"veilmark:{kind}:{task}" for task in tasks for kind in ("sent", "lease")]
        found = cast(list[bytes | None], self._redis.mget(keys))
        return {task for task, sent, lease in zip(tasks, found[::2], found[1::2], strict=True) if sent or lease}

    def mark_sent(self, task: str) -> bool:
        """False if another reconciler has just done so."""
        return bool(self._redis.set(f"veilmark:sent:{task}", 1, nx=True, ex=SENT_SECONDS))

    def queued(self) -> list[dict[str, Any]]:
        """The headers of the messages that no worker has taken, newest first."""
        return [json.loads(message)["headers"] for message in cast(list[bytes], self._redis.lrange(QUEUE, 0, -1))]

    def backlog(self) -> tuple[int, float]:
        """How many messages wait for a worker, and for how many seconds the oldest has."""
        with self._redis.pipeline() as pipeline:
            pipeline.llen(QUEUE)
            pipeline.lindex(QUEUE, -1)
            depth, oldest = pipeline.execute()
        sent = json.loads(oldest)["headers"].get("sent_at") if oldest else None
        return depth, max(0.0, time.time() - sent) if sent else 0.0

    def beat(self, worker: str) -> None:
        now = self._clock()
        self._redis.zadd(WORKERS, {worker: now})
        self._redis.zremrangebyscore(WORKERS, 0, now - LEASE_SECONDS)

    def retire(self, worker: str) -> None:
        self._redis.zrem(WORKERS, worker)

    def live_workers(self) -> int:
        return self._redis.zcount(WORKERS, self._clock() - LEASE_SECONDS, "+inf")

    @contextmanager
    def holding(self, task: str) -> Iterator[bool]:
        """Yields False to a duplicate, which should exit."""
        key, holder = f"veilmark:lease:{task}", secrets.token_hex(8)
        with self._redis.pipeline() as pipeline:
            pipeline.set(key, holder, nx=True, ex=LEASE_SECONDS)
            pipeline.delete(f"veilmark:sent:{task}")
            taken, _ = pipeline.execute()
        if not taken:
            yield False
            return
        ended = threading.Event()
        renewer = threading.Thread(target=self._renew, args=(key, holder, ended), daemon=True)
        renewer.start()
        try:
            yield True
        finally:
            ended.set()
            renewer.join()
            with suppress(redis.RedisError):
                self._redis.eval(_RELEASE, 1, key, holder)

    def note_trouble(self, task: str, cause: str) -> None:
        self._redis.set(f"veilmark:trouble:{task}", cause, ex=600)

    def take_trouble(self, task: str) -> str | None:
        cause = cast(bytes | None, self._redis.getdel(f"veilmark:trouble:{task}"))
        return cause.decode() if cause else None

    def _clock(self) -> int:
        """Redis's, so that the machines' clocks need not agree."""
        return self._redis.time()[0]

    def _renew(self, key: str, holder: str, ended: threading.Event) -> None:
        while not ended.wait(LEASE_SECONDS / 5):
            with suppress(redis.RedisError):
                self._redis.eval(_RENEW, 1, key, holder, str(LEASE_SECONDS))
