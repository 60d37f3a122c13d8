"""Redis, two workers and two schedulers on one bucket, and the faults that can be done to them.

Each process reaches the bucket through a relay of its own. That is where a fault strikes: the relay holds one chosen
write, before it is stored or before it is answered, while the fault is done to the process that made it.
"""

import os
import signal
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import httpx
import redis

from tests.support.commands import Worker
from tests.support.processes import descendants, living
from tests.support.relay import Relay
from tests.support.rigged import Rig
from tests.support.servers import Redis, eventually
from tests.support.service import Scheduler


@dataclass
class Blow:
    fault: str  # a method of `Cluster`
    step: str  # a part of the key of the write at which it strikes
    answered: bool  # whether that write has been stored by then
    seconds: float  # how long an outage lasts
    struck: bool = False


class Cluster(ExitStack):
    def __init__(self, folder, seaweed, bucket):
        super().__init__()
        self.rig, self.redis = Rig(folder / "rig"), Redis(folder)
        url = self.redis.url
        self.workers = [Worker(url, folder / f"worker-{number}.log") for number in (1, 2)]
        self.schedulers = [Scheduler(url, folder, folder / f"scheduler-{n}.log", "--store", bucket) for n in (1, 2)]
        self.scheduler, self._second = self.schedulers
        self.blows, self.on_write = [], lambda key, answered: None
        self._seaweed, self._lock = seaweed, threading.Lock()
        self._chores, self._comebacks, self._second_is_awake = [], [], True
        self._refusing_until = self._hanging_until = self._slow_until = self._full_until = self._conflicts = 0

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(self.redis)
            stack.callback(lambda: [comeback.join() for comeback in self._comebacks])
            for process in (*self.workers, *self.schedulers):
                relay = stack.enter_context(Relay(self._seaweed))
                relay.passes = lambda request, answered, process=process: self._passes(process, request, answered)
                relay.answer = self._answer
                self.rig.fit(process).env |= relay.environment
                stack.enter_context(process)
            self.push(stack.pop_all())
        return self

    def kill_worker(self, worker, _):
        """Its main process alone. Its children must not outlive it."""
        orphans = descendants(worker.process.pid)
        worker.process.kill()
        self._chores.append(lambda: (eventually(lambda: not orphans & living().keys()), _restart(worker)))

    def kill_child(self, worker, _):
        for child in descendants(worker.process.pid):
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)

    def kill_scheduler(self, scheduler, _):
        scheduler.process.kill()
        self._chores.append(lambda: _restart(scheduler))

    def second_scheduler(self, *_):
        """It has been frozen since it was last wanted, and wakes with all that it believed then."""
        self._second.process.send_signal(signal.SIGCONT)
        self._second_is_awake = True

    def empty_redis(self, *_):
        with suppress(redis.ConnectionError):  # one that is being restarted comes back empty
            self.redis.client.flushall()

    def restart_redis(self, _, seconds):
        self.redis.process.kill()
        # On a thread of its own, since a worker that is being started again waits for it.
        comeback = threading.Timer(seconds / 4, _restart, [self.redis])
        comeback.start()
        self._comebacks.append(comeback)
        self._chores.append(comeback.join)

    def store_refuses(self, _, seconds):
        self._refusing_until = max(self._refusing_until, time.monotonic() + seconds)

    def store_hangs(self, _, seconds):
        self._hanging_until = max(self._hanging_until, time.monotonic() + seconds)

    def store_is_slow(self, _, seconds):
        self._slow_until = max(self._slow_until, time.monotonic() + seconds)

    def store_is_full(self, _, seconds):
        self._full_until = max(self._full_until, time.monotonic() + seconds)

    def writes_conflict(self, *_):
        """S3 answers 409 to a conditional write that met another request, and stores nothing."""
        self._conflicts += 3

    def send_twice(self, *_):
        self.rig.send_twice(True)

    def trigger(self, run):
        """As an ETL job would, until it has an answer. A second scheduler is asked too."""
        asked = self.schedulers if self._second_is_awake else [self.scheduler]
        with suppress(httpx.TransportError):
            return all(each.trigger(run.release, run.period).is_success for each in asked)
        return False

    def supervise(self):
        """Start again what was killed."""
        while self._chores:
            self._chores.pop(0)()

    def calm(self):
        self.supervise()
        self.rig.send_twice(False)
        self._second.process.send_signal(signal.SIGSTOP)
        self._second_is_awake = False

    def _passes(self, process, request, answered):
        if request.command == "PUT":
            self.on_write(request.path, answered)
            with self._lock:
                for blow in self.blows:
                    if not blow.struck and blow.answered == answered and blow.step in request.path:
                        getattr(self, blow.fault)(process, blow.seconds)
                        blow.struck = True
        time.sleep(max(0, self._hanging_until - time.monotonic()))
        time.sleep(0.15 if time.monotonic() < self._slow_until else 0)
        return time.monotonic() >= self._refusing_until

    def _answer(self, request):
        if request.command != "PUT":
            return None
        with self._lock:
            if self._conflicts:
                self._conflicts -= 1
                return 409, b"<Error><Code>ConditionalRequestConflict</Code></Error>"
        return (
            (507, b"<Error><Code>InsufficientStorage</Code></Error>") if time.monotonic() < self._full_until else None
        )


def _restart(process):
    process.kill()
    process.start()
