"""From rows to weighted histograms, with no noise.

A scan task reads a group of files once for all statistics, and writes partial sums bucketed by unit. A weigh task
finishes one bucket's sums, weighs its units and writes their histograms. A scan that holds whole units does both.
"""

from collections.abc import Sequence

from veilmark_store.inputs.listing import InputFile
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Output, Workspace
from veilmark_worker.prepare.grains import grains_of
from veilmark_worker.prepare.scan import scan_rows
from veilmark_worker.prepare.shuffle import gather, scatter
from veilmark_worker.prepare.weigh import weigh
from veilmark_worker.reading.sql import database


def scan_task(plan: Plan, files: Sequence[InputFile], output: Output) -> None:
    if not files:
        return
    grains = grains_of(plan.release)
    with database() as (connection, folder):
        output.tally.update(scan_rows(connection, folder, plan, grains, files))
        partials = {grain.name: grain.partial_sums() for grain in grains}
        if plan.buckets:
            scatter(connection, folder, partials, plan.buckets, output)
        else:
            weigh(connection, plan, grains, partials, output)


def weigh_task(plan: Plan, bucket: int, workspace: Workspace, output: Output) -> None:
    grains = grains_of(plan.release)
    with database() as (connection, folder):
        partials = gather(connection, folder, workspace, workspace.done(plan.scan_tasks), grains, bucket)
        weigh(connection, plan, grains, partials, output)
