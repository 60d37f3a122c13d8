"""Whole runs in separate processes that start together."""

import multiprocessing

from tests.support.releases import run_inline
from veilmark_store.errors import VeilmarkError


def race(spec, periods):
    """For each period, the published `price` table as CSV, or the exit code of its refusal."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        [__name__, "veilmark_worker.prepare", "veilmark_worker.publish", "opendp.measurements"]
    )
    start, results = context.Barrier(len(periods)), context.Queue()
    racers = [context.Process(target=_run, args=(spec, period, start, results)) for period in periods]
    for racer in racers:
        racer.start()
    try:
        return [results.get(timeout=300) for _ in racers]
    finally:
        for racer in racers:
            racer.kill()


def _run(spec, period, start, results):
    start.wait()
    try:
        results.put(run_inline(spec, period).table("price").to_csv())
    except VeilmarkError as error:
        results.put(error.exit_code if error.exit_code != 1 else error)
