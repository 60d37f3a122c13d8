"""veilmark.synthesize in a process of its own. Usage: ours.py FOLDER."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import veilmark


def main(folder: Path) -> None:
    case = json.loads((folder / "case.json").read_text())
    frame, domain = pd.DataFrame(np.load(folder / "real.npy")), dict(enumerate(case["shape"]))
    rows = veilmark.synthesize(frame, domain, epsilon=1, delta=case["delta"], marginals=case["workload"]).rows
    np.save(folder / "synthetic.npy", rows.to_numpy(dtype=np.int8))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
