"""Reading the input as a run would, for the steward's eyes, with no store and no noise."""

import math
import tempfile

from veilmark_steward.check.weighting import Gap, true_gaps, with_plain_copies
from veilmark_store.objects import open_objects
from veilmark_store.periods import month_text
from veilmark_store.runs.plan import Pins, Plan
from veilmark_store.runs.tally import Tally
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec.fields import canonical
from veilmark_worker.prepare import scan_task, weigh_task
from veilmark_worker.prepare.scan import scanned_columns
from veilmark_worker.prepare.sum_groups import sum_groups_of
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import database
from veilmark_worker.reading.values import CellType

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 5, 12


def prepare_here(plan: Plan, pins: Pins, workspace: Workspace) -> None:
    """Perform a plan's scan and weigh tasks in turn, in this process."""
    for task, files in zip(plan.scan_tasks, pins.groups, strict=True):
        scan_task(plan, files, output := workspace.output(task))
        workspace.finish(task, output, 0)
    for task in plan.weigh_tasks:
        weigh_task(plan, task, workspace, output := workspace.output(task))
        workspace.finish(task, output, 0)


def dry_run(plan: Plan, pins: Pins) -> tuple[Tally, list[Gap]]:
    """Prepare the input in a temporary store. Return the tally of rows, and what each stated cap does to figures."""
    with tempfile.TemporaryDirectory(prefix="veilmark-") as folder:
        workspace = Workspace(open_objects(folder), "scratch")
        prepare_here(with_plain_copies(plan), pins, workspace)
        return Tally.of(plan.release, workspace.done([*plan.scan_tasks, *plan.weigh_tasks])), true_gaps(plan, workspace)


def first_rows(plan: Plan, pins: Pins) -> list[dict[str, object]]:
    """A few rows of the first file, as the spec's columns are understood."""
    if not pins.groups[0]:
        return []
    with database() as (connection, folder):
        source = Source(connection, folder, pins.groups[0][:1], plan.release.dataset)
        scanned_columns(source, plan, sum_groups_of(plan.release))
        with source.explaining_errors():
            rows = connection.execute(f"{source.sql()} LIMIT {_SAMPLE_ROWS}").fetchall()
    shown = list(source.asked.values())[:_SAMPLE_COLUMNS]
    return [
        {name: _readable(cell, cell_type) for (name, cell_type), cell in zip(shown, row, strict=False)} for row in rows
    ]


def _readable(cell: object, cell_type: CellType) -> object:
    if isinstance(cell, int) and cell_type in (CellType.MONTH, CellType.YEAR_OR_MONTH):
        return month_text(cell)
    if cell is not None and cell_type in (CellType.ID, CellType.CODE):
        return canonical(str(cell))
    return str(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell
