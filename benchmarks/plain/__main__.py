"""python -m benchmarks.plain [PART ...] [--seed N]"""

import argparse

from benchmarks.boxplots.report import table
from benchmarks.plain.accuracy import bounds, counts, quantiles, steadiness
from benchmarks.plain.cost import cost
from benchmarks.plain.peers import peers

PARTS = {part.__name__: part for part in (quantiles, bounds, counts, steadiness, peers, cost)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plain")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--seed", type=int, default=0, help="of the generated data; the noise has none")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    targets = [row for name in arguments.parts or PARTS for row in PARTS[name](arguments.seed)]
    table("Targets", ["figure", "target", "measured", ""], targets)
