"""python -m benchmarks.tables [--no-peers]: accuracy, margins and CPU time on dense tables, as Markdown."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import veilmark
from benchmarks.peers import peer_python
from benchmarks.tables.cases import MOBILITY, SETTINGS, marginal_error, match_error, mobility_tables, real_tables

HERE = Path(__file__).resolve().parent
AUTO, REPLAY, SMARTNOISE = "Veilmark, `auto`", "Veilmark, `paper` with replay", "SmartNoise, 300 queries with replay"
OURS = {
    AUTO: (30, {}),
    "Veilmark, `paper`": (3, {"method": "paper"}),
    REPLAY: (3, {"method": "paper", "replay": True}),
}
PEERS = {
    SMARTNOISE: "smartnoise-queries",
    "SmartNoise, 20 rounds of marginals": "smartnoise-marginals",
    "OpenDP, AIM": "opendp-aim",
}
ERROR_TARGETS = [0.11, 0.018, 0.0042, 0.0004]


def run_ours(tables, draws, options):
    """For each setting, the counts of each draw and the CPU seconds of one."""
    results = []
    for table, (_, epsilon) in zip(tables, SETTINGS, strict=True):
        start = time.process_time()
        counts = [veilmark.mwem(table, epsilon=epsilon, **options).counts for _ in range(draws)]
        results.append((counts, (time.process_time() - start) / draws))
    return results


def run_peer(tables, method):
    if method.startswith("smartnoise"):
        python = peer_python("smartnoise", HERE / "smartnoise-dependencies.txt")
        install = [python, "-m", "pip", "install", "--quiet", "--no-deps", "-r", HERE / "smartnoise.txt"]
        subprocess.run(install, check=True, stdout=sys.stderr)
    else:
        python = peer_python("wide", HERE.parent / "wide" / "requirements.txt")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "cases.npz", tables=tables, epsilons=[epsilon for _, epsilon in SETTINGS])
        subprocess.run([python, HERE / "run_peer.py", method, folder], check=True, stdout=sys.stderr)
        with np.load(Path(folder) / "results.npz") as saved:
            return [([counts], seconds) for counts, seconds in zip(saved["counts"], saved["seconds"], strict=True)]


def summarize(tables, results):
    """The error in each setting, the error of the match effects in the last, and the mean CPU seconds."""
    errors = [
        np.mean([marginal_error(table, counts) for counts in draws])
        for table, (draws, _) in zip(tables, results, strict=True)
    ]
    matches = np.mean([match_error(tables[-1], counts) for counts in results[-1][0]])
    return [*errors, matches, np.mean([seconds for _, seconds in results])]


def margins(table, order, epsilon):
    """The error; then, over measured counts, the share within their margin and margin / 90th percentile of error."""
    draws = [veilmark.mwem(table, epsilon=epsilon, marginals=order) for _ in range(20)]
    error = np.mean([marginal_error(table, draw.counts, order) for draw in draws])
    misses, claims = np.array([(np.abs(draw.counts - table), draw.margins) for draw in draws]).swapaxes(0, 1)
    misses, claims = misses[np.isfinite(claims)], claims[np.isfinite(claims)]
    if not claims.size:
        return [error, "modelled", "modelled"]
    return [error, np.mean(misses <= claims), claims.mean() / np.quantile(misses, 0.9)]


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(cell if isinstance(cell, str) else f"{cell:.3g}" for cell in row) + " |")
    print(flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peers", action="store_true", help="run Veilmark alone")
    with_peers = not parser.parse_args().no_peers
    if not MOBILITY.exists():
        sys.exit(f"The benchmark reads {MOBILITY}, which is missing.")
    tables = mobility_tables()
    veilmark.mwem([1], epsilon=1)  # so that imports are not timed
    results = {name: run_ours(tables, *setup) for name, setup in OURS.items()}
    if with_peers:
        results |= {name: run_peer(tables, method) for name, method in PEERS.items()}
    figures = {name: summarize(tables, result) for name, result in results.items()}
    settings = [f"n = {n:,}, ε = {epsilon}" for n, epsilon in SETTINGS]
    print_table(["method", *settings, "match effects", "CPU s"], [[name, *row] for name, row in figures.items()])

    cases = [("Job moves", table, 3, epsilon) for table, (_, epsilon) in zip(tables, SETTINGS, strict=True)]
    cases += [(*case, epsilon) for case in real_tables() for epsilon in (0.1, 1)]
    rows = [[name, f"{t.size:,}", f"{t.sum():,}", epsilon, *margins(t, k, epsilon)] for name, t, k, epsilon in cases]
    print_table(["table", "cells", "n", "ε", "error", "within margin", "margin / true 90% error"], rows)

    measured = [row for row in rows if "modelled" not in row]
    targets = [
        *((f"error at {at}", figures[AUTO][i], "≤", ERROR_TARGETS[i]) for i, at in enumerate(settings)),
        ("CPU s of `auto`, slowest setting", max(seconds for _, seconds in results[AUTO]), "≤", 0.2),
        ("RMS error of the mean match effects", figures[AUTO][-2], "≤", 0.002),
        ("counts within their margin, worst table", min(row[-2] for row in measured), "≥", 0.9),
        ("margin / true 90% error, worst table", max(row[-1] for row in measured), "≤", 3),
    ]
    if with_peers:
        targets.append(("times faster than SmartNoise", figures[SMARTNOISE][-1] / figures[REPLAY][-1], "≥", 8))
    verdicts = [
        [name, figure, f"{sign} {bound}", "met" if (figure <= bound if sign == "≤" else figure >= bound) else "MISSED"]
        for name, figure, sign, bound in targets
    ]
    print_table(["target", "measured", "bound", "result"], verdicts)


if __name__ == "__main__":
    main()
