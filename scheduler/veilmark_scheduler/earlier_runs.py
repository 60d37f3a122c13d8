"""The earlier runs of a release whose DP output a new run may use."""

from itertools import islice

from veilmark_store.errors import NotFound
from veilmark_store.objects import Objects
from veilmark_store.periods import calendar_period
from veilmark_store.published import Published, periods_in_order
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import Release


def earlier_runs(objects: Objects, release: Release, run: RunId) -> tuple[RunId, ...]:
    """The last revision of as many earlier periods as any statistic asks for, latest first.

    A period is passed over if that revision was withdrawn, was paid for by another dataset, or has a weaker guarantee.
    """
    wanted = max(statistic.earlier_periods for statistic in release.statistics)
    if not wanted:
        return ()
    found = (_usable(objects, release, period) for period in reversed(_earlier_periods(objects, run)))
    return tuple(islice(filter(None, found), wanted))


def _earlier_periods(objects: Objects, run: RunId) -> list[str]:
    """The periods of the run's own length that begin before it; or, for a label that is no date, those used before."""
    own = calendar_period(run.period)

    def is_alike(label: str) -> bool:
        period = calendar_period(label)
        if own and period:
            return period.length == own.length and period.first_month < own.first_month
        return period is own

    periods = periods_in_order(objects, run.release, is_alike)
    if run.revision > 1 and run.period in periods:
        return periods[: periods.index(run.period)]
    return [label for label in periods if label != run.period]


def _usable(objects: Objects, release: Release, period: str) -> RunId | None:
    try:
        published = Published.find(objects, release.name, period)
    except NotFound:
        return None
    is_covered = published.manifest.is_covered_by(release.dataset.name, release.guarantee)
    return published.run if is_covered and not published.withdrawal() else None
