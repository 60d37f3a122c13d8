"""python -m benchmarks.boxplots [PART ...] [--seed N]"""

import argparse

from benchmarks.boxplots import accuracy, strays, units
from benchmarks.boxplots.report import table

PARTS = {
    part.__name__: part
    for part in (
        accuracy.samples,
        accuracy.sweep,
        accuracy.ties,
        accuracy.margins,
        strays.narrow,
        strays.absurd,
        units.speed,
        units.weights,
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.boxplots")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
parser.add_argument("--seed", type=int, default=0, help="of the generated data; the noise has none")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(sorted(unknown))}")
targets = [row for name in arguments.parts or PARTS for row in PARTS[name](arguments.seed)]
table("Targets", ["figure", "target", "measured", ""], targets)
