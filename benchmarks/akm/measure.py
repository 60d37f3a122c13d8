"""One fit in a fresh process: `python measure.py veilmark|within FOLDER plain|controls`. It prints JSON."""

import json
import resource
import sys
import time
from pathlib import Path

import numpy as np


def veilmark_fit(columns, controls):
    import pandas as pd

    from veilmark import akm

    frame = pd.DataFrame(columns, copy=False)
    extra = {"year": "year", "covariates": ["x1", "x2"]} if controls else {}
    start = time.process_time()
    result = akm(frame, wage="wage", worker="worker", employer="employer", **extra)
    return time.process_time() - start, result.residuals.index, result.residuals.to_numpy()


def within_fit(columns, controls):
    """Its default solver, on ids that are already coded. Covariates go by Frisch-Waugh-Lovell, as its manual shows."""
    import within

    names = ["worker", "employer", "year"] if controls else ["worker", "employer"]
    effects = np.array([columns[name] for name in names], dtype=np.uint32).T
    numbers = np.array([columns[name] for name in ("wage", "x1", "x2")]).T if controls else None
    start = time.process_time()
    if controls:
        left = within.solve_batch(effects, numbers).demeaned
        x, y = left[:, 1:], left[:, 0]
        residuals = y - x @ np.linalg.solve(x.T @ x, x.T @ y)
    else:
        residuals = within.solve(effects, columns["wage"]).demeaned
    return time.process_time() - start, slice(None), residuals


if __name__ == "__main__":
    who, folder, model = sys.argv[1:]
    columns = {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}
    seconds, rows, residuals = {"veilmark": veilmark_fit, "within": within_fit}[who](columns, model == "controls")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    # At the least-squares solution, every employer's residuals add up to zero.
    imbalance = np.abs(np.bincount(columns["employer"][rows], residuals)).max()
    print(json.dumps({"seconds": seconds, "megabytes": peak / 1e6, "imbalance": imbalance}))
