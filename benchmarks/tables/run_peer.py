"""Runs in a peer's environment: run_peer.py METHOD FOLDER. It reads cases.npz there and writes results.npz."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np


def rows_of(table):
    return np.repeat(np.argwhere(table >= 0), table.ravel(), axis=0)


def smartnoise(table, epsilon, single_queries):
    """Only its loop of rounds is timed, not its reading of the rows."""
    from snsynth import mwem
    from snsynth.transform.table import NoTransformer

    class Timed(mwem.MWEMSynthesizer):
        def mwem(self):
            start = time.process_time()
            result = super().mwem()
            self.seconds = time.process_time() - start
            return result

    if single_queries:
        # The paper's pool, which it has but does not use: each cell of each marginal. One replay a round.
        mwem.Histogram.add_cuboid_queries = mwem.Histogram.add_marginal_queries
        settings = {
            "iterations": 300,
            "q_count": int(np.prod(np.add(table.shape, 1))) - 1,
            "mult_weights_iterations": 1,
        }
    else:
        settings = {"iterations": 20}
    model = Timed(epsilon, marginal_width=3, **settings)
    model.fit(rows_of(table), transformer=NoTransformer())
    return model.synthetic_histograms[0][0], model.seconds


def opendp_aim(table, epsilon):
    import opendp.prelude as dp
    import polars as pl

    dp.enable_features("contrib")
    keys = {f"c{axis}": list(range(size)) for axis, size in enumerate(table.shape)}
    frame = pl.DataFrame(rows_of(table), schema=list(keys), orient="row")
    start = time.process_time()
    context = dp.Context.compositor(
        data=frame.lazy(), privacy_unit=dp.unit_of(contributions=1), privacy_loss=dp.loss_of(epsilon=epsilon)
    )
    query = context.query(epsilon=epsilon).select(*keys).contingency_table(keys=keys, algorithm=dp.mbi.AIM(queries=3))
    counts = np.asarray(query.release().project(list(keys)))
    # OpenDP adds a null category to the end of each column.
    return counts[tuple(map(slice, table.shape))], time.process_time() - start


METHODS = {
    "smartnoise-queries": lambda table, epsilon: smartnoise(table, epsilon, single_queries=True),
    "smartnoise-marginals": lambda table, epsilon: smartnoise(table, epsilon, single_queries=False),
    "opendp-aim": opendp_aim,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    method, folder = METHODS[sys.argv[1]], Path(sys.argv[2])
    cases = np.load(folder / "cases.npz")
    results = [method(table, float(epsilon)) for table, epsilon in zip(cases["tables"], cases["epsilons"], strict=True)]
    np.savez(folder / "results.npz", counts=[counts for counts, _ in results], seconds=[cpu for _, cpu in results])
