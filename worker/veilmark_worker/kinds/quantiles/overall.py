"""`overall_share`: the figure for all regions together stands in where a region's own is withheld."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_worker.drawn import with_columns


def fill_from_overall(table: pa.Table, overall: pa.Table) -> pa.Table:
    """Replace each withheld figure, and its margin, with that of all regions together.

    Each region must have the same rows as `overall`, in the same order.
    """
    repeated = overall.take(np.arange(table.num_rows) % overall.num_rows)
    replaced = pc.and_(table["value"].is_null(), repeated["value"].is_valid())
    figures = {name: repeated[name] for name in table.column_names if name != "region"} | {"status": "all_regions"}
    return with_columns(table, **{name: pc.if_else(replaced, new, table[name]) for name, new in figures.items()})
