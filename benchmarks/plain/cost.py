"""What "auto" adds to the time and memory of prepare, each in a process of its own."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.boxplots.report import table, target
from veilmark_scheduler.input_files import find_input
from veilmark_scheduler.planner import draft_plan
from veilmark_steward.check.dry_run import prepare_here
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec import parse_spec

ROWS, REGIONS = 3_000_000, 300
_BOX_PLOT = {"kind": "quantiles", "value": "price", "bounds": [1000, 1e9]}
_AUTO = {"max_weight": "auto"}
_CASES = {
    "box plots": (_BOX_PLOT, _AUTO),
    "box plots, with auto bounds": (_BOX_PLOT, _AUTO | {"bounds": "auto"}),
    "sums per agent, with auto bounds": (_BOX_PLOT | {"sum_per": "agent"}, _AUTO | {"bounds": "auto"}),
    "counts": ({"kind": "count"}, _AUTO),
    "a table": ({"kind": "mwem", "columns": {"price": {"edges": list(range(10**5, 10**6, 10**4))}}}, _AUTO),
}


def cost(seed):
    rows, targets = [], []
    with tempfile.TemporaryDirectory() as folder:
        _apart(_write, Path(folder), seed)
        for name, (keys, auto) in _CASES.items():
            stated, chosen = np.array([_apart(_prepare, Path(folder), each) for each in (keys, keys | auto)])
            rows.append([name, f"{stated[0]:.2f}", f"{chosen[0]:.2f}", f"{stated[1]:.0f}", f"{chosen[1]:.0f}"])
            for measure, ratio in zip(("time", "memory"), chosen / stated, strict=True):
                targets.append(target(f"{name}: {measure} of prepare, times that without auto", ratio, at_most=1.5))
    header = ["statistic", "CPU s, stated", "CPU s, auto", "peak MB, stated", "peak MB, auto"]
    table(f"Prepare, on {ROWS:,} rows in {REGIONS} regions", header, rows)
    return targets


def _apart(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def _write(folder, seed):
    random = np.random.default_rng(seed)  # it makes sample data, and no privacy noise
    unit = (200_000 ** random.random(ROWS)).astype(np.int64)
    columns = {"unit": unit, "agent": unit * 4 + random.integers(4, size=ROWS), "region": unit % REGIONS}
    pd.DataFrame(columns | {"price": random.lognormal(13, 0.6, ROWS).round()}).to_parquet(folder / "rows.parquet")


def _prepare(folder, keys):
    dataset = {"name": "rows", "path": "rows.parquet", "unit": "unit", "budget": 1}
    spec = {"name": "cost", "epsilon": 1, "dataset": dataset, "statistic": [{"name": "figure", **keys}]}
    release = parse_spec(spec | {"regions": {"column": "region", "values": list(range(REGIONS))}}, folder)
    plan, pins = draft_plan(release, RunId("cost", "all"), find_input(release, "all").files)
    with tempfile.TemporaryDirectory() as scratch:
        began = time.process_time()
        prepare_here(plan, pins, Workspace(open_objects(scratch), "scratch"))
        return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
