"""Runs in the peers' environment: reads a job as JSON, and writes each region's quantiles as JSON.

Both get the most favourable terms: a logarithmic scale, and a bound of one region for each unit, which loses no row.
"""

import json
import sys

import numpy as np

CANDIDATES = 1001


def opendp(path, regions, bounds, quantiles, epsilon, cap):
    import opendp.prelude as dp
    import polars as pl

    dp.enable_features("contrib")
    # Its own `truncate_num_groups(1)` fails, so units are bounded before it sees the rows.
    kept = (pl.col("region") == pl.col("region").first()) & (pl.int_range(pl.len()) < cap)
    rows = pl.scan_parquet(path).filter(kept.over("unit")).select("region", "value")
    bounds_of_unit = [dp.polars.Bound(per_group=cap), dp.polars.Bound(by=["region"], per_group=cap, num_groups=1)]
    context = dp.Context.compositor(
        data=rows,
        privacy_unit=dp.unit_of(contributions=bounds_of_unit),
        privacy_loss=dp.loss_of(epsilon=float(epsilon)),
        split_evenly_over=1,
        margins=[dp.polars.Margin(by=["region"], invariant="keys", max_length=10**6, max_groups=regions)],
    )
    value, candidates = pl.col("value").fill_null(0.0).fill_nan(0.0), np.geomspace(*bounds, CANDIDATES).tolist()
    wanted = [value.dp.quantile(quantile, candidates).alias(str(quantile)) for quantile in quantiles]
    return context.query().group_by("region").agg(wanted).release().collect().sort("region").drop("region").rows()


def pipelinedp(path, regions, bounds, quantiles, epsilon, cap):
    import pipeline_dp
    import pyarrow.parquet as pq

    def rows():
        for batch in pq.ParquetFile(path).iter_batches(use_threads=False):
            values = np.log(batch["value"].to_numpy()).tolist()
            yield from zip(batch["unit"].to_numpy().tolist(), batch["region"].to_numpy().tolist(), values, strict=True)

    accountant = pipeline_dp.NaiveBudgetAccountant(epsilon, total_delta=0)
    low, high = np.log(bounds).tolist()
    parameters = pipeline_dp.AggregateParams(
        metrics=[pipeline_dp.Metrics.PERCENTILE(100 * quantile) for quantile in quantiles],
        max_partitions_contributed=1,
        max_contributions_per_partition=cap,
        min_value=low,
        max_value=high,
    )
    extractors = pipeline_dp.DataExtractors(lambda row: row[0], lambda row: row[1], lambda row: row[2])
    engine = pipeline_dp.DPEngine(accountant, pipeline_dp.LocalBackend())
    result = engine.aggregate(rows(), parameters, extractors, public_partitions=list(range(regions)))
    accountant.compute_budgets()
    return [np.exp(metrics).tolist() for _, metrics in sorted(result)]


if __name__ == "__main__":
    library = {"OpenDP": opendp, "PipelineDP": pipelinedp}[sys.argv[1]]
    json.dump([library(**job) for job in json.loads(sys.argv[2])], sys.stdout)
