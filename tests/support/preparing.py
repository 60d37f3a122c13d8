"""The real prepare step, with its histograms in the open."""

import tempfile
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from veilmark_engine.calibration.result import Calibration
from veilmark_scheduler.input_files import find_input
from veilmark_scheduler.planner import draft_plan
from veilmark_steward.check.dry_run import prepare_here
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.levels import ALL_REGIONS
from veilmark_store.runs.plan import Pins
from veilmark_store.runs.tally import Tally
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec import load_spec
from veilmark_worker.prepare.histograms import read_histograms


@contextmanager
def in_small_pieces(values=60):
    """Every limit on what a task holds at once is so low that a small input meets it."""
    limits = {"reading.sql.VALUES_AT_ONCE": values, "prepare.scan.CHUNK_BYTES": 16 * values}
    limits |= {"prepare.region_lookup.REMEMBERED_CODES": 3, "prepare.histograms.UNMERGED_CELLS": 5}
    limits |= {"prepare.shuffle.HELD_BYTES": 40 * values}
    with ExitStack() as stack:
        for name, limit in limits.items():
            stack.enter_context(patch(f"veilmark_worker.{name}", limit))
        yield


@contextmanager
def preparation(spec, period="all", buckets=0, **changes):
    """A plan, and a workspace that holds its histograms. With `buckets`, each file is a scan task of its own."""
    release = load_spec(spec)
    files = find_input(release, period).files
    plan, pins = draft_plan(release, RunId(release.name, period), files)
    plan = plan.model_copy(update=changes)
    if buckets:
        plan = plan.model_copy(update={"scans": len(files), "buckets": buckets})
        pins = Pins(groups=[[file] for file in files])
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(open_objects(folder), "scratch")
        prepare_here(plan, pins, workspace)
        yield plan, workspace


def prepared(spec, period="all", buckets=0, cap=None, **changes):
    """Ticks by (statistic, region, cell), and the tally.

    A statistic with `max_weight = "auto"` is weighed as if its run had chosen `cap`.
    """
    ticks = {}
    with preparation(spec, period, buckets, **changes) as (plan, workspace):
        release, notes = plan.release, workspace.done(plan.histogram_tasks)
        for statistic in release.statistics:
            for batch, members in plan.batches.items():
                chosen = statistic.with_calibration(cap and Calibration(cap))
                histograms = read_histograms(workspace, notes, plan, chosen, batch)
                for member, histogram in zip(members, histograms, strict=True):
                    region = ALL_REGIONS if batch == ALL_REGIONS else plan.region_map.regions[member]
                    for cell, weight in zip(histogram.cells.tolist(), histogram.ticks.tolist(), strict=True):
                        ticks[statistic.name, region, tuple(cell) if isinstance(cell, list) else cell] = weight
        return ticks, Tally.of(release, workspace.done([*plan.scan_tasks, *plan.weigh_tasks]))
