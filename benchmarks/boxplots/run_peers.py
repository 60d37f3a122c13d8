"""Runs in the peers' environment: reads jobs as JSON, and writes every setting's draws as JSON."""

import json
import sys
from functools import partial

import numpy as np
import opendp.prelude as dp
import pipeline_dp
from diffprivlib import BudgetAccountant, tools
from pipeline_dp import combiners

CANDIDATE_COUNTS = (101, 1001, 4001)


def opendp(values, bounds, quantiles, epsilon, candidates):
    space = dp.vector_domain(dp.atom_domain(T=float, nan=False)), dp.symmetric_distance()
    make = partial(dp.m.make_private_quantile, *space, dp.max_divergence(), candidates)
    # Its ε is inversely proportional to its scale, so one probe finds the scale that spends the whole share.
    each = [make(alpha, make(alpha, 1.0).map(1) * len(quantiles) / epsilon) for alpha in quantiles]
    return lambda: [measurement(values) for measurement in each]


def diffprivlib(values, bounds, quantiles, epsilon):
    return lambda: tools.quantile(values, quantiles, epsilon, tuple(bounds), accountant=BudgetAccountant())


def pipelinedp(values, bounds, quantiles, epsilon):
    """The combiner that its engine runs for each public partition."""
    accountant = pipeline_dp.NaiveBudgetAccountant(epsilon, total_delta=0)
    parameters = pipeline_dp.AggregateParams(
        metrics=[pipeline_dp.Metrics.PERCENTILE(100 * quantile) for quantile in quantiles],
        max_partitions_contributed=1,
        max_contributions_per_partition=1,
        min_value=float(bounds[0]),
        max_value=float(bounds[1]),
    )
    combiner = combiners.create_compound_combiner(parameters, accountant)
    accountant.compute_budgets()
    rows = combiner.create_accumulator(values.tolist())
    return lambda: list(combiner.compute_metrics(rows))


def settings(job):
    """Each library on a linear and a logarithmic scale, and OpenDP with several sets of candidates."""
    values, bounds, asked = np.array(job["values"]), np.array(job["bounds"], float), (job["quantiles"], job["epsilon"])
    for scale, (there, back) in {"linear": (np.array, np.array), "log": (np.arcsinh, np.sinh)}.items():
        for library, name in ((diffprivlib, "diffprivlib"), (pipelinedp, "PipelineDP")):
            yield name, scale, library(there(values), there(bounds), *asked), back
        for count in CANDIDATE_COUNTS:
            candidates = back(np.linspace(*there(bounds), count)).round(9).tolist()
            yield "OpenDP", f"{count} {scale}", opendp(values, bounds, *asked, candidates), np.array
    if job["step"]:
        candidates = np.arange(bounds[0], bounds[1] + job["step"] / 2, job["step"]).tolist()
        yield "OpenDP", "every step", opendp(values, bounds, *asked, candidates), np.array


def answer(job):
    for library, setting, draw, back in settings(job):
        try:
            draws = np.sort(back([draw() for _ in range(job["runs"])]))
        except RuntimeError:  # diffprivlib finds no candidate inside a large tie
            continue
        if job["step"]:
            draws = np.round(draws / job["step"]) * job["step"]
        yield {"library": library, "setting": setting, "draws": draws.tolist()}


if __name__ == "__main__":
    dp.enable_features("contrib")
    np.seterr(invalid="ignore")
    json.dump([list(answer(job)) for job in json.load(sys.stdin)], sys.stdout)
