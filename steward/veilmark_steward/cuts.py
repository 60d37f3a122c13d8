"""Answering a reader's cut from a published network: the moves from one set of nodes to another."""

import csv
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.flows.network import Members
from veilmark_store.errors import BadInput
from veilmark_store.published import Published
from veilmark_store.spec.fields import canonical
from veilmark_worker.kinds.flows.tables import NODES, Nodes, from_tables

GROUP_PREFIX = "group:"

Names = Iterable[object] | None  # None stands for all the nodes that the other end leaves out


def flows_statistic(published: Published, given: str | None) -> str:
    """The statistic that was asked for, or else the run's only one of flows."""
    names = [name for name, kind in published.manifest.statistics.items() if kind == "flows"]
    if given in names or (given is None and len(names) == 1):
        return given or names[0]
    raise BadInput(f"a cut needs one statistic of flows; {published.run} has {', '.join(names) or 'none'}")


def typed_names(texts: Iterable[str]) -> list[str]:
    """Names with commas between them. One that holds a comma goes in double quotes."""
    return [name for line in csv.reader(texts, skipinitialspace=True) for name in line]


def cut_table(
    published: Published, statistic: str, origins: Names, destinations: Names, epsilon: Fraction | None
) -> pa.Table:
    """A row for each region and tier, with the cut's count, margin and status."""
    names = [name for name in published.table_names if name.partition(".")[0] == statistic]
    tables = {name.partition(".")[2]: published.table(name, epsilon) for name in names}
    keys = [key for key in ("region", "epsilon", "level") if key in tables[NODES].column_names]
    firsts = tables[NODES].filter(pc.equal(tables[NODES]["node"], tables[NODES]["node"][0])).select(keys)
    rows, ends = [], None
    for place in firsts.to_pylist():
        own = tables
        for key, value in place.items():
            own = {suffix: table.filter(pc.equal(table[key], value)) for suffix, table in own.items()}
        network, nodes = from_tables(own)
        ends = ends or _ends(nodes, origins, destinations)
        cut = network.cut(*ends)
        rows.append(place | {"count": cut.count, "margin": cut.margin, "status": cut.status})
    figures = {"count": pa.float64(), "margin": pa.float64(), "status": pa.string()}
    return pa.Table.from_pylist(rows, pa.schema([*firsts.schema, *figures.items()]))


def _ends(nodes: Nodes, origins: Names, destinations: Names) -> tuple[Members, Members]:
    first, second = (None if names is None else _members(nodes, names) for names in (origins, destinations))
    if first is not None:
        return first, ~first if second is None else second
    everyone = np.ones(len(nodes.group), bool)
    return (everyone, everyone) if second is None else (~second, second)


def _members(nodes: Nodes, names: Iterable[object]) -> Members:
    """A mask of the nodes that these names select. A name means a node, or else a group; the prefix forces a group."""
    node_at, group_at = (_positions(each.to_pylist()) for each in (nodes.codes, nodes.group_names))
    members = np.zeros(len(nodes.group), bool)
    for given in names:
        try:
            name = canonical(given.item() if isinstance(given, np.generic) else given)
        except ValueError as error:
            raise BadInput(f"a node's name {error}, not {given!r}") from None
        group = name.removeprefix(GROUP_PREFIX).strip()
        if (node := node_at.get(name, node_at.get(name.casefold()))) is not None:
            members[node] = True
        elif (position := group_at.get(group, group_at.get(group.casefold()))) is not None:
            members |= nodes.group == position
        else:
            examples = ", ".join(map(repr, nodes.codes[:5].to_pylist()))
            raise BadInput(f"there is no node or group {name[:100]!r}; the first nodes are {examples}")
    return members


def _positions(names: list[str]) -> dict[str, int]:
    """Each name's position, also under its lower-case form unless that is another name."""
    return {name.casefold(): at for at, name in enumerate(names)} | {name: at for at, name in enumerate(names)}
