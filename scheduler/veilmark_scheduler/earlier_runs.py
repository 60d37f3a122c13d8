"""The earlier runs of a release whose DP output a new run may use."""

from itertools import islice

from veilmark_store.errors import NotFound
from veilmark_store.objects import Objects
from veilmark_store.published import Published
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import Release


def earlier_runs(objects: Objects, release: Release, run: RunId) -> tuple[RunId, ...]:
    """The last revision of as many earlier periods as any statistic asks for, latest first.

    A period is passed over if that revision was withdrawn, or was paid for by another dataset.
    """
    wanted = max(statistic.earlier_periods for statistic in release.statistics)
    if not wanted:
        return ()
    periods = [period for period in objects.folders(f"releases/{release.name}") if period < run.period]
    found = (_usable(objects, release, period) for period in sorted(periods, reverse=True))
    return tuple(islice(filter(None, found), wanted))


def _usable(objects: Objects, release: Release, period: str) -> RunId | None:
    try:
        published = Published.find(objects, release.name, period)
    except NotFound:
        return None
    return published.run if published.manifest.dataset == release.dataset.name and not published.withdrawal() else None
