"""How long a task stays dead after kill -9 of the worker, or of the child, that has just started it."""

import os
import signal
import tempfile
import time
from datetime import datetime
from pathlib import Path

from tests.support.commands import Worker
from tests.support.processes import descendants
from tests.support.releases import sales, write_months, write_spec
from tests.support.servers import Redis, eventually
from tests.support.service import Scheduler, events

TRIALS = 3


def trial(scheduler: Scheduler, workers: list[Worker], victim: str, period: str) -> float:
    def starts(worker: Worker, attempt: int) -> list[dict]:
        return events(worker, "task_started", run=f"prices/{period}/1", task="scan-0", attempt=attempt)

    scheduler.trigger("prices", period)
    (holder,) = eventually(lambda: [worker for worker in workers if starts(worker, 1)])
    for pid in descendants(holder.process.pid) if victim == "child" else [holder.process.pid]:
        os.kill(pid, signal.SIGKILL)
    killed = time.time()
    (again,) = eventually(lambda: [line for worker in workers for line in starts(worker, 2)])
    scheduler.wait_for("prices", period, "published")
    holder.kill()
    holder.start()
    return datetime.fromisoformat(again["time"]).timestamp() - killed


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Redis(folder := Path(name)) as redis:
        write_months(folder / "sales", sales(1_000_000))  # enough that the kill finds the scan at work
        write_spec(folder, {"time": None}, regions=None)
        one, two = workers = [Worker(redis.url, folder / f"{number}.log") for number in (1, 2)]
        with one, two, Scheduler(redis.url, folder, folder / "scheduler.log") as scheduler:
            for victim in ("worker", "child"):
                seconds = [trial(scheduler, workers, victim, f"{victim}-{number}") for number in range(TRIALS)]
                print(f"{victim} killed: its task ran again after {', '.join(f'{each:.1f}' for each in seconds)} s")


if __name__ == "__main__":
    main()
