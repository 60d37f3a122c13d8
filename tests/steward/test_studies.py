"""What a study leaves in the store, and what it refuses."""

import os
import shutil
from fractions import Fraction
from pathlib import Path

import pytest

from tests.support.releases import HOMES, MIX, PRICE, Inline, run_inline, sales, write_months, write_spec
from tests.support.studies import planned, study_inline
from veilmark_scheduler import dispatcher
from veilmark_scheduler.reconciler import Observer
from veilmark_steward.study.conduct import epsilon_grid
from veilmark_store.errors import BadData, BadInput, Conflict, VeilmarkError
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.studies import stand_in_accuracy
from veilmark_worker.kinds.count import study as counts
from veilmark_worker.study import figures
from veilmark_worker.tasks import perform


@pytest.fixture(autouse=True)
def _no_page(monkeypatch):
    """Charts cost most of a small study's time."""
    monkeypatch.setattr(figures, "render", lambda *_: "NOT PRIVATE")


@pytest.fixture
def spec(folder):
    return write_spec(folder, statistic=[HOMES])


@pytest.fixture
def store(folder):
    return open_objects(str(folder / "veilmark-store"))


@pytest.fixture
def stand_in(folder):
    write_months(folder / "made-up", sales(seed=1))
    return str(folder / "made-up")


def files(store):
    return sorted(str(path.relative_to(store.url)) for path in Path(store.url).rglob("*") if path.is_file())


def test_a_study_is_free_noted_and_disclosed_and_keeps_only_its_report(spec, store):
    study_inline(spec, executor=Inline(deliveries=2))
    kept = [key for key in files(store) if not key.startswith(("ledger/", "private/sources/"))]
    assert [(key.split("/")[:2], key.split("/")[-1]) for key in kept] == [
        (["private", "studies"], name) for name in ("figures.json", "study.html")
    ]
    assert all(b"NOT PRIVATE" in store.read(key) for key in kept)
    assert stand_in_accuracy(store) == []

    run_inline(spec, "2025-01")
    account = Ledger(store, "sales").account()
    assert (len(account.studies), account.spent) == (1, 1)
    assert any(b"Studies of the real data" in store.read(key) for key in store.keys("releases"))


def test_no_draw_is_made_before_the_ledgers_note(spec, store):
    class Forgetful(Inline):
        def send(self, task):
            if task.name.startswith("trial"):
                assert len(Ledger(store, "sales").account().studies) == 1
            super().send(task.model_copy(update={"entry": 0}))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dispatcher, "FIRST_PAUSE_SECONDS", 0)
        with pytest.raises(VeilmarkError, match="is not the note of this study"):
            study_inline(spec, executor=Forgetful())


@pytest.mark.parametrize(("first", "second"), [(study_inline, run_inline), (run_inline, study_inline)])
def test_another_name_for_the_same_files_cannot_dodge_the_note(folder, first, second):
    first(write_spec(folder, statistic=[HOMES]), "2025-01")
    with pytest.raises(Conflict, match="already belong to dataset sales"):
        second(write_spec(folder, {"name": "other"}, name="again", statistic=[HOMES]), "2025-01")


def test_input_that_is_refused_leaves_nothing(folder, store):
    with pytest.raises(BadData, match="cost"):
        study_inline(write_spec(folder, statistic=[PRICE | {"value": "cost"}]))
    assert files(store) == []


