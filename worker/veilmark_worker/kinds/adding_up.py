"""Finishing a kind whose figures add up, across levels and across breakdowns."""

import numpy as np
import pyarrow as pa

from veilmark_engine.hierarchy import add_up
from veilmark_worker.drawn import with_columns
from veilmark_worker.kinds.base import TOTALS, DrawnLevel, Tables

# A 90% margin is 1.628 deviations of Laplace noise, and up to 1.645 of a mixture of many draws.
_FOR_A_MIXTURE = 1.645 / 1.628


def added_up(levels: list[DrawnLevel], figure: str) -> list[pa.Table]:
    """Each level's main table, with every parent's `figure` the sum of its children's, and narrower margins.

    The tables have one row for each group, and a `margin` for the noise alone.
    """
    tables = [level.tables[""] for level in levels]
    if len(tables) == 1:
        return tables
    totals, squared_margins = add_up(
        [table[figure].to_numpy() for table in tables],
        [table["margin"].to_numpy() ** 2 for table in tables],
        [level.parents for level in levels if level.parents is not None],
    )
    return [
        with_columns(table, margin=_FOR_A_MIXTURE * np.sqrt(squares), **{figure: figures})
        for table, figures, squares in zip(tables, totals, squared_margins, strict=True)
    ]


def with_totals(table: pa.Table, figure: str, breakdowns: int) -> Tables:
    """The main table and, if it is broken down, each region's total over its breakdowns."""
    if breakdowns == 1:
        return {"": table}
    figures, margins = (table[name].to_numpy().reshape(-1, breakdowns) for name in (figure, "margin"))
    totals = {figure: figures.sum(axis=1), "margin": _FOR_A_MIXTURE * np.linalg.norm(margins, axis=1)}
    return {"": table, TOTALS: with_columns(table.take(np.arange(0, len(table), breakdowns)), **totals)}
