"""Tasks in processes on this machine."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from importlib import import_module
from typing import Self

# Unlike multiprocessing, loky neither forks a threaded process nor runs the caller's script again.
import loky

from veilmark_store.objects import open_objects
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.tasks import Task, Trouble
from veilmark_worker.executors.delivery import deliver
from veilmark_worker.executors.temporary import remove_abandoned_folders
from veilmark_worker.tasks import perform

MAX_PROCESSES = 8
_SECONDS_WORTH_SHARING = 1.0  # about what a process costs to start
_LEAST_BUSY_WAIT_SECONDS = 0.5
# Tasks are the unit of parallel work.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# Prepare fills and frees large arrays, and huge pages spare it most page faults. Other C libraries ignore the setting.
_HUGE_PAGES = "glibc.malloc.hugetlb=1"


class PoolExecutor:
    def __init__(self, processes: int | None = None) -> None:
        self._processes = processes or 0
        self._pool: loky.ProcessPoolExecutor | None = None
        self._futures: dict[str, Future[Trouble | None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def active(self, tasks: Sequence[Task]) -> set[str]:
        return {task_id for task_id, future in self._futures.items() if not future.done()}

    def send(self, task: Task) -> None:
        if self._pool is None:
            self._processes = self._processes or _processes_for(task)
            env = ONE_THREAD | {"GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", _HUGE_PAGES)}
            self._pool = loky.ProcessPoolExecutor(
                self._processes, initializer=_initialize_process, initargs=(os.getpid(),), env=env
            )
        try:
            self._futures[task.id] = self._pool.submit(deliver, perform, task)
        except BrokenExecutor:
            self._stop()  # a process was killed; the task is sent again, to a new pool

    def trouble(self, task: Task) -> Trouble | None:
        future = self._futures.pop(task.id, None)
        if future is None:
            return None
        return Trouble(cause="its process was killed") if future.cancelled() or future.exception() else future.result()

    def wait(self, seconds: float) -> None:
        running = [future for future in self._futures.values() if not future.done()]
        if running:
            # A stage ends with its last task. Until then, checking only finds failed tasks and moves the bar.
            wait(running, timeout=max(seconds, _LEAST_BUSY_WAIT_SECONDS))
        else:
            time.sleep(seconds)

    def _stop(self) -> None:
        if self._pool is not None:
            # Idle processes exit by themselves; busy ones are not waited for.
            self._pool.shutdown(kill_workers=bool(self.active(())))
            self._pool = None
            remove_abandoned_folders()


def _processes_for(task: Task) -> int:
    objects, cores = open_objects(task.store), int(loky.cpu_count())
    plan = None if task.is_study else RunRecords(objects, task.run).get(f"plan-{task.plan}", Plan)
    if plan is not None and plan.scans == 1 and plan.draw_seconds < _SECONDS_WORTH_SHARING:
        return 1
    # While one process waits for a bucket, another can use its core.
    return min(MAX_PROCESSES, 2 * cores if objects.is_distant else cores)


def _initialize_process(parent: int) -> None:
    follow_parent(parent)
    # What is imported stays for good, so the garbage collector need never look at it, now or at exit.
    gc.disable()
    _keep_arrow_from_importing_pandas()
    for module in ("prepare", "privatize"):
        import_module(f"veilmark_worker.{module}")
    gc.freeze()
    gc.enable()


def _keep_arrow_from_importing_pandas() -> None:
    """Make Arrow's first array while pandas is hidden.

    Arrow would import pandas for it, which is a third of a process's start. It still does so later if it needs to.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _WithoutPandas())
    pa.array([0])
    sys.meta_path.remove(finder)


class _WithoutPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
