"""Splitting a run into tasks, from the spec and the file listing alone."""

import math
from dataclasses import replace

from veilmark_scheduler.input_files import region_map_of, settings_with_lists
from veilmark_store.errors import BadInput
from veilmark_store.inputs.files import InputFile
from veilmark_store.periods import window_of
from veilmark_store.records import digest
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.plan import Pins, Plan
from veilmark_store.spec import Release
from veilmark_store.spec.statistic import Statistic

# Of input. Larger scans leave fewer partial sums, so they grow once there are enough of them to share out.
LEAST_SCAN_BYTES, MOST_SCAN_BYTES = 24 * 2**20, 96 * 2**20
BUCKET_BYTES = 32 * 2**20  # of input, for one bucket of units, and at most for one batch of regions
MAX_BUCKETS = 1024
# Each reads from every scan task, and is read by every draw. With this bound, requests grow only as the input does.
MAX_WEIGH_TASKS = 16
MAX_RESULT_ROWS = 20_000_000  # of one statistic in one tier
MAX_GROUPS = 1_000_000  # likewise
_ENOUGH_SCANS = 12
_FEW_REGIONS = 32
_LEAST_BATCHES = 8
_BATCH_SECONDS = 5.0


def draft_plan(release: Release, run: RunId, files: list[InputFile]) -> tuple[Plan, Pins]:
    """A plan that has no id yet."""
    region_map, window, groups = region_map_of(release), window_of(release, run.period), _scan_groups(files)
    regions, settings = len(region_map.regions), settings_with_lists(release)
    shares = math.ceil(sum(file.size for file in files) / BUCKET_BYTES)
    whole_units = len(groups) == 1 or release.dataset.one_row_per_unit
    buckets = 0 if whole_units else min(MAX_BUCKETS, 1 + shares)
    plan = Plan(
        id="",
        run=run,
        release=settings,
        region_map=region_map,
        months=(window.start, window.stop) if window else None,
        amounts=tuple(release.tier_budget(tier).amount for tier in release.epsilon),
        mechanisms=release.mechanisms,
        scans=len(groups),
        buckets=buckets,
        buckets_per_task=max(1, math.ceil(buckets / MAX_WEIGH_TASKS)),
        batch_size=_batch_size(settings, regions, max(_LEAST_BATCHES, shares)),
    )
    for statistic in settings.statistics:
        _check_size(plan, statistic)
    return plan, Pins(groups=groups)


def _check_size(plan: Plan, statistic: Statistic) -> None:
    groups = plan.group_count(statistic)
    sizes = (
        (groups * statistic.rows_per_region, MAX_RESULT_ROWS, "rows"),
        (groups, MAX_GROUPS, "regions and breakdowns"),
    )
    for size, limit, noun in sizes:
        if size > limit:
            raise BadInput(f"statistic {statistic.name!r} would publish {size:,} {noun}; the limit is {limit:,}")


def with_plan_id(plan: Plan, pins: Pins, salt: bytes) -> Plan:
    """Give the plan an id, from a salted hash of it and its input files.

    Equal plans get equal ids, so that racing and resumed runs share their work.
    """
    return plan.model_copy(update={"id": digest(salt + plan.encode() + pins.encode())[:32]})


def _scan_groups(files: list[InputFile]) -> list[list[InputFile]]:
    """Divide the files among scan tasks of about equal size. A large Parquet file is split into parts."""
    target = min(MOST_SCAN_BYTES, max(LEAST_SCAN_BYTES, sum(file.size for file in files) // _ENOUGH_SCANS))
    groups: list[list[InputFile]] = []
    room = 0
    for file in files:
        if (parts := round(file.size / target)) > 1 and file.is_named_parquet:  # CSV cannot be entered midway
            groups += [[replace(file, part=part, parts=parts)] for part in range(parts)]
            room = 0
        elif groups and file.size <= room:
            groups[-1].append(file)
            room -= file.size
        else:
            groups.append([file])
            room = target - file.size
    return groups or [[]]


def _batch_size(release: Release, regions: int, least_batches: int) -> int:
    if regions <= _FEW_REGIONS:
        return 1
    seconds = sum(statistic.seconds_per_region() * len(statistic.breakdowns) for statistic in release.statistics)
    return max(1, min(math.ceil(regions / least_batches), int(_BATCH_SECONDS / seconds)))
