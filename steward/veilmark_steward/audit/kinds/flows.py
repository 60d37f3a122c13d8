"""The audit's cases for flows, and what it looks at in their results."""

from functools import partial

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Floats
from veilmark_steward.audit.cases import DELTA, NO_WEIGHTING, QUARTER_NOISE, Case, Columns, Statistics, by_region
from veilmark_store.spec.flows import FlowsStatistic


def cases() -> list[Case]:
    """The unit's moves all go from node 0 to node 1."""
    case = partial(Case, "flows", value=1)
    few, many = _flows(3, groups=1), _flows(24, groups=12)
    return [
        case("measured pairs", few, _moves(20, 3), 2000, QUARTER_NOISE, control=True),
        case("measured pairs, with δ", few, _moves(20, 3), 600, delta=DELTA),
        case("a unit with many moves", few, _moves(20, 3), 300, NO_WEIGHTING, rows=300),
        case("a modelled layer", many, _moves(60, 24), 200, NO_WEIGHTING, rows=300),
    ]


def features(case: Case, statistic: FlowsStatistic, table: pa.Table, regions: int) -> Floats:
    """The unit's pair and its margin, all that leaves its origin and reaches its destination, and the total."""
    nodes = statistic.nodes.size
    counts = by_region(table, "count", regions).reshape(regions, nodes, nodes)
    sums = counts[:, 0].sum(axis=1), counts[:, :, 1].sum(axis=1), counts.sum(axis=(1, 2))
    return np.column_stack([counts[:, 0, 1], by_region(table, "margin", regions)[:, 1], *sums])


def _flows(nodes: int, groups: int) -> Statistics:
    listed = {"codes": list(range(nodes)), "groups": [str(node % groups) for node in range(nodes)]}
    return [{"kind": "flows", "origin": "origin", "destination": "value", "nodes": listed}]


def _moves(rows: int, nodes: int) -> Columns:
    simulation = np.random.default_rng(0)  # it makes up data, and adds no privacy noise
    return {name: simulation.integers(nodes, size=rows) for name in ("origin", "value")}
