"""Runs in the peers' environment: reads jobs as JSON, and writes each library's box plots as JSON.

Each unit keeps a random `cap` of its rows over all regions, and each row then gets ε / cap. That is the most
favourable bound: neither library has to guess how a unit's rows are spread over regions. Both use a logarithmic scale.
"""

import json
import sys

import numpy as np
import opendp.prelude as dp

from benchmarks.boxplots.run_peers import opendp, pipelinedp

CANDIDATES = 501


def answer(job):
    units, regions, values = (np.array(job[name]) for name in ("units", "regions", "values"))
    random, logs = np.random.default_rng(), np.log(job["bounds"])
    candidates = np.exp(np.linspace(*logs, CANDIDATES)).tolist()
    for cap in job["caps"]:
        for epsilon in job["epsilons"]:
            asked, draws = (job["quantiles"], epsilon / cap), {"OpenDP": [], "PipelineDP": []}
            for region in job["drawn"]:
                order = np.lexsort([random.random(len(units)), units])
                kept = order[np.arange(len(units)) - np.searchsorted(units[order], units[order]) < cap]
                rows = values[kept][regions[kept] == region]
                draws["OpenDP"].append(sorted(opendp(rows, job["bounds"], *asked, candidates)()))
                draws["PipelineDP"].append(np.exp(pipelinedp(np.log(rows), logs, *asked)()).tolist())
            for library, drawn in draws.items():
                yield {"library": library, "cap": cap, "epsilon": epsilon, "draws": drawn}


if __name__ == "__main__":
    dp.enable_features("contrib")
    json.dump([list(answer(job)) for job in json.load(sys.stdin)], sys.stdout)
