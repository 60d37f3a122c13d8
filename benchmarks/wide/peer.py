"""OpenDP's MST, which fits with mbi. Usage, in the peer's environment: peer.py FOLDER."""

import json
import sys
from pathlib import Path

import numpy as np
import opendp.prelude as dp
import polars as pl

# ε = 1 at δ = 1e-9 is ρ = 0.014973. At that value, rounding takes OpenDP's 13 selections past their own budget.
RHO = 0.014979


def main(folder: Path) -> None:
    case = json.loads((folder / "case.json").read_text())
    keys = {f"c{axis}": list(range(size)) for axis, size in enumerate(case["shape"])}
    frame = pl.DataFrame(np.load(folder / "real.npy").astype(np.int64), schema=list(keys), orient="row")
    dp.enable_features("contrib")
    context = dp.Context.compositor(
        data=frame.lazy(), privacy_unit=dp.unit_of(contributions=1), privacy_loss=dp.loss_of(rho=RHO)
    )
    query = context.query(rho=RHO).select(*keys).contingency_table(keys=keys, algorithm=dp.mbi.MST())
    table = query.release()
    # The default, "round", lines up columns that the model holds independent, so both ways are judged.
    for name, method in (("synthetic", "round"), ("sampled", "sample")):
        # OpenDP adds a null category to each column. Those few rows are left out.
        np.save(folder / f"{name}.npy", table.synthesize(method=method).select(*keys).drop_nulls().to_numpy())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
