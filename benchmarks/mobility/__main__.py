"""python -m benchmarks.mobility [PART ...] [--runs N]"""

import argparse
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks.mobility import flows, panels, wages

generated, twenty_years, kss, lahman = map(cache, (panels.generated, panels.twenty_years, panels.kss, panels.lahman))
BOTH = (1, 4)
# For each part: its measure, and for each row its label, panel, ε and further arguments.
PARTS = {
    "flows": (
        flows.cuts,
        [
            *(("500 markets by area", generated, each, "market", "area") for each in BOTH),
            *(("the same, cap auto", generated, each, "market", "area", "auto") for each in BOTH),
            ("500 markets, no groups", generated, 1, "market", None),
            ("50 areas", generated, 1, "area", None),
            *(("10,000 employers by market", generated, each, "employer", "market") for each in BOTH),
        ],
    ),
    "classes": (wages.private_classes, [("", panel, each) for panel in (generated, kss, lahman) for each in BOTH]),
    "histories": (
        wages.histories,
        [(how, panel, 1, how) for panel in (generated, twenty_years, kss, lahman) for how in ("frozen", "private")],
    ),
    "employers": (
        wages.protected_employers,
        [("", panel, each) for panel in (generated, kss, lahman) for each in BOTH],
    ),
}
# On the generated panel unless another is named: the most that a figure may be, by part, label and ε.
LIMITS = {
    ("flows", "generated, 500 markets by area", 1): {"ten nodes": 4, "one node": 10, "one area": 40},
    ("flows", "generated, 500 markets by area", 4): {"ten nodes": 1.5, "one node": 3, "one area": 15},
    ("classes", "generated", 1): {"1 − correlation": 0.15, "TV": 0.06},
    ("classes", "generated", 4): {"1 − correlation": 0.08, "TV": 0.045},
    ("employers", "generated", 4): {"TV": 0.08},
}
for how in ("frozen", "private"):
    variances = ("workers %", "classes %", "covariance %", "residual %")
    others = {"TV of durations": 0.01, "RMS of wage changes": 0.025}
    LIMITS["histories", f"generated, {how}", 1] = dict.fromkeys(variances, 8) | others
    LIMITS["histories", f"KSS, {how}", 1] = dict.fromkeys(variances, 35)


def in_a_new_folder(measure):
    with tempfile.TemporaryDirectory(prefix="veilmark-bench-") as name:
        return measure(Path(name) / "case")


def line(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def run_part(part, runs):
    measure, cases = PARTS[part]
    for number, (label, panel, *arguments) in enumerate(cases):
        draws = [in_a_new_folder(lambda folder: measure(panel(), folder, *arguments)) for _ in range(runs)]  # noqa: B023
        means, name = pd.DataFrame(draws).mean().to_dict(), ", ".join(filter(None, (panel().name, label)))
        if not number:
            line(part, "ε", *means, "beyond its limit")
            line(*["---"] * (len(means) + 3))
        checked = means | {"1 − correlation": 1 - means.get("correlation", 1)}
        beyond = [key for key, most in LIMITS.get((part, name, arguments[0]), {}).items() if checked[key] > most]
        line(name, arguments[0], *means.values(), ", ".join(beyond))
    print()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mobility")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)} and large; by default all")
    parser.add_argument("--runs", type=int, default=3, help="runs of each case, whose figures are averaged")
    asked = parser.parse_args()
    warnings.filterwarnings("ignore", ".*connected set")
    for part in asked.parts or [*PARTS, "large"]:
        if part == "large":
            for size in (10, 100):
                print(f"100,000 nodes in groups of {size}:", in_a_new_folder(lambda at: flows.large_network(at, size)))  # noqa: B023
        elif panels.SHARED.exists():
            run_part(part, asked.runs)
        else:
            print(f"Skipped {part}: it needs {panels.SHARED}", file=sys.stderr)


if __name__ == "__main__":
    main()
