"""Figures by the wall clock, which need a quiet machine with at least two cores."""

import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks import scrape
from benchmarks.boxplots.report import table, target
from benchmarks.scale.data import PERIOD
from benchmarks.scale.measure import VEILMARK, measure, run
from benchmarks.scale.nation import finished, nationwide
from tests.support.commands import Worker
from tests.support.releases import sales, write_months, write_spec
from tests.support.servers import Redis
from tests.support.service import Scheduler
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects

CHECKOUT = Path(__file__).resolve().parents[2]


def workers(scale):
    case = nationwide(scale)
    spec = case.spec()
    load = os.getloadavg()[0]
    one, two = (on_celery(spec, count) for count in (1, 2))
    table(
        f"{case.rows:,} rows on Celery, from a load of {load:.1f}",
        ["workers", "wall s", "in tasks s", "of which in the store s", "the command's CPU s"],
        [[count, *(f"{seconds:.1f}" for seconds in each)] for count, each in enumerate((one, two), 1)],
    )
    wall, in_tasks, in_store, _ = one
    return [
        target("one worker's time / two workers'", wall / two[0], at_least=1.7),
        target("share of scheduling, storage and polling", (wall - in_tasks + in_store) / wall, at_most=0.1),
    ]


def on_celery(spec, count):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        redis = stack.enter_context(Redis(folder))
        environment = {"STORE_TIMES": str(folder / "times"), "PYTHONPATH": str(CHECKOUT)}
        for number in range(count):
            worker = Worker(redis.url, folder / f"worker-{number}.log", env=environment)
            worker.command[: worker.command.index("worker")] = [sys.executable, "-m", "benchmarks.scale.timed_worker"]
            stack.enter_context(worker)
        cost = run(spec, folder / "store", PERIOD, "--broker", redis.url)
        in_store = sum(map(float, (folder / "times").read_text().split()))
        return cost.wall, sum(finished(folder / "store")["task_seconds"].values()), in_store, cost.cpu


def latency(_scale):
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as name, Redis(folder := Path(name)) as redis:
        scrape.fill(folder)
        charge = statistics.median(seconds(charge_afresh, folder, number) for number in range(5))
        with Scheduler(redis.url, folder, folder / "scheduler.log") as scheduler:
            scrapes = [seconds(full_scrape, scheduler) for _ in range(10)]
    with tempfile.TemporaryDirectory() as name:
        write_months(Path(name, "sales"), sales())
        tiny = run(write_spec(Path(name)), Path(name, "store"), "2025-01")
    answer = statistics.median(measure(VEILMARK, "--help").wall for _ in range(5))
    rows = [["a run on 900 rows", f"{tiny.wall:.2f}", f"{tiny.cpu:.2f}"]]
    table(f"Fixed costs, from a load of {load:.1f}", ["", "wall s", "CPU s"], rows)
    return [
        target("s for a charge that first reads 10,000 entries", charge, at_most=1),
        target("s for the first /metrics on those and 1,000 runs", scrapes[0], at_most=1),
        target("s for the slowest later one", max(scrapes[1:]), at_most=1),
        target("s for --help", answer, at_most=0.4),
    ]


def charge_afresh(folder, number):
    ledger = Ledger(open_objects(str(folder / "veilmark-store")), "sales")
    _, charge = next(iter(ledger.account().charges.values()))
    ledger.charge(charge.model_copy(update={"run": f"prices/{2030 + number}-01/1"}))


def full_scrape(scheduler):
    while "veilmark_store_up 1" not in scheduler.metrics():
        pass


def seconds(work, *arguments):
    began = time.monotonic()
    work(*arguments)
    return time.monotonic() - began
