"""`python -m benchmarks.akm`: CPU time and memory of the wage decomposition, with each target met or missed."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.peers import peer_python

HERE = Path(__file__).parent
ONE_THREAD = os.environ | {"OPENBLAS_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
MAX_MEGABYTES = 1000
# The largest share of within-py's time, by the way that workers move.
MAX_RATIO = {"anywhere": 1 / 3, "sparse": 1 / 3, "ring": 1, "grid": 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=1, help="keep the least CPU time of this many runs")
    arguments = parser.parse_args()
    peer = peer_python("within", HERE / "requirements.txt")
    print(f"## Wage decomposition of {arguments.rows:,} job-years\n")
    print("| moves | model | Veilmark s | MB | error | within-py s | MB | error | time ratio | target |")
    print("| --- " * 10 + "|")
    for moves in MAX_RATIO:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, since a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, HERE / "panels.py", str(arguments.rows), moves, folder], check=True)
            for model in ("plain", "controls"):
                ours = measure(sys.executable, "veilmark", folder, model, arguments.repeats)
                theirs = measure(peer, "within", folder, model, arguments.repeats)
                print(row(moves, model, ours, theirs), flush=True)


def measure(python: str | Path, who: str, folder: str, model: str, repeats: int) -> dict:
    command = [python, HERE / "measure.py", who, folder, model]
    runs = [json.loads(subprocess.check_output(command, env=ONE_THREAD)) for _ in range(repeats)]
    return min(runs, key=lambda run: run["seconds"])


def row(moves: str, model: str, ours: dict, theirs: dict) -> str:
    ratio = ours["seconds"] / theirs["seconds"]
    met = ratio <= MAX_RATIO[moves] and ours["megabytes"] <= MAX_MEGABYTES and ours["imbalance"] < 1e-5
    costs = " | ".join(
        f"{run['seconds']:.1f} | {run['megabytes']:,.0f} | {run['imbalance']:.0e}" for run in (ours, theirs)
    )
    target = f"{MAX_RATIO[moves]:.2f} and 1 GB: {'met' if met else 'MISSED'}"
    return f"| {moves} | {model} | {costs} | {ratio:.2f} | {target} |"


if __name__ == "__main__":
    main()
