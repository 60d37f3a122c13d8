"""One tier's tables, put together from the draws that won."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_store.published import Accuracy
from veilmark_store.runs.plan import ALL_REGIONS, Plan
from veilmark_store.runs.workspace import Workspace
from veilmark_worker.tables import from_bytes


def tier_tables(plan: Plan, tier: int, workspace: Workspace) -> dict[str, pa.Table]:
    notes = dict(zip(plan.batches, workspace.done(plan.tier_tasks(tier)), strict=True))
    overall = [notes.pop(ALL_REGIONS)] if ALL_REGIONS in notes else []
    regions = pa.array(plan.region_map.regions, pa.string())
    tables = {}
    for name in notes["0"].parts:
        table = pa.concat_tables(map(from_bytes, workspace.pieces(notes.values(), name)))
        for piece in workspace.pieces(overall, name):
            table = _with_stand_ins(table, from_bytes(piece))
        epsilon = pa.repeat(float(plan.release.epsilon[tier]), table.num_rows)
        tables[name] = table.set_column(0, "region", regions.take(table["region"])).add_column(1, "epsilon", epsilon)
    return tables


def accuracy(plan: Plan, tier: int, statistic: str, table: pa.Table) -> Accuracy:
    margins = table["margin"].drop_null().to_numpy()
    withheld = table["region"].filter(pc.invert(pc.is_in(table["status"], pa.array(["ok", "modelled"]))))
    return Accuracy(
        statistic=statistic,
        epsilon=plan.release.epsilon[tier],
        median_margin=float(np.median(margins)) if len(margins) else None,
        max_margin=float(margins.max()) if len(margins) else None,
        withheld_share=len(withheld.unique()) / len(plan.region_map.regions),
    )


def _with_stand_ins(table: pa.Table, overall: pa.Table) -> pa.Table:
    """Show the all-regions figure, with its own margin, where a region's is withheld."""
    stand_ins = overall.take(np.arange(table.num_rows) % overall.num_rows)
    replaced = pc.and_(table["value"].is_null(), stand_ins["value"].is_valid())
    for name, new in (("value", stand_ins["value"]), ("margin", stand_ins["margin"]), ("status", "all_regions")):
        table = table.set_column(table.column_names.index(name), name, pc.if_else(replaced, new, table[name]))
    return table
