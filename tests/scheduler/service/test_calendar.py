from datetime import UTC, datetime

import pytest

from tests.support.releases import write_spec
from veilmark_scheduler.calendar import added_at, due_periods, firings
from veilmark_store.objects import open_objects
from veilmark_store.spec import load_spec


@pytest.mark.parametrize(
    ("schedule", "period", "added", "now", "due"),
    [
        ("0 6 3 * *", "month", "2026-11-05", "2026-12-03T05:59", []),
        ("0 6 3 * *", "month", "2026-11-05", "2026-12-03T06:00", ["2026-11"]),
        ("0 6 3 * *", "month", "2026-11-01", "2027-02-01", ["2026-10", "2026-11", "2026-12"]),
        ("* * * * *", "month", "2026-11-05", "2027-01-01", ["2026-10", "2026-11", "2026-12"]),
        ("0 0 1 * *", "month", "2026-11-05", "2027-01-01", ["2026-11", "2026-12"]),
        ("0 0 31 * *", "month", "2026-01-01", "2026-05-01", ["2025-12", "2026-02"]),
        ("0 6 3 * *", "quarter", "2026-03-05", "2026-10-04", ["2026-Q1", "2026-Q2", "2026-Q3"]),
        ("0 0 1 2 *", "year", "2024-06-01", "2026-06-01", ["2024", "2025"]),
    ],
)
def test_each_period_since_the_release_was_added_is_due_once(tmp_path, schedule, period, added, now, due):
    release = load_spec(write_spec(tmp_path, schedule=schedule, period=period))
    since, until = (datetime.fromisoformat(text).replace(tzinfo=UTC) for text in (added, now))
    assert list(due_periods(release, since, until)) == due


@pytest.mark.parametrize(
    ("schedule", "zone", "moments"),
    [
        ("0 6 3 * *", "America/Los_Angeles", ["04-03T06", "05-03T06"]),
        ("0 6 1 * *", "America/Los_Angeles", ["04-01T07", "05-01T07"]),
        ("0 6 1 * *", "Asia/Tokyo", ["04-01T06", "05-01T06"]),
        ("0 16 31,30 * *", "Asia/Tokyo", ["03-31T16", "04-30T16"]),
    ],
)
def test_a_period_is_called_for_once_it_is_over_in_the_datasets_zone(tmp_path, schedule, zone, moments):
    release = load_spec(write_spec(tmp_path, {"timezone": zone}, schedule=schedule))
    calls = firings(release, datetime(2025, 3, 31, tzinfo=UTC))
    first_two = [(f"{moment:%m-%dT%H}", str(period)) for moment, period in (next(calls), next(calls))]
    assert first_two == [(moments[0], "2025-03"), (moments[1], "2025-04")]


def test_a_new_schedule_keeps_the_start_and_a_new_length_of_period_does_not(tmp_path):
    def added(**keys):
        return added_at(open_objects(str(tmp_path / "store")), load_spec(write_spec(tmp_path, **keys)))

    first = added(schedule="0 6 3 * *")
    assert added(schedule="0 7 4 * *") == first
    assert added(schedule="0 6 3 * *", period="quarter") > first
