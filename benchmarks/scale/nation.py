"""A nationwide month: what prepare costs on each shape of input, and how a whole run grows."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.boxplots.report import table, target
from benchmarks.scale.data import PERIOD, Nation
from benchmarks.scale.measure import measure, run

ROWS = 50_000_000


def prepare(scale):
    plain = Nation(round(ROWS * scale))
    cases = {
        "monthly partitions": plain,
        "a tenth of the rows": replace(plain, rows=plain.rows // 10),
        "text ids": replace(plain, text_ids=True),
        "one file": replace(plain, layout="file"),
        "one unit and one region with half the rows each": replace(plain, skewed=True),
        "the same, with no `sum_per`": replace(plain, skewed=True, sums=False),
        "a tenth of the rows, as CSV": replace(plain, rows=plain.rows // 10, layout="csv"),
    }
    costs = {}
    for name, case in cases.items():
        costs[name] = measure(sys.executable, "-m", "benchmarks.scale.stages", case.spec())
        print(f"{name}: {costs[name].output.strip()}, {costs[name].megabytes:.0f} MB", file=sys.stderr)
    stages = {name: json.loads(cost.output) for name, cost in costs.items()}
    ratios = {name: each["prepare"] / each["bare"] for name, each in stages.items()}
    table(
        f"Preparing {plain.rows:,} rows",
        ["input", "input MB", "tasks", "bare scan s", "prepare s", "ratio", "peak MB", "partial sums MB"],
        [
            [
                *(name, round(each["input"] / 1e6), each["tasks"]),
                *(f"{each['bare']:.2f}", f"{each['prepare']:.1f}", f"{ratios[name]:.1f}"),
                *(round(costs[name].megabytes), round(each["scratch"] / 1e6)),
            ]
            for name, each in stages.items()
        ],
    )
    full = [name for name, case in cases.items() if case.rows == plain.rows]
    grown = stages["monthly partitions"]["prepare"] / stages["a tenth of the rows"]["prepare"]
    return [
        *(target(f"prepare / bare scan: {name}", ratios[name], at_most=12) for name in full),
        target("peak MB in prepare and privatize", max(cost.megabytes for cost in costs.values()), at_most=750),
        target("prepare's growth over ten times the rows", grown, at_most=12),
    ]


def growth(scale):
    costs, rows = [], []
    for count in (round(ROWS * scale) // 10, round(ROWS * scale)):
        with tempfile.TemporaryDirectory() as store:
            costs.append(cost := run(Nation(count).spec(), store, PERIOD))
            stages = finished(store)
        spent = [f"{seconds:.1f} ({stages['task_counts'][stage]})" for stage, seconds in in_order(stages)]
        rows.append([f"{count:,}", f"{cost.wall:.0f}", f"{cost.cpu:.0f}", round(cost.megabytes), *spent])
    header = ["rows", "wall s", "CPU s", "peak MB", *(f"{stage} s (tasks)" for stage, _ in in_order(stages))]
    table("A whole run on the local pool", header, rows)
    return [
        target("a run's growth over ten times the rows", costs[1].cpu / costs[0].cpu, at_most=12),
        target("peak MB in a run", max(cost.megabytes for cost in costs), at_most=750),
    ]


def finished(store):
    return json.loads(Path(store, "runs/sales", PERIOD, "1/finished.json").read_text())


def in_order(timings):
    return [(stage, timings["task_seconds"].get(stage, 0)) for stage in ("scan", "weigh", "privatize", "publish")]
