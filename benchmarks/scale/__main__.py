"""python -m benchmarks.scale [PART ...] [--scale FRACTION]"""

import argparse

from benchmarks.boxplots.report import table
from benchmarks.scale import bucket, contest, nation, service

PARTS = {
    part.__name__: part
    for part in (
        contest.peers,
        contest.cpu,
        nation.prepare,
        nation.growth,
        bucket.bucket,
        service.workers,
        service.latency,
    )
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.scale")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
parser.add_argument("--scale", type=float, default=1, help="of the number of rows; the targets are for 1")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(sorted(unknown))}")
targets = [row for name in arguments.parts or PARTS for row in PARTS[name](arguments.scale)]
table("Targets", ["figure", "target", "measured", ""], targets)
