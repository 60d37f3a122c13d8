"""OpenDP and PipelineDP beside `max_weight = "auto"`: at one cap for all the data, and at their best in hindsight."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.boxplots.cases import QUANTILES
from benchmarks.boxplots.report import table
from benchmarks.peers import peer_python
from benchmarks.plain.accuracy import AUTO, EPSILONS, FIRST_ROUNDS, box_plot, mean_rank_error
from benchmarks.plain.data import samples
from benchmarks.plain.drawing import Drawer

CAPS = (1, 2, 4, 8, 16, 64)
_BOX_PLOTS = 20  # for each setting


def peers(seed):
    chosen, errors = samples(seed)[:5], []
    for sample, settings in zip(chosen, _run_peers(chosen), strict=True):
        for each in settings:
            error = mean_rank_error(sample, _positions(sample), np.array(each.pop("draws")))
            errors.append(each | {"data": sample.name, "error": error})
    errors, rows = pd.DataFrame(errors), []
    one_cap = errors.groupby(["epsilon", "library", "cap"])["error"].mean().unstack().idxmin(axis=1)
    for sample in chosen:
        for epsilon in EPSILONS:
            drawer = Drawer(sample, box_plot(sample, **AUTO, max_margin=100), epsilon)
            drawn = pd.concat(drawer.draw(drawer.calibrate()) for _ in range(FIRST_ROUNDS))
            values = drawn["value"].to_numpy().reshape(-1, len(QUANTILES))
            row = [sample.name, epsilon, f"{mean_rank_error(sample, drawn['region'][:: len(QUANTILES)], values):.2f}"]
            for library, own in errors[(errors["data"] == sample.name) & (errors["epsilon"] == epsilon)].groupby(
                "library"
            ):
                by_cap = own.set_index("cap")["error"]
                row += [f"{by_cap[cap]:.2f} ({cap})" for cap in (one_cap[epsilon, library], by_cap.idxmin())]
            rows.append(row)
    header = [f"{library}, {cap}" for library in ("OpenDP", "PipelineDP") for cap in ("one cap", "best cap")]
    table("Box plots beside other libraries: mean rank error (cap)", ["data", "ε", "auto", *header], rows)
    return []


def _positions(sample):
    return np.arange(max(_BOX_PLOTS, len(sample.scored))) % len(sample.scored)


def _run_peers(chosen):
    benchmarks = Path(__file__).resolve().parent.parent
    asked = {"caps": CAPS, "epsilons": EPSILONS, "quantiles": QUANTILES.tolist()}
    jobs = [
        {f"{column}s": sample.rows[column].tolist() for column in sample.rows}
        | {"bounds": sample.bounds, "drawn": np.take(sample.scored, _positions(sample)).tolist(), **asked}
        for sample in chosen
    ]
    command = [
        peer_python("boxplots", benchmarks / "boxplots" / "requirements.txt"),
        "-m",
        "benchmarks.plain.run_peers",
    ]
    options = {"cwd": benchmarks.parent, "stdout": subprocess.PIPE, "stderr": sys.stderr, "text": True}
    return json.loads(subprocess.run(command, input=json.dumps(jobs), check=True, **options).stdout)
