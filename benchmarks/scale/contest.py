"""The whole `veilmark run` against OpenDP's Polars API and PipelineDP."""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.boxplots.report import table, target
from benchmarks.peers import peer_python
from benchmarks.scale.data import QUANTILES, Contest
from benchmarks.scale.measure import measure, run

HERE = Path(__file__).parent
PEERS = ("OpenDP", "PipelineDP")
RUNS = {"Veilmark": 5, "OpenDP": 5, "PipelineDP": 1}  # the last takes minutes
CPU_TURNS = 3
CAPS = (2, 3, 4, 6, 8)  # rows kept of each unit, or `max_weight`


def peers(scale):
    case = Contest(round(10_000_000 * scale), round(1000 * scale))
    truth, caps = sorted_regions(case), {library: best_cap(library) for library in RUNS}
    runs = {library: [] for library in RUNS}
    for turn in range(max(RUNS.values())):  # in turns, since a shared machine's speed drifts
        for library in (library for library, count in RUNS.items() if turn < count):
            cost, (draws,) = drawn(library, case, [caps[library]])
            runs[library].append((cost.cpu, cost.megabytes, rank_error(truth, draws)))
            print(library, *(f"{figure:.4g}" for figure in runs[library][-1]), file=sys.stderr)
    cpu, megabytes, errors = (
        {library: np.mean(figures, axis=0)[column] for library, figures in runs.items()} for column in range(3)
    )
    table(
        f"{case.rows:,} rows in {case.regions:,} regions",
        ["library", "runs", "bound on a unit", "CPU s", "peak MB", "rank error"],
        [
            [name, count, caps[name], f"{cpu[name]:.1f}", f"{megabytes[name]:.0f}", f"{errors[name]:.3f}"]
            for name, count in RUNS.items()
        ],
    )
    time = cpu["Veilmark"] / min(cpu[name] for name in PEERS)
    error = errors["Veilmark"] / min(errors[name] for name in PEERS)
    return [
        target("CPU time / the faster peer's", time, at_most=1 / 5),
        target("CPU time / the faster peer's, as an aim", time, at_most=0.1),
        target("rank error / the better peer's", error, at_most=1 / 3),
    ]


def cpu(scale):
    """The time alone, with the bounds that the pilots chose, and also with every feature that adds work."""
    case = Contest(round(10_000_000 * scale), round(1000 * scale))

    def everything():
        with tempfile.TemporaryDirectory() as store:
            return run(case.spec_with_everything(), store, "all")

    runners = {
        "Veilmark": lambda: run_ours(case, 4)[0],
        "with `auto`, `borrow` and three levels": everything,
        "OpenDP": lambda: drawn("OpenDP", case, [3])[0],
    }
    load = os.getloadavg()[0]
    turns = []
    for _ in range(CPU_TURNS):
        turns.append([runner() for runner in runners.values()])
        print(*(f"{cost.cpu:.1f} s, {cost.megabytes:.0f} MB" for cost in turns[-1]), sep="; ", file=sys.stderr)
    seconds = np.array([[cost.cpu for cost in turn] for turn in turns]).T
    peaks = np.max([[cost.megabytes for cost in turn] for turn in turns], axis=0)
    table(
        f"{case.rows:,} rows in {case.regions:,} regions, from a load of {load:.1f}",
        ["run", "CPU s", "in each turn", "peak MB"],
        [
            [name, f"{each.mean():.1f}", ", ".join(f"{turn:.1f}" for turn in each), round(peak)]
            for name, each, peak in zip(runners, seconds, peaks, strict=True)
        ],
    )
    plain, full, peer = seconds.mean(axis=1)
    return [
        target("CPU time / OpenDP's", plain / peer, at_most=1 / 5),
        target("CPU time with every feature / without", full / plain, at_most=1.5),
        target("peak MB with every feature", peaks[1], at_most=750),
    ]


def best_cap(library):
    """The bound on a unit that gives the least error on fewer regions of the same size. This is not timed."""
    pilot = Contest(600_000 * RUNS[library], 60 * RUNS[library])
    truth = sorted_regions(pilot)
    errors = [rank_error(truth, draws) for draws in drawn(library, pilot, CAPS)[1]]
    print(
        library, "by bound:", *(f"{cap}: {error:.3f}" for cap, error in zip(CAPS, errors, strict=True)), file=sys.stderr
    )
    return CAPS[np.argmin(errors)]


def drawn(library, case, caps):
    """The cost of the last process, and the regions' quantiles for each cap."""
    if library not in PEERS:
        costs, draws = zip(*(run_ours(case, cap) for cap in caps), strict=True)
        return costs[-1], draws
    job = {"path": str(case.file()), "regions": case.regions, "bounds": case.bounds, "epsilon": case.epsilon}
    jobs = json.dumps([job | {"quantiles": QUANTILES, "cap": cap} for cap in caps])
    cost = measure(peer_python("scale", HERE / "requirements.txt"), HERE / "run_peer.py", library, jobs)
    return cost, json.loads(cost.output)


def run_ours(case, cap):
    with tempfile.TemporaryDirectory() as store:
        cost = run(case.spec(max_weight=cap), store, "all")
        published = pq.read_table(f"{json.loads(cost.output)['location']}/{case.epsilon}/value.parquet")
    return cost, published["value"].to_numpy().reshape(case.regions, -1)


def sorted_regions(case):
    rows = pq.read_table(case.file(), columns=["region", "value"]).to_pandas()
    return [np.sort(values) for _, values in rows.groupby("region")["value"]]


def rank_error(truth, draws):
    """In percentile points, against the plain quantiles of all rows."""
    errors = []
    for values, drawn in zip(truth, np.sort(draws), strict=True):
        below, through = (np.searchsorted(values, drawn, side) / len(values) for side in ("left", "right"))
        errors.append(np.abs(np.clip(QUANTILES, below, through) - QUANTILES))
    return 100 * float(np.mean(errors))
