"""What a command costs, with all the processes that it starts."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from veilmark_worker.executors.pool import ONE_THREAD

VEILMARK = Path(sys.executable).with_name("veilmark")

# A child inherits its parent's peak memory, so a small process stands between.
_LAUNCHER = """
import json, resource, subprocess, sys, time
began = time.monotonic()
output = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE, text=True).stdout
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(json.dumps([output, usage.ru_utime + usage.ru_stime, time.monotonic() - began, peak]))
"""


@dataclass(frozen=True)
class Cost:
    output: str
    cpu: float
    wall: float
    megabytes: float  # the peak of the largest process


def measure(*command):
    environment = os.environ | ONE_THREAD | {"POLARS_MAX_THREADS": "1"}
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    return Cost(*json.loads(subprocess.run(launch, check=True, stdout=subprocess.PIPE, env=environment).stdout))


def run(spec, store, period, *options):
    return measure(VEILMARK, "run", spec, "--store", store, "--period", period, "--json", *options)
