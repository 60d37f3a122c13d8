"""The job-to-job moves between listed employers, and a spec that publishes them as flows."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import tomli_w

from veilmark_engine.akm.transitions import NOT_EMPLOYED, new_jobs
from veilmark_steward.mobility import templates
from veilmark_steward.mobility.employer_list import EMPLOYER, EmployerList
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import Notice, Panel
from veilmark_steward.mobility.spec import FLOWS, Draft, year_invariants
from veilmark_steward.mobility.spill import Spill
from veilmark_steward.mobility.terms import Terms
from veilmark_steward.mobility.wording import release_words
from veilmark_store.csv_text import write_csv
from veilmark_store.errors import BadInput

_NODES = f"{FLOWS}/nodes.csv"
_COMMENT = """
# Each column of the list of employers has from_ and to_ columns in the moves, and a new_ column that is true where
# they differ. Moves within a node are filtered out, so that they use up none of a worker's weight.
[[statistic]]
"""


def flows_draft(
    terms: Terms, panel: Panel, listed: EmployerList, caveats: Sequence[str], spill: Spill, notice: Notice
) -> Draft | None:
    """None if nobody moves between listed employers."""
    (node, group), moves = node_columns(listed, terms.options), spill.keep(_moves(panel, listed))
    if not any(map(len, moves)):
        notice("Nobody moves from one listed employer to another, so no flows are written.")
        return None
    nodes = listed.traits[[node, *filter(None, [group])]].dropna(subset=node).drop_duplicates()
    keys = {"name": FLOWS, "kind": FLOWS, "origin": f"from_{node}", "destination": f"to_{node}", "nodes": _NODES}
    statistic = tomli_w.dumps(keys | {"max_weight": terms.weight_for(panel.years)})
    statistic += tomli_w.dumps({"statistic": {"where": {f"new_{node}": True}}})
    return Draft(
        terms=terms,
        epsilon=terms.epsilon,
        path=f"{FLOWS}/moves",
        statistic=_COMMENT + statistic,
        conditional_on=year_invariants(terms),
        not_protected=(templates.EMPLOYERS_EXPOSED, *caveats),
        rows=moves,
        release_words=release_words(panel.years),
        lists={_NODES: write_csv(["code", "group"][: nodes.shape[1]], nodes.itertuples(index=False))},
    )


def node_columns(listed: EmployerList, options: Options) -> tuple[str, str | None]:
    """The columns of the nodes and of their groups. The list is public, so a choice made from it is too.

    By default the nodes are the finest column that employers share, and the groups the finest that holds whole nodes.
    """
    traits = listed.traits
    sizes = traits.nunique().sort_values(ascending=False, kind="stable")
    shared = [str(name) for name, size in sizes.items() if 1 < size <= len(traits) / 2]
    node = _column(traits, options, "--nodes", options.nodes) or next(iter(shared), EMPLOYER)

    def holds_nodes(name: str) -> bool:
        pairs = traits.loc[traits[node].notna(), [node, name]].drop_duplicates()
        return bool(len(pairs) == sizes[node] and pairs[name].notna().all())

    group = _column(traits, options, "--node-groups", options.node_groups)
    if group and (group == node or not holds_nodes(group)):
        raise BadInput(f"--node-groups must name another column, in which each {node} has exactly one value.")
    return node, group or next((name for name in shared if sizes[name] < sizes[node] and holds_nodes(name)), None)


def _column(traits: pd.DataFrame, options: Options, flag: str, given: str | None) -> str | None:
    spelled = {options.employer[0].casefold(): EMPLOYER} | {name.strip().casefold(): name for name in traits.columns}
    if given and given.strip().casefold() not in spelled:
        raise BadInput(f"{flag} must name a column of the list of employers: {', '.join(traits.columns)}.")
    return spelled[given.strip().casefold()] if given else None


def _moves(panel: Panel, listed: EmployerList) -> Iterator[pa.Table]:
    position = listed.positions(panel)
    traits = {name: (pa.array(values, pa.string()), pd.factorize(values)[0]) for name, values in listed.traits.items()}
    for part in panel:
        rows, before = new_jobs(part.worker, part.year, part.employer)
        origin, destination = position[before], position[part.employer[rows]]
        kept = (before != NOT_EMPLOYED) & (origin >= 0) & (destination >= 0)
        rows, origin, destination = rows[kept], origin[kept], destination[kept]
        columns = {"worker": part.workers.take(part.worker[rows]), "year": np.array(panel.years)[part.year[rows]]}
        for name, (values, codes) in traits.items():
            columns |= {f"from_{name}": values.take(origin), f"to_{name}": values.take(destination)}
            columns[f"new_{name}"] = codes[origin] != codes[destination]
        yield pa.table(columns)
