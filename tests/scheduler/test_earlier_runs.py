"""Which periods come before a run, where the order of their labels as text would mislead."""

import pytest

from tests.support.releases import HOMES, run_inline, sales, write_months, write_spec
from veilmark_scheduler.earlier_runs import earlier_runs
from veilmark_steward.run.stores import release_and_store
from veilmark_store.published import Published
from veilmark_store.runs.identity import RunId


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    folder = tmp_path_factory.mktemp("earlier")
    write_months(folder / "sales", sales())
    spec = write_spec(folder, {"time": None}, regions=None, statistic=[HOMES | {"max_weight": "auto"}])
    run_inline(spec, "first")
    return spec


def store_with(spec, folder, labels):
    """The release, and a store in which those periods were published in that order."""
    manifest = Published.find(release_and_store(spec, None)[1], "prices").manifest
    release, objects = release_and_store(spec, str(folder))
    for entry, label in enumerate(labels, start=1):
        copy = manifest.model_copy(update={"period": label, "ledger_entry": entry})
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
