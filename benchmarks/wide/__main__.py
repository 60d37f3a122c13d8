"""Run veilmark.synthesize beside OpenDP's MST at ε = 1, and print each target as met or missed."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.peers import peer_python
from benchmarks.wide.cases import SHARED, Case, adult, one_cause, planted

HERE = Path(__file__).resolve().parent
ADULT_RUNS = 5
# A child's peak memory starts from its parent's, so a fresh, small process starts each contender and measures it.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=sys.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
"""


@dataclass(frozen=True)
class Result:
    error: float
    seconds: float
    megabytes: float
    sampled_error: float | None = None


def run(python: Path | str, script: str, case: Case) -> Result:
    """One whole process: imports, reading the rows, synthesis and writing them."""
    settings = {"shape": case.shape, "delta": case.delta, "workload": case.workload}
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "real.npy"), case.rows)
        Path(folder, "case.json").write_text(json.dumps(settings))
        command = [sys.executable, "-c", _MEASURE, python, HERE / script, folder]
        usage = subprocess.check_output(command, env={**os.environ, "OPENBLAS_NUM_THREADS": "1"})
        errors = {path.stem: case.error(np.load(path)) for path in Path(folder).glob("s*.npy")}
        return Result(errors["synthetic"], *map(float, usage.split()), sampled_error=errors.get("sampled"))


def print_row(case: Case, method: str, error: float, cost: Result | None = None) -> None:
    spent = f"{cost.seconds:.1f} | {cost.megabytes:,.0f}" if cost else " | "
    print(f"| {case.name} | {case.delta:g} | {method} | {error:.3f} | {spent} |", flush=True)


def compare(case: Case, runs: int = 1) -> tuple[Result, float]:
    """Our mean error with our highest cost, and the error of independent columns."""
    results = [run(sys.executable, "ours.py", case) for _ in range(runs)]
    error = float(np.mean([result.error for result in results]))
    ours = Result(error, max(result.seconds for result in results), max(result.megabytes for result in results))
    baseline = case.error(case.independent_rows())
    print_row(case, "Veilmark", ours.error, ours)
    print_row(case, "independent columns, no noise", baseline)
    return ours, baseline


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.wide", description=__doc__)
    parser.add_argument("--no-peer", action="store_true", help="skip OpenDP's MST, which takes minutes")
    with_peer = not parser.parse_args().no_peer
    targets: list[tuple[str, float, float]] = []
    print("| table | δ | method | mean L1 error | CPU s | peak MB |\n| --- | --- | --- | --- | --- | --- |")
    if (SHARED / "data/adult.csv.gz").exists():
        case = adult()
        ours, _ = compare(case, ADULT_RUNS)
        targets += [("Adult: mean L1 error", ours.error, 0.155), ("Adult: CPU s", ours.seconds, 20)]
        targets += [("Adult: peak MB", ours.megabytes, 400)]
        if with_peer:
            peer = run(peer_python("wide", HERE / "requirements.txt"), "peer.py", case)
            print_row(case, "OpenDP 0.16 MST (mbi 1.1)", peer.error, peer)
            print_row(case, 'the same, with method="sample"', peer.sampled_error)
    else:
        print(f"Adult is skipped: {SHARED} does not hold it", file=sys.stderr)
    for case in (planted(20, 0.0), planted(1000, 1e-9), one_cause(1000)):
        ours, baseline = compare(case)
        targets += [(f"{case.name}: error over independent columns'", ours.error / baseline, 0.5)]
        targets += [(f"{case.name}: CPU s", ours.seconds, 120)]

    print("\n| target | at most | measured | |\n| --- | --- | --- | --- |")
    for name, measured, limit in targets:
        print(f"| {name} | {limit:g} | {measured:.3g} | {'met' if measured <= limit else 'MISSED'} |")


if __name__ == "__main__":
    main()
