"""One tier's tables, put together from the draws that won."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.calibration.result import Calibration
from veilmark_store.published import Accuracy
from veilmark_store.runs.levels import Level
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec.regions import FINEST
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.spec.statistic import OVERALL
from veilmark_worker.calibrate import calibrated_kind, drawn_calibrations
from veilmark_worker.drawn import drawn_tables, table_name
from veilmark_worker.kinds.base import TOTALS, DrawnLevel
from veilmark_worker.page_data import FOR_REPORT


def tier_tables(plan: Plan, tier: int, workspace: Workspace) -> dict[str, pa.Table]:
    drawn = {name: drawn_tables(plan, tier, level, workspace) for name, level in plan.levels.items()}
    calibrations = drawn_calibrations(plan, tier, workspace)
    pieces: dict[str, list[pa.Table]] = {}
    for statistic in plan.release.statistics:
        levels, breakdowns = plan.levels_of(statistic), len(statistic.breakdowns)
        parents = [None, *(np.array(level.parents_in(above, breakdowns)) for above, level in pairwise(levels))]
        draws = [
            DrawnLevel(each.name, drawn[each.name][statistic.name], up)
            for each, up in zip(levels, parents, strict=True)
        ]
        kind = calibrated_kind(statistic, calibrations.get(statistic.name))
        for level, tables in zip(levels, kind.finish(draws), strict=True):
            for suffix, table in tables.items():
                if (name := _published_name(plan, statistic, level, suffix)) is not None:
                    labelled = _labelled(plan, tier, statistic, level, table, with_breakdown=suffix != TOTALS)
                    pieces.setdefault(name, []).append(labelled)
    return {name: pa.concat_tables(tables) for name, tables in pieces.items()}


def _published_name(plan: Plan, statistic: AnyStatistic, level: Level, suffix: str) -> str | None:
    """The name under which a drawn table is published, or None if it is not.

    A level that the spec does not list is published only for `borrow`, as a table of its own.
    """
    if level.name in (*plan.release.levels, FINEST):
        return None if suffix.startswith("_") and suffix != FOR_REPORT else table_name(statistic.name, suffix)
    return table_name(statistic.name, OVERALL) if statistic.borrow and not suffix else None


def _labelled(
    plan: Plan, tier: int, statistic: AnyStatistic, level: Level, table: pa.Table, *, with_breakdown: bool
) -> pa.Table:
    """The table with each group's position replaced by its region, tier, level and categories."""
    regions, breakdowns = np.divmod(table["region"].to_numpy(), len(statistic.breakdowns))
    columns = {
        "region": pa.array(level.regions, pa.string()).take(regions),
        "epsilon": pa.repeat(float(plan.release.epsilon[tier]), len(table)),
    }
    if plan.release.levels:
        columns["level"] = pa.repeat(level.name, len(table))
    if with_breakdown:
        for name, labels in zip(statistic.by, zip(*statistic.breakdowns, strict=True), strict=True):
            columns[name] = pa.array(labels, pa.string()).take(breakdowns)
    return pa.table(columns | {name: table[name] for name in table.column_names[1:]})


def accuracy(plan: Plan, tier: int, statistic: str, table: pa.Table, calibration: Calibration | None) -> Accuracy:
    """How accurate the finest regions are."""
    if plan.release.levels:
        table = table.filter(pc.equal(table["level"], FINEST))
    # A kind with no margin has an interval, and half of its width stands in.
    halves = (
        table["margin"] if "margin" in table.column_names else pc.divide(pc.subtract(table["high"], table["low"]), 2)
    )
    margins = halves.drop_null().to_numpy()
    withheld = table["region"].filter(pc.invert(pc.is_in(table["status"], pa.array(["ok", "modelled", "estimated"]))))
    return Accuracy(
        statistic=statistic,
        epsilon=plan.release.epsilon[tier],
        median_margin=float(np.median(margins)) if len(margins) else None,
        max_margin=float(margins.max()) if len(margins) else None,
        withheld_share=len(withheld.unique()) / len(plan.region_map.regions),
        calibration=calibration,
    )
