"""A draw's table of noisy parts, and the published tables that a whole tier's parts become."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from veilmark_engine.totals.figures import Figures
from veilmark_engine.weights import Floats
from veilmark_worker.kinds.adding_up import added_up, with_totals
from veilmark_worker.kinds.base import DrawnLevel, Tables

if TYPE_CHECKING:
    from veilmark_worker.kinds.totals.borrowing import Borrower

_PARTS = ("first", "second")


def drawn_table(parts: Floats, margin: float) -> Tables:
    """`parts` has a row for each group. They all have the same noise."""
    columns = dict(zip(_PARTS, parts.T, strict=False))
    return {"": pa.table({"region": np.arange(len(parts)), **columns, "margin": np.full(len(parts), margin)})}


def parts_of(table: pa.Table) -> Floats:
    """A drawn table's parts, with a row for each."""
    return np.array([table[name].to_numpy() for name in _PARTS if name in table.column_names])


def finished(
    levels: list[DrawnLevel],
    figures: Callable[[Floats, Floats, float], Figures],
    breakdowns: int,
    *,
    adds_up: bool,
    borrow: "Borrower | None" = None,
) -> list[Tables]:
    """Each level's tables to publish. The parts are first made to add up, which narrows their margins."""
    finest = levels[-1].tables[""]
    names = [name for name in _PARTS if name in finest.column_names]
    by_part = [
        [with_totals(table, name, breakdowns) for table in added_up(levels, name)]
        if adds_up
        else [level.tables for level in levels]
        for name in names
    ]

    def published(level: DrawnLevel, suffix: str, of_parts: list[pa.Table]) -> pa.Table:
        parts = np.array([table[name].to_numpy() for table, name in zip(of_parts, names, strict=True)])
        margins = np.array([table["margin"].to_numpy() for table in of_parts])
        found = figures(parts, margins, len(finest) / parts.shape[1])
        if borrow and not suffix:
            found = borrow(level, parts, margins, found)
        columns = {name: pa.array(getattr(found, name), mask=~found.shown) for name in ("value", "low", "high")}
        shown_as = "ok" if found.estimated is None else np.where(found.estimated, "estimated", "ok")
        status = pa.array(np.where(found.shown, shown_as, "too_few_units"), pa.string())
        return pa.table({"region": of_parts[0]["region"], **columns, "status": status})

    return [
        {suffix: published(level, suffix, [tables[suffix] for tables in of_level]) for suffix in of_level[0]}
        for level, *of_level in zip(levels, *by_part, strict=True)
    ]
