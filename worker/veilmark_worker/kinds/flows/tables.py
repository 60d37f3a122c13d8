"""A network as published tables, and back."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.flows import Factors, Network, Pairs
from veilmark_engine.weights import Floats, Ints
from veilmark_store.spec.public_list import PublicList
from veilmark_worker.kinds.base import Tables
from veilmark_worker.page_data import numbers

NODES, GROUPS, PAIRS, PULLS = "nodes", "groups", "pairs", "pulls"
ONE_GROUP = "all"  # of nodes that were given none

_LAYERS = ("within", "between")
_PARTS = ("out", "in", "margin", "out_pull", "in_pull")  # of `Factors`, in its order


@dataclass(frozen=True)
class Nodes:
    codes: pa.Array
    group_names: pa.Array
    group: Ints  # each node's position in `group_names`

    @classmethod
    def of(cls, listed: PublicList) -> "Nodes":
        return cls.named(pa.array(listed.codes, pa.string()), pa.array(listed.groups or [ONE_GROUP] * listed.size))

    @classmethod
    def named(cls, codes: pa.Array, groups: pa.Array) -> "Nodes":
        encoded = groups.dictionary_encode()
        return cls(codes, encoded.dictionary, encoded.indices.to_numpy().astype(np.int64))


def to_tables(network: Network, nodes: Nodes, lists_pairs: bool) -> dict[str, dict[str, pa.Array]]:
    """The main table lists every pair if it can. Otherwise it has each node's totals, with null for the other end."""
    count, pairs = len(nodes.group), network.pairs
    tables = {NODES: {"node": nodes.codes, "group": nodes.group_names.take(nodes.group)}}
    for name, factors in zip(_LAYERS, (network.within, network.between), strict=True):
        for part, each in zip(_PARTS, vars(factors).values() if factors else [np.nan] * len(_PARTS), strict=True):
            tables[NODES][f"{name}_{part}"] = _nullable(np.full(count, each))
    pulled = np.flatnonzero(pairs.pull)
    tables[PULLS] = {
        "origin": nodes.codes.take(pairs.origin[pulled]),
        "destination": nodes.codes.take(pairs.destination[pulled]),
        "pull": pa.array(pairs.pull[pulled]),
    }
    affinity = np.zeros((0, 0)) if network.affinity is None else network.affinity
    origins, destinations = map(nodes.group_names.take, np.indices(affinity.shape).reshape(2, -1))
    tables[GROUPS] = {"origin": origins, "destination": destinations, "affinity": pa.array(affinity.ravel())}
    if lists_pairs:
        origin, destination = np.indices((count, count)).reshape(2, -1)
        counts, margins = network.table()
        return {"": _moves(nodes, origin, destination, counts.ravel(), margins.ravel())} | tables
    each, anywhere = np.arange(count), np.full(count, -1)
    totals = np.concatenate([network.totals(outgoing=True), network.totals(outgoing=False)], axis=1)
    tables[PAIRS] = _moves(nodes, pairs.origin, pairs.destination, pairs.count, pairs.whole_margin)
    return {"": _moves(nodes, np.append(each, anywhere), np.append(anywhere, each), *totals)} | tables


def from_tables(tables: Tables) -> tuple[Network, Nodes]:
    """The network of one region in one tier."""
    listed, measured = tables[NODES], tables.get(PAIRS, tables[""])
    nodes = Nodes.named(listed["node"].combine_chunks(), listed["group"].combine_chunks())
    measured = measured.filter(measured["margin"].is_valid())

    def pair_numbers(table: pa.Table) -> Ints:
        ends = (pc.index_in(table[end], nodes.codes).to_numpy().astype(np.int64) for end in ("origin", "destination"))
        return np.asarray(next(ends) * len(nodes.codes) + next(ends))

    numbered, pull = pair_numbers(measured), np.zeros(len(measured))
    pull[pc.index_in(pair_numbers(tables[PULLS]), pa.array(numbered)).to_numpy()] = numbers(tables[PULLS]["pull"])
    origin, destination = np.divmod(numbered, len(nodes.codes))
    pairs = Pairs(origin, destination, numbers(measured["count"]), numbers(measured["margin"]) - np.abs(pull), pull)

    def factors(layer: str) -> Factors | None:
        out, into, margin, *pulls = (numbers(listed[f"{layer}_{part}"]) for part in _PARTS)
        return None if np.isnan(margin[0]) else Factors(out, into, float(margin[0]), *pulls)

    affinity = numbers(tables[GROUPS]["affinity"]).reshape(len(nodes.group_names), -1) if len(tables[GROUPS]) else None
    return Network(nodes.group, pairs, factors(_LAYERS[0]), factors(_LAYERS[1]), affinity), nodes


def _moves(nodes: Nodes, origin: Ints, destination: Ints, counts: Floats, margins: Floats) -> dict[str, pa.Array]:
    return {
        "origin": nodes.codes.take(pa.array(origin, mask=origin < 0)),
        "destination": nodes.codes.take(pa.array(destination, mask=destination < 0)),
        "count": pa.array(counts),
        "margin": _nullable(margins),
        "status": pa.array(["ok", "modelled"]).take(np.isnan(margins).astype(np.int8)),
    }


def _nullable(values: Floats) -> pa.Array:
    return pa.array(values, mask=np.isnan(values))
