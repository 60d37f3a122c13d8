"""What Redis knows of tasks. All of it may be lost: a task then runs twice, which is harmless.

veilmark:queue          list: Celery's messages, in order of turn, with the next at the right
veilmark:sent:TASK      set when a task is sent, and deleted when a worker takes it
veilmark:lease:TASK     held, and renewed, by the process that runs the task
veilmark:setback:TASK   the trouble that kept a worker from recording the task
veilmark:running        sorted set: each leased task, by the time at which it started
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

from veilmark_store.runs.tasks import Trouble

QUEUE = "veilmark:queue"
LEASE_SECONDS = 15
SENT_SECONDS = 20
WORKERS = "veilmark:workers"
RUNNING = "veilmark:running"
HEARTBEAT_SECONDS = 3

_RENEW = "if (redis.call('get', KEYS[1]) or ARGV[1]) == ARGV[1] then redis.call('setex', KEYS[1], ARGV[2], ARGV[1]) end"
_RELEASE = """
if redis.call('get', KEYS[1]) == ARGV[1] then redis.call('del', KEYS[1]) redis.call('zrem', KEYS[2], ARGV[2]) end
"""
_MOVE_TO_ITS_TURN = """
local messages, own, turn, later = redis.call('lrange', KEYS[1], 0, -1)
for _, message in ipairs(messages) do
  local its_turn = tonumber(string.match(message, '"turn": ?([^,}]+)')) or 0
  if not own then
    if string.find(message, ARGV[1], 1, true) then own, turn = message, its_turn end
  elseif its_turn > turn then later = message end
end
if later then
  redis.call('lrem', KEYS[1], 1, own)
  redis.call('linsert', KEYS[1], 'after', later, own)
end
"""


class Leases:
    def __init__(self, connection: redis.Redis) -> None:
        self._redis = connection

    def active(self, tasks: Sequence[str]) -> set[str]:
        """The ids of the tasks that are running, or were sent in the last `SENT_SECONDS`."""
        keys = [f"veilmark:{kind}:{task}" for task in tasks for kind in ("sent", "lease")]
        found = cast(list[bytes | None], self._redis.mget(keys))
        return {task for task, sent, lease in zip(tasks, found[::2], found[1::2], strict=True) if sent or lease}

    def mark_sent(self, task: str) -> bool:
        """Mark the task as sent. Return False if another reconciler has just done so."""
        return bool(self._redis.set(f"veilmark:sent:{task}", 1, nx=True, ex=SENT_SECONDS))

    def queued(self) -> list[dict[str, Any]]:
        """The headers of the messages that no worker has taken."""
        return [json.loads(message)["headers"] for message in cast(list[bytes], self._redis.lrange(QUEUE, 0, -1))]

    def move_to_its_turn(self, task: str) -> None:
        """Move a message that has just been sent ahead of those with later turns."""
        self._redis.eval(_MOVE_TO_ITS_TURN, 1, QUEUE, json.dumps(task))

    def backlog(self) -> tuple[int, float]:
        """How many messages wait for a worker, and for how many seconds the oldest has."""
        queued, now = self.queued(), time.time()
        return len(queued), now - min([now, *(headers.get("sent_at", now) for headers in queued)])

    def has_backlog(self) -> bool:
        return bool(self._redis.llen(QUEUE))

    def oldest_task_seconds(self) -> float:
        """For how long the longest of the running tasks has run."""
        for task, started in cast(list[tuple[bytes, float]], self._redis.zrange(RUNNING, 0, -1, withscores=True)):
            if self._redis.exists(b"veilmark:lease:" + task):
                return self._clock() - started
            self._redis.zrem(RUNNING, task)  # its process was killed
        return 0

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
        """Take the task's lease, and renew it during the block. Yields False if another process holds it."""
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
            self._redis.zadd(RUNNING, {task: self._clock()})
            yield True
        finally:
            ended.set()
            renewer.join()
            with suppress(redis.RedisError):
                self._redis.eval(_RELEASE, 2, key, RUNNING, holder, task)

    def note_trouble(self, task: str, trouble: Trouble) -> None:
        self._redis.set(f"veilmark:setback:{task}", trouble.encode(), ex=600)

    def take_trouble(self, task: str) -> Trouble | None:
        noted = cast(bytes | None, self._redis.getdel(key := f"veilmark:setback:{task}"))
        return Trouble.decode(noted, key) if noted else None

    def _clock(self) -> int:
        """The time by Redis's clock, so that the machines' clocks need not agree."""
        return self._redis.time()[0]

    def _renew(self, key: str, holder: str, ended: threading.Event) -> None:
        while not ended.wait(LEASE_SECONDS / 5):
            with suppress(redis.RedisError):
                self._redis.eval(_RENEW, 1, key, holder, str(LEASE_SECONDS))