def test_a_failure_tells_its_details_to_the_steward_alone(spec, store, monkeypatch, caplog):
    monkeypatch.setattr(dispatcher, "FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(counts, "draw", lambda *_: int("a true value"))
    with pytest.raises(VeilmarkError, match="failed 5 times") as failure:
        study_inline(spec)
    (key,) = store.keys("private/studies")
    assert store.read(key).startswith(b"NOT PRIVATE")
    assert b"a true value" in store.read(key)
    assert "a true value" not in f"{failure.value}{[vars(record) for record in caplog.records]}"


def test_tasks_that_outlive_their_study_leave_no_scratch(spec, store, monkeypatch):
    study, executor, real_draw = planned(spec), Inline(), counts.draw
    monkeypatch.setattr(counts, "draw", lambda *given: study.end() or real_draw(*given))
    study.start(executor, Observer())
    while not any(task.name.startswith("trial") for task in executor.sent):
        study.step()
    assert "the study has ended" in perform(executor.sent[0]).cause
    assert store.keys("private/studies") == []


def test_a_later_study_sweeps_what_a_killed_one_left_days_ago(spec, store):
    store.create("private/studies/old/study-20200101-000000-000000-ab/scratch/parts/scan-0", b"rows")
    store.create("private/studies/old/study-20200101-000000-000000-cd/study.html", b"page")
    under_way = planned(spec)
    under_way.start(Inline(), Observer())
    planned(spec).start(Inline(), Observer())
    assert [key.rpartition("/")[2] for key in store.keys("private/studies/old")] == ["study.html"]
    assert under_way.folder.is_under_way()


def test_a_stand_in_leaves_no_note_and_its_latest_accuracy(folder, stand_in, bucket):
    spec = write_spec(folder, {"path": "out-of-reach", "ready": "_SUCCESS"}, statistic=[PRICE, MIX])
    study_inline(spec, stand_in=stand_in, store=bucket, epsilon=(7,), statistics=("mix",), regions=("CA",))
    latest = study_inline(spec, stand_in=stand_in, store=bucket, epsilon=(0.1,), methods=("sampled",), regions=("CA",))

    objects = open_objects(bucket)
    found = {
        (each.release, each.statistic, each.epsilon, each.measure): each.value for each in stand_in_accuracy(objects)
    }
    assert {key[2] for key in found} == {Fraction(1, 10)}
    for statistic, measure in (("price", "rank_error"), ("mix", "l1_error")):
        own = latest["statistics"][statistic]["overall"][0]
        assert found["prices", statistic, Fraction(1, 10), measure] == own[measure]
    assert objects.keys("ledger") == objects.keys("private/sources") == []
    assert not [key for key in objects.keys("private") if "scratch" in key]


@pytest.mark.parametrize("path", ["sales", "sales/month=2025-02", ".", "sales/*/part-0.parquet"])
def test_a_stand_in_that_overlaps_the_real_files_is_refused(folder, spec, path):
    with pytest.raises(BadInput, match="files of dataset sales itself"):
        planned(spec, stand_in=os.path.normpath(folder / path))


@pytest.mark.parametrize("place", [os.symlink, os.link, shutil.copy])
def test_a_stand_in_with_a_link_to_a_real_file_or_a_copy_is_refused(folder, spec, stand_in, place):
    place(folder / "sales/month=2025-03/part-0.parquet", f"{stand_in}/month=2025-03/more.parquet")
    with pytest.raises(BadInput, match="files of dataset sales itself"):
        planned(spec, stand_in=stand_in)


def test_a_stand_in_that_the_store_knows_as_a_dataset_is_refused(folder, spec, stand_in):
    run_inline(write_spec(folder, {"name": "theirs", "path": stand_in}, name="theirs", statistic=[HOMES]), "2025-01")
    with pytest.raises(BadInput, match="a dataset that this store knows"):
        planned(spec, stand_in=f"{stand_in}/month=2025-01")


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"runs": 1}, "from 2 to 1,000 runs"),
        ({"epsilon": (0,)}, "must lie between"),
        ({"epsilon": range(1, 52)}, "the limit is 50"),
        ({"target_accuracy": 95}, "such as 0.95"),
        ({"target_accuracy": float("nan")}, "such as 0.95"),
        ({"methods": ("paper",), "statistics": ("price",)}, "no method 'paper'.*joint, sampled"),
        ({"statistics": ("cost",)}, "no statistic 'cost'"),
        ({"regions": ("TX",)}, "no region 'TX'.*CA, OR, WA"),
        ({"held_out": ("mean",)}, "no query 'mean'"),
        ({"held_out": ("all",)}, "the workload is empty"),
        ({"max_weights": (0,)}, "each from 1 to"),
        ({"epsilon": range(1, 51), "runs": 1000, "methods": ("paper", "paper-replay", "sampled")}, "hours of CPU"),
        ({"period": "2025-04"}, "no partition for 2025-04"),
    ],
)
def test_what_cannot_be_studied_is_refused_at_once(folder, store, question, message):
    table = MIX | {"marginals": 0, "queries": {"all": {"by": "type"}}, "method": "paper", "rounds": 2000}
    with pytest.raises(BadInput, match=message):
        planned(write_spec(folder, statistic=[PRICE, table]), **question)
    assert files(store) == []


def test_a_grid_is_exact_and_includes_its_stop():
    assert epsilon_grid(["0.1:1.0:0.1"]) == tuple(Fraction(tenths, 10) for tenths in range(1, 11))
    assert epsilon_grid(["0.5, 1:2.5:1", "4"]) == (Fraction(1, 2), 1, 2, 4)


@pytest.mark.parametrize("typed", ["1:2", "2:1:1", "1:2:0", "1:2:-1", "a", "", "1,,2", "nan", "0:1:1e-30"])
def test_a_bad_grid_is_refused(typed):
    with pytest.raises(BadInput):
        epsilon_grid([typed])
