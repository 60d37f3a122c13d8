"""Splitting a run into tasks, from the spec and the file listing alone."""

import math

from veilmark_scheduler.survey import region_map_of
from veilmark_store.errors import BadInput
from veilmark_store.inputs.listing import InputFile
from veilmark_store.periods import window_of
from veilmark_store.records import digest
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.plan import Pins, Plan
from veilmark_store.spec import Release

SCAN_BYTES = 32 * 2**20  # of input, for one scan task
BUCKET_BYTES = 48 * 2**20  # of input, for one weigh task
MAX_BUCKETS = 1024
MAX_RESULT_ROWS = 20_000_000  # of one statistic in one tier
_FEW_REGIONS = 32
_LEAST_BATCHES = 8
_BATCH_SECONDS = 5.0


def draft_plan(release: Release, run: RunId, files: list[InputFile]) -> tuple[Plan, Pins]:
    """A plan that has no id yet."""
    region_map, window, groups = region_map_of(release), window_of(release, run.period), _scan_groups(files)
    regions = len(region_map.regions)
    for statistic in release.statistics:
        if (rows := regions * statistic.rows_per_region) > MAX_RESULT_ROWS:
            raise BadInput(
                f"statistic {statistic.name!r} would publish {rows:,} rows; the limit is {MAX_RESULT_ROWS:,}"
            )
    whole_units = len(groups) == 1 or release.dataset.one_row_per_unit
    plan = Plan(
        id="",
        run=run,
        release=release.settings(),
        region_map=region_map,
        months=(window.start, window.stop) if window else None,
        amounts=tuple(release.tier_budget(tier).amount for tier in release.epsilon),
        mechanisms=tuple(statistic.mechanism for statistic in release.statistics),
        scans=len(groups),
        buckets=0 if whole_units else min(MAX_BUCKETS, 1 + math.ceil(sum(file.size for file in files) / BUCKET_BYTES)),
        batch_size=_batch_size(release, regions),
    )
    return plan, Pins(groups=groups)


def named(plan: Plan, pins: Pins, salt: bytes) -> Plan:
    """Equal plans get equal ids, so that racing and resumed runs share their work."""
    return plan.model_copy(update={"id": digest(salt + plan.encode() + pins.encode())[:32]})


def _scan_groups(files: list[InputFile]) -> list[list[InputFile]]:
    groups: list[list[InputFile]] = [[]]
    size = 0
    for file in files:
        if size and size + file.size > SCAN_BYTES:
            groups.append([])
            size = 0
        groups[-1].append(file)
        size += file.size
    return groups


def _batch_size(release: Release, regions: int) -> int:
    if regions <= _FEW_REGIONS:
        return 1
    seconds = sum(statistic.seconds_per_region() for statistic in release.statistics)
    return max(1, min(math.ceil(regions / _LEAST_BATCHES), int(_BATCH_SECONDS / seconds)))
