"""A nationwide month: what prepare costs on each shape of input, and how a whole run grows."""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.boxplots.report import table, target
from benchmarks.scale.data import PERIOD, Nation
from benchmarks.scale.measure import measure, run


def nationwide(scale):
    return Nation(round(50_000_000 * scale), round(1_500_000 * scale))


def prepare(scale):
    plain = nationwide(scale)
    tenth = replace(plain, rows=plain.rows // 10)
    cases = {
        "monthly partitions": plain,
        "a tenth of the rows": tenth,
        "a tenth of the rows and of the agents": replace(tenth, agents=plain.agents // 10),
        "text ids": replace(plain, text_ids=True),
        "one file": replace(plain, layout="file"),
        "one unit and one region with half the rows each": replace(plain, skewed=True),
        "the same, with no `sum_per`": replace(plain, skewed=True, sums=False),
        "a tenth of the rows, as CSV": replace(tenth, layout="csv"),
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
    grown = {name: stages["monthly partitions"]["prepare"] / stages[name]["prepare"] for name in list(cases)[1:3]}
    return [
        *(target(f"prepare / bare scan: {name}", ratios[name], at_most=12) for name in full),
        target("peak MB in prepare and privatize", max(cost.megabytes for cost in costs.values()), at_most=750),
        *(target(f"prepare's growth from {name}", times, at_most=12) for name, times in grown.items()),
    ]


def growth(scale):
    costs, rows = [], []
    plain = nationwide(scale)
    for count in (plain.rows // 10, plain.rows):
        with tempfile.TemporaryDirectory() as store:
            costs.append(cost := run(replace(plain, rows=count).spec(), store, PERIOD))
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
