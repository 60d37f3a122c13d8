"""The command line with the faults that tests need, so that the product holds none: `python -m tests.support.rigged`.

Tests steer it through files in the folder that $RIG names. Leases are short, and each input file gets a scan task.
"""

import json
import os
import runpy
import signal
import sys
import tempfile
import threading
import time
import warnings
from pathlib import Path

from veilmark_worker import tasks

LEASE_SECONDS = 4
_attempt = tasks.attempt


class Rig:
    def __init__(self, folder):
        self.folder = Path(folder)
        (self.folder / "tmp").mkdir(parents=True)
        self.environment = {"RIG": str(folder), "TMPDIR": f"{folder}/tmp", "PYTHONPATH": str(Path(__file__).parents[2])}

    def fit(self, process):
        """Make a `Worker` or `Scheduler` that has not started yet obey this rig."""
        process.command[1:3] = ["-m", __name__]
        process.env |= self.environment
        return process

    def set(self, release, task, fault, text=""):
        """From now on that task begins with one of the faults below."""
        draft = self.folder / "draft"
        draft.write_text(json.dumps([fault, text]))
        draft.rename(self.folder / f"{release}.{task}")

    def clear(self, release, task):
        (self.folder / f"{release}.{task}").unlink()

    def send_twice(self, wanted):
        flag = self.folder / "twice"
        flag.touch() if wanted else flag.unlink(missing_ok=True)

    def doubled(self):
        """The ids of the tasks that were sent twice."""
        record = self.folder / "doubled"
        return record.read_text().split() if record.exists() else []


class PanicException(BaseException):
    """What a library written in Rust raises. It is no `Exception`."""


def _raise(text, _):
    raise ValueError(text)


def _panic(text, _):
    raise PanicException(text)


def _die(*_):
    if __name__ == "__main__":  # in a worker, whose temporary folder is the rig's
        tempfile.mkstemp()
    os.kill(os.getpid(), signal.SIGKILL)


def _hold(_, order):
    while order.exists():
        time.sleep(0.05)


def _grumble(text, order):
    """All the ways in which Python prints an error and carries on."""

    class Doomed:
        def __del__(self):
            _raise(text, order)

    warnings.warn(text, stacklevel=1)
    thread = threading.Thread(target=_raise, args=(text, order))
    thread.start()
    thread.join()
    Doomed()


def _rigged_attempt(task, workspace, work):
    _attempt(task, workspace, lambda output: (_obey(task), work(output)))


def _obey(task):
    order = Path(os.environ["RIG"], f"{task.run.release}.{task.name}")
    if order.exists():
        fault, text = json.loads(order.read_text())
        {"raise": _raise, "panic": _panic, "die": _die, "hold": _hold, "grumble": _grumble}[fault](text, order)


def perform(task):
    """For a pool, whose processes inherit no patch."""
    tasks.attempt = _rigged_attempt
    return tasks.perform(task)


def _rig_scheduler():
    from celery import Celery

    from veilmark_scheduler import planner

    assert planner.LEAST_SCAN_BYTES
    planner.LEAST_SCAN_BYTES = 1
    send, folder = Celery.send_task, Path(os.environ["RIG"])

    def send_task(*arguments, **options):
        if (folder / "twice").exists():
            send(*arguments, **options)
            with (folder / "doubled").open("a") as record:
                print(options["task_id"], file=record)
        return send(*arguments, **options)

    Celery.send_task = send_task


if __name__ == "__main__":
    from veilmark_store import leases

    leases.LEASE_SECONDS = leases.SENT_SECONDS = LEASE_SECONDS
    tasks.attempt = _rigged_attempt
    if sys.argv[1] == "scheduler":
        _rig_scheduler()
    runpy.run_module("veilmark", run_name="__main__")
