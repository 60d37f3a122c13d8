"""Which periods a release's schedule has called for since the release was added."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from cronsim import CronSim

from veilmark_store.objects import Objects
from veilmark_store.periods import MONTHS_IN, Period
from veilmark_store.runs.events import Event
from veilmark_store.spec import Release


def added_key(release: Release) -> str:
    """The key that records when the release was first scheduled.

    Each length of period has its own, so that going from months to quarters does not catch up on old quarters.
    """
    return f"private/calendar/{release.name}/{release.period}.json"


def added_at(objects: Objects, release: Release) -> datetime:
    """When a scheduler first saw this release with a schedule."""
    key = added_key(release)
    return Event.decode(objects.get(key) or objects.settle(key, Event().encode()), key).at


def firings(release: Release, since: datetime) -> Iterator[tuple[datetime, Period]]:
    """The first time after `since` at which the schedule calls for each period.

    The schedule is in UTC, and a period ends at midnight in the dataset's zone. West of UTC, a firing that falls
    between the two midnights is meant for the period that is about to end, and is put off until it has.
    """
    zone = release.dataset.timezone
    while release.schedule and (moment := next(CronSim(release.schedule, since), None)):
        over = (Period.last_complete(MONTHS_IN[release.period], moment, each) for each in ("UTC", zone))
        period = max(over, key=lambda each: each.first_month)
        yield max(moment, period.end_in(zone)), period
        since = min(period.following().end, period.following().end_in(zone)) - timedelta(seconds=1)


def due_periods(release: Release, since: datetime, now: datetime) -> Iterator[str]:
    for moment, period in firings(release, since):
        if moment > now:
            return
        yield str(period)
