"""Drawing one tier's results for one batch of regions."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Done, Output, Workspace
from veilmark_store.spec.release import AnyStatistic
from veilmark_worker.calibrate import calibrated_kind, drawn_calibrations
from veilmark_worker.drawn import drawn_tables, rows_of_groups, table_name
from veilmark_worker.kinds.base import Earlier, Tables
from veilmark_worker.past import past_runs
from veilmark_worker.prepare.histograms import read_histograms
from veilmark_worker.tables import to_bytes


def privatize_task(plan: Plan, tier: int, batch: str, workspace: Workspace, output: Output) -> None:
    notes = workspace.done(plan.histogram_tasks)
    with workspace.fetched(notes, [batch]) as fetched:
        _draw(plan, tier, batch, fetched, notes, output)


def _draw(plan: Plan, tier: int, batch: str, workspace: Workspace, notes: list[Done], output: Output) -> None:
    drawn_at = cache(lambda level: drawn_tables(plan, tier, plan.levels[level], workspace))
    calibrations = drawn_calibrations(plan, tier, workspace)
    for statistic, mechanism in zip(plan.release.statistics, plan.mechanisms, strict=True):
        if plan.level_of_batch[batch].name not in plan.release.level_shares(statistic):
            continue
        earlier = Earlier(
            parents=_parents(plan, statistic, batch, drawn_at),
            past=list(past_runs(plan, tier, statistic, batch, workspace.objects)),
            weighed=plan.release.weighs_rows,
            mechanism=mechanism,
        )
        kind = calibrated_kind(statistic, calibrations.get(statistic.name), earlier)
        histograms = read_histograms(workspace, notes, plan, kind.statistic, batch)
        for suffix, drawn in kind.draw(histograms, plan.budget(tier, statistic, batch)).items():
            positions = pc.add(drawn["region"].cast(pa.int64()), plan.groups(statistic, batch).start)
            output.add(table_name(statistic.name, suffix), to_bytes(drawn.set_column(0, "region", positions)))


def _parents(
    plan: Plan, statistic: AnyStatistic, batch: str, drawn_at: Callable[[str], dict[str, Tables]]
) -> Tables | None:
    level, names = plan.level_of_batch[batch], list(plan.release.level_shares(statistic))
    if not statistic.uses_parents or level.name == names[0]:
        return None
    above = plan.levels[names[names.index(level.name) - 1]]
    parents = np.take(level.parents_in(above, len(statistic.breakdowns)), plan.groups(statistic, batch))
    return {suffix: rows_of_groups(table, parents) for suffix, table in drawn_at(above.name)[statistic.name].items()}
