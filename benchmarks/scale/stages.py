"""python -m benchmarks.scale.stages SPEC: the CPU time of a bare scan and of each stage, in this process, as JSON."""

import json
import sys
import tempfile
import time

import pandas  # noqa: F401 - Arrow would import it in the middle of a measurement
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.scale.data import PERIOD
from veilmark_scheduler.input_files import find_input
from veilmark_scheduler.planner import draft_plan
from veilmark_steward.check.dry_run import prepare_here
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec import load_spec
from veilmark_worker.privatize import privatize_task


def cpu_seconds(work, *arguments):
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def bare_scan(files, columns):
    for file in files:
        if file.is_named_parquet:
            batches = pq.ParquetFile(file.location, pre_buffer=False).iter_batches(columns=columns, use_threads=False)
        else:
            batches = pyarrow.csv.open_csv(file.location, pyarrow.csv.ReadOptions(use_threads=False))
        sum(map(len, batches))


def stages(spec):
    release = load_spec(spec)
    files = find_input(release, PERIOD).files
    plan, pins = draft_plan(release, RunId(release.name, PERIOD), files)
    columns = {release.dataset.unit, release.dataset.time, release.regions.column}
    columns |= {name for each in release.statistics for name in (each.value, each.sum_per) if name}
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(open_objects(folder), "scratch")
        before = cpu_seconds(bare_scan, files, sorted(columns))
        prepare = cpu_seconds(prepare_here, plan, pins, workspace)
        after = cpu_seconds(bare_scan, files, sorted(columns))
        spans = [span for note in workspace.done(plan.scan_tasks) for part in note.parts.values() for span in part]
        # The first batch holds the largest region, so this process's peak covers privatize too.
        privatize_task(plan, 0, "0", workspace, workspace.output("privatize"))
    sizes = {"input": sum(file.size for file in files), "scratch": sum(end - start for _, start, end in spans)}
    return {"bare": min(before, after), "prepare": prepare, "tasks": plan.scans + len(plan.weigh_tasks)} | sizes


if __name__ == "__main__":
    print(json.dumps(stages(sys.argv[1])))
