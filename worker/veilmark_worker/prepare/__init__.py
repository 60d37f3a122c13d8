"""From rows to weighted histograms, with no noise.

A scan task reads some files once for all statistics, and writes partial sums bucketed by unit. A weigh task
takes a few buckets in turn: it finishes the sums, weighs the units and writes their histograms. A scan that holds
whole units does both.
Rows stream through in chunks, so memory follows neither the size of the input nor that of a unit.

A *group* is a region and a breakdown, and has one histogram. A *sum group* is a set of statistics that share their
partial sums.
"""

from collections.abc import Sequence

from veilmark_store.inputs.files import InputFile
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Output, Workspace
from veilmark_worker.prepare.scan import partial_sums
from veilmark_worker.prepare.shuffle import Bucket, check_same_hash, gather, narrowed, scatter
from veilmark_worker.prepare.sum_groups import sum_groups_of
from veilmark_worker.prepare.weigh import weigh
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import database
from veilmark_worker.tables import to_bytes


def scan_task(plan: Plan, files: Sequence[InputFile], output: Output) -> None:
    if not files:
        return
    sum_groups = sum_groups_of(plan.release)
    with database() as (connection, folder):
        source = Source(connection, folder, files, plan.release.dataset)
        partials = partial_sums(connection, source, plan, sum_groups, output.tally)
        if plan.buckets:
            scatter(connection, partials, plan, output)
            return
        held = Bucket(connection, folder)
        for sum_group_name, piece in partials:
            held.add(sum_group_name, to_bytes(narrowed(piece), compress=False))
        weigh(connection, plan, sum_groups, held, output)


def weigh_task(plan: Plan, task: str, workspace: Workspace, output: Output) -> None:
    sum_groups, buckets = sum_groups_of(plan.release), plan.buckets_by_task[task]
    scans = workspace.done(plan.scan_tasks)
    check_same_hash(workspace, scans)
    with workspace.fetched(scans, buckets) as fetched, database() as (opened, folder):
        for bucket in buckets:
            with opened.cursor() as connection:  # its views and tables end with it
                held = Bucket(connection, folder)
                for sum_group_name, piece in gather(fetched, scans, sum_groups, bucket):
                    held.add(sum_group_name, piece)
                weigh(connection, plan, sum_groups, held, output)
