from datetime import UTC, datetime

import pytest

from tests.support.releases import write_spec
from veilmark_scheduler.calendar import added_at, due_periods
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


def test_a_new_schedule_keeps_the_start_and_a_new_length_of_period_does_not(tmp_path):
    def added(**keys):
        return added_at(open_objects(str(tmp_path / "store")), load_spec(write_spec(tmp_path, **keys)))

    first = added(schedule="0 6 3 * *")
    assert added(schedule="0 7 4 * *") == first
    assert added(schedule="0 6 3 * *", period="quarter") > first
