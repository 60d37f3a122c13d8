"""python -m benchmarks [NAME ...]: runs the suites in turn, each in a process of its own."""

import argparse
import subprocess
import sys

SUITES = (
    "scale",
    "boxplots",
    "borrowing",
    "plain",
    "plain.totals",
    "tables",
    "wide",
    "census",
    "regions",
    "series",
    "akm",
    "akm.shuffled",
    "mobility",
    "report",
    "placing",
    "scrape",
    "readers",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(SUITES)}; by default all")
names = parser.parse_args().names or SUITES
if unknown := set(names) - set(SUITES):
    parser.error(f"no such suite: {', '.join(sorted(unknown))}")
failed = []
for name in names:
    print(f"\n## {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"These suites did not finish: {', '.join(failed)}" if failed else 0)
