"""The published networks, in the form from which `report.js` answers a cut."""

import numpy as np

from veilmark_engine.flows import Factors, Network
from veilmark_engine.flows.layers import BETWEEN, LOOPS, WITHIN, layer_of
from veilmark_engine.weights import Floats
from veilmark_worker.kinds.base import Section, Tables
from veilmark_worker.kinds.flows.tables import NODES, from_tables
from veilmark_worker.page_data import listed


def networks(tables: Tables, regions: int, room: int) -> Section:
    """As many regions' networks as there is room for."""
    names = tables[NODES]["region"].unique().to_pylist()
    rows = {suffix: np.asarray(table["region"].to_numpy()) for suffix, table in tables.items()}
    section: Section = {"held": 0, "networks": [], "nodes": [], "groups": [], "group": []}
    for name in names:
        network, nodes = from_tables({suffix: table.filter(rows[suffix] == name) for suffix, table in tables.items()})
        room -= len(network.pairs.count) + int(np.count_nonzero(network.pairs.pull)) + 6 * len(nodes.group)
        room -= 0 if network.affinity is None else network.affinity.size
        if room < 0:
            break
        affinity = None if network.affinity is None else _digits(network.affinity)
        layers = [
            _layer(network, *each) for each in ((LOOPS, None), (WITHIN, network.within), (BETWEEN, network.between))
        ]
        section["networks"].append({"layers": layers, "affinity": affinity})
        if not section["held"]:
            section |= {
                "nodes": nodes.codes.to_pylist(),
                "groups": nodes.group_names.to_pylist(),
                "group": nodes.group.tolist(),
            }
        section["held"] += 1
    return section


def _layer(network: Network, layer: int, factors: Factors | None) -> Section:
    """A layer's factors, or its pairs' counts in the order of their origins and then their destinations."""
    if factors:
        ends = [listed(factors.out_pull, 2), listed(factors.into_pull, 2)]
        return {"out": _digits(factors.out), "into": _digits(factors.into), "margin": factors.margin, "pulls": ends}
    pairs = network.pairs
    own = layer_of(pairs.origin, pairs.destination, network.group) == layer
    pulls = listed(pairs.pull[own], 2) if pairs.pull[own].any() else []
    return {"counts": listed(pairs.count[own], 2), "margin": float(pairs.margin[own].max(initial=0)), "pulls": pulls}


def _digits(values: Floats) -> list[float]:
    return [float(f"{value:.6g}") for value in values.ravel().tolist()]
