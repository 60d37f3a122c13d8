"""Which periods come before a run, where the order of their labels as text would mislead."""

from datetime import UTC, datetime

import pytest

from tests.support.releases import HOMES, run_inline, sales, write_months, write_spec
from veilmark_scheduler.earlier_runs import earlier_runs
from veilmark_steward.run.stores import release_and_store
from veilmark_store.published import Published, periods_in_order
from veilmark_store.runs.events import Outcome
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    write_months(folder / "sales", sales())
    spec = write_spec(folder, {"time": None}, regions=None, statistic=[HOMES | {"max_weight": "auto"}])
    run_inline(spec, "first")
    return spec


def store_with(spec, folder, labels, **changes):
    """The release, and a store in which those periods were published in that order. `changes` alter their manifests."""
    manifest = Published.find(release_and_store(spec, None)[1], "prices").manifest
    release, objects = release_and_store(spec, str(folder))
    for entry, label in enumerate(labels, start=1):
        copy = manifest.model_copy(update={"period": label, "ledger_entry": entry} | changes.get(label, {}))
        outcome = Outcome(published=True, at=datetime(2025, 1, entry, tzinfo=UTC))
        RunRecords(objects, RunId("prices", label)).settle("outcome", outcome)
        objects.create(RunId("prices", label).manifest, copy.encode())
    return release, objects


@pytest.mark.parametrize(
    ("published", "period", "revision", "latest"),
    [
        (["week-8", "week-9"], "week-10", 1, "week-9"),
        (["week-9", "week-10"], "week-11", 1, "week-10"),
        (["jan", "feb", "mar", "apr"], "mar", 2, "feb"),
        (["2025-12", "2025-Q1"], "2026-01", 1, "2025-12"),
        (["2024-Q4", "2025-12"], "2025-Q1", 1, "2024-Q4"),
        (["2025", "2025-04", "trial"], "2025-03", 1, None),
    ],
)
def test_a_run_builds_on_the_period_before_it(spec, tmp_path, published, period, revision, latest):
    release, objects = store_with(spec, tmp_path, published)
    found = earlier_runs(objects, release, RunId("prices", period, revision))
    assert [run.period for run in found] == ([latest] if latest else [])


@pytest.mark.parametrize(
    ("published", "newest"), [(["week-9", "week-10"], "week-10"), (["2025-12", "2025-Q1"], "2025-12")]
)
def test_a_reader_who_names_no_period_gets_the_newest(spec, tmp_path, published, newest):
    assert Published.find(store_with(spec, tmp_path, published)[1], "prices").run.period == newest


def test_labels_keep_their_order_where_a_release_changed_its_dataset(spec, tmp_path):
    before = {"dataset": "old", "ledger_entry": 50}
    _, objects = store_with(spec, tmp_path, ["wave8", "wave9", "wave10"], wave9=before)
    assert periods_in_order(objects, "prices") == ["wave8", "wave9", "wave10"]


@pytest.mark.parametrize("change", [{"guarantee": "conditional"}, {"guarantee": "none"}, {"dataset": "other"}])
def test_a_run_does_not_build_on_one_that_its_guarantee_does_not_cover(spec, tmp_path, change):
    release, objects = store_with(spec, tmp_path, ["2024", "2025"], **{"2025": change})
    assert earlier_runs(objects, release, RunId("prices", "2026")) == (RunId("prices", "2024"),)
