"""The error of cuts, beside that of Laplace noise on every pair, and the cost of a large network."""

import numpy as np
import pandas as pd
import pyarrow as pa

import veilmark
from benchmarks.mobility.panels import with_previous
from benchmarks.scale.measure import VEILMARK, measure
from veilmark_worker.kinds.flows.tables import from_tables

SETS = 300
SPEC = """
name = "moves"
epsilon = {epsilon}
dataset = {{ name = "moves", path = "moves.parquet", unit = "worker", budget = 100, store = "store" }}
[[statistic]]
name = "flows"
kind = "flows"
origin = "origin"
destination = "destination"
nodes = "nodes.csv"
max_weight = {max_weight}
"""
rng = np.random.default_rng(0)  # for the sets and the made-up network only


def cuts(panel, folder, epsilon, node, group, max_weight=3):
    """Σ|error| / Σ truth, in %, of the moves that leave ten random nodes, one node, and one area."""
    listed = panel.employers.astype(str).set_index("employer", drop=False)
    rows = with_previous(panel.rows).assign(destination=panel.rows.employer.map(listed[node]))
    moves = rows.assign(origin=rows.destination.shift())[rows.follows & rows.new].query("origin != destination")
    nodes = listed.drop_duplicates(node)
    listing = pd.DataFrame({"code": nodes[node]} | ({"group": nodes[group]} if group else {}))
    run = veilmark.run(_write(folder, moves, listing, epsilon, max_weight))
    names = ["flows", "flows.nodes", "flows.groups", "flows.pulls", *(["flows.pairs"] if len(nodes) > 1000 else [])]
    network, _ = from_tables({name.partition(".")[2]: pa.table(run.table(name)) for name in names})
    origin, destination = (pd.Index(nodes[node]).get_indexer(moves[end]) for end in ("origin", "destination"))
    each, areas = np.arange(len(nodes)), nodes["area"].to_numpy()
    families = {
        "ten nodes": [np.isin(each, rng.choice(each, 10, replace=False)) for _ in range(SETS)],
        "one node": [each == one for one in rng.permutation(each)[:500]],
        "one area": [areas == area for area in set(areas)],
    }
    figures = {}
    for name, sets in families.items():
        truth = np.array([np.count_nonzero(own[origin] & ~own[destination]) for own in sets])
        errors = np.abs([network.cut(own, ~own).count for own in sets] - truth)
        # The mean size of a sum of that many Laplace draws, at a cap of 3.
        laplace = np.array([3 / epsilon * np.sqrt(4 / np.pi * own.sum() * (~own).sum()) for own in sets])
        figures |= {name: 100 * errors.sum() / truth.sum(), f"{name}, Laplace": 100 * laplace.sum() / truth.sum()}
    return figures


def large_network(folder, group_size):
    """100,000 nodes and a million moves, half of them within a group."""
    nodes, count = 100_000, 1_000_000
    origin, anywhere = (nodes * rng.random((2, count)) ** 2).astype(int)
    nearby = origin // group_size * group_size + rng.integers(group_size, size=count)
    moves = {
        "worker": np.arange(count) // 2,
        "origin": origin,
        "destination": np.where(rng.random(count) < 0.5, nearby, anywhere),
    }
    listing = pd.DataFrame({"code": range(nodes), "group": np.arange(nodes) // group_size})
    cost = measure(VEILMARK, "run", _write(folder, pd.DataFrame(moves), listing, 1, 3))
    cut = measure(VEILMARK, "show", "moves", "--store", folder / "store", "--from", "group:0")
    return {"CPU s": cost.cpu, "MB": cost.megabytes, "CPU s for a cut": cut.cpu}


def _write(folder, moves, listing, epsilon, max_weight):
    folder.mkdir()
    moves[["worker", "origin", "destination"]].to_parquet(folder / "moves.parquet", index=False)
    listing.to_csv(folder / "nodes.csv", index=False)
    (folder / "spec.toml").write_text(SPEC.format(epsilon=epsilon, max_weight=repr(max_weight)))
    return folder / "spec.toml"
