"""One row per unit: rank errors beside the peers', ties, and the margins."""

import json
import subprocess
from pathlib import Path

import numpy as np

import veilmark
from benchmarks.boxplots.cases import EPSILONS, QUANTILES, generated_cases, rank_errors, stored_cases, tied_cases
from benchmarks.boxplots.report import table, target
from benchmarks.peers import peer_python

HERE = Path(__file__).parent
LIBRARIES = ("OpenDP", "PipelineDP", "diffprivlib")
LIMITS = {"agents_374": 0.75, "agents_112": 3.3, "lognormal_2000": 0.17, "zeros_2000": 0.15}
PEER_RUNS = {100: 40, 1000: 12, 10_000: 3, 100_000: 1}


def ours(case, epsilon, runs):
    """The values, rank errors and margins of each run."""
    results = [
        veilmark.quantiles(case.values, epsilon=epsilon, bounds=case.bounds, step=case.step) for _ in range(runs)
    ]
    values = np.array([result.values for result in results])
    return values, rank_errors(case.values, values), np.array([result.margins for result in results])


def theirs(case, epsilons, runs):
    """For each ε, each library's mean rank error at the setting that did best."""
    job = {"values": case.values.tolist(), "bounds": case.bounds, "step": case.step, "quantiles": QUANTILES.tolist()}
    command = [peer_python("boxplots", HERE / "requirements.txt"), HERE / "run_peers.py"]
    jobs = json.dumps([{**job, "epsilon": epsilon, "runs": runs} for epsilon in epsilons])
    for settings in json.loads(subprocess.check_output(command, input=jobs, text=True)):
        best = dict.fromkeys(LIBRARIES, np.inf)
        for setting in settings:
            error = rank_errors(case.values, np.array(setting["draws"])).mean()
            best[setting["library"]] = min(best[setting["library"]], error)
        yield best


def samples(seed):
    cases, rows, targets = stored_cases(), [], []
    for name, limit in LIMITS.items():
        values, errors, _ = ours(cases[name], 1.25, 400)
        (peers,) = theirs(cases[name], [1.25], 40)
        rows.append([name, *(f"{error:.2f}" for error in (errors.mean(), *peers.values()))])
        targets.append(target(f"Mean rank error, {name}", errors.mean(), at_most=limit))
        if name == "zeros_2000":
            targets.append(target("Quantiles among zeros that are not 0", np.count_nonzero(values[:, :2]), at_most=0))
    table("Mean rank error in points at ε = 1.25", ["sample", "Veilmark", *LIBRARIES], rows)
    return targets


def sweep(seed):
    rows, leads = [], []
    for case in sorted(generated_cases(seed), key=lambda case: case.name):
        runs, row = PEER_RUNS[len(case.values)], [case.name, f"{len(case.values):,}"]
        for epsilon, peers in zip(EPSILONS, theirs(case, EPSILONS, runs), strict=True):
            error, best = ours(case, epsilon, max(10, 3 * runs))[1].mean(), min(peers.values())
            row.append(f"{error:.3f} / {best:.3f}")
            leads.append(error - best)
        rows.append(row)
    table(
        "Mean rank error in points: Veilmark / the best peer", ["data", "rows", *map("ε = {}".format, EPSILONS)], rows
    )
    return [target("The best peer's largest lead, in points", max(leads), at_most=0.1)]


def ties(seed):
    rows = []
    for case in [*tied_cases(seed), stored_cases()["one_price_2000"]]:
        values, errors, _ = ours(case, 1.25, 100)
        rows.append([case.name, errors.mean(), 100 * np.abs(values / np.quantile(case.values, QUANTILES) - 1).mean()])
    header = ["tied price", "mean rank error", "mean error in value, %"]
    table("30% of 2,000 rows at one price, ε = 1.25", header, [[n, f"{r:.2f}", f"{v:.2f}"] for n, r, v in rows])
    return [
        target("Ties: rank error at the worst price", max(row[1] for row in rows), at_most=0.3),
        target("Ties: % error in value at the worst price", max(row[2] for row in rows), at_most=2),
    ]


def margins(seed):
    groups = {
        "stored samples": list(stored_cases().values()),
        "generated data": [case for case in generated_cases(seed) if len(case.values) <= 1000 and not case.step],
        "whole numbers": [case for case in generated_cases(seed) if len(case.values) <= 1000 and case.step],
    }
    rows, targets = [], []
    for group, cases in groups.items():
        scores = np.array([[_margin_scores(case, epsilon) for epsilon in EPSILONS] for case in cases])
        for case, each in zip(cases, scores, strict=True):
            rows.append([case.name, f"{len(case.values):,}", *("{:.0f}%, {:.2f} / {:.2f}".format(*s) for s in each)])
        covered, margin, error = scores.reshape(-1, 3).T
        targets.append(target(f"Margins, {group}: least % covered", covered.min(), at_least=90))
        looseness = (margin / np.maximum(3 * error, 0.25)).max()
        targets.append(target(f"Margins, {group}: widest, against 3 × the error or 0.25", looseness, at_most=1))
    header = ["data", "rows", *map("ε = {}".format, EPSILONS)]
    table("Errors covered, mean margin / 90th-percentile error", header, rows)
    return targets


def _margin_scores(case, epsilon):
    _, errors, margins = ours(case, epsilon, 200)
    return 100 * (errors <= margins + 1e-9).mean(), margins.mean(), np.quantile(errors, 0.9)
