import json
import math
import shutil
from datetime import UTC, datetime

import pytest

from tests.support.releases import HOMES, MIX, PRICE, Inline, reconciler, run_inline, sales, write_months, write_spec
from veilmark_scheduler.reconciler import Observer
from veilmark_steward.run.driving import poll
from veilmark_store.errors import BadData, Conflict, NotReady, OverBudget, Unavailable, VeilmarkError
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.objects.disk import DiskObjects
from veilmark_store.published import Published
from veilmark_store.runs.status import StatusReader
from veilmark_store.verify import verify
from veilmark_worker.tasks import perform


def store(folder):
    return open_objects(str(folder / "veilmark-store"))


def charges(folder):
    return list(Ledger(store(folder), "sales").account().charges)


def state(folder):
    return StatusReader(store(folder)).all()[-1]


class Stopped(BaseException):
    pass


class StopsAt(Inline):
    """Dies when it is first handed a task of that name."""

    def __init__(self, name):
        super().__init__()
        self.name = name

    def send(self, task):
        if task.name == self.name:
            raise Stopped
        super().send(task)


def interrupted(spec, at):
    with pytest.raises(Stopped):
        run_inline(spec, "2025-01", executor=StopsAt(at))


def test_a_published_run_is_returned_again_whatever_its_input_has_become(folder):
    spec = write_spec(folder)
    first = run_inline(spec, "2025-01").table("price")
    shutil.rmtree(folder / "sales")
    assert run_inline(spec, "2025-01").table("price").equals(first)
    assert charges(folder) == ["prices/2025-01/1"]
    assert store(folder).keys("private/runs") == []


@pytest.mark.parametrize("at", ["scan-0", "privatize-0-0", "privatize-0-2", "publish"])
def test_an_interrupted_run_resumes_and_repeats_no_task(folder, at):
    spec = write_spec(folder)
    interrupted(spec, at)
    assert (state(folder).state, store(folder).keys("releases")) == ("running", [])
    assert len(charges(folder)) == (at != "scan-0")
    if at != "scan-0":
        shutil.rmtree(folder / "sales")
    run_inline(spec, "2025-01", executor=(executor := Inline()))
    assert executor.sent[0].name == at
    assert len(charges(folder)) == 1


@pytest.mark.parametrize("at", ["calibrate-1", "privatize-0-0", "privatize-1-1"])
def test_a_run_stopped_between_rounds_resumes_with_the_caps_that_were_drawn(folder, at):
    spec = write_spec(folder, statistic=[HOMES | {"max_weight": "auto"}], epsilon=[1, 2])
    interrupted(spec, at)
    keys = [key for key in store(folder).keys("private/runs") if "parts/calibrate-0" in key]
    (stored,) = store(folder).read_many(keys)
    shutil.rmtree(folder / "sales")
    run = run_inline(spec, "2025-01", executor=(executor := Inline(deliveries=2)))
    manifest = Published.find(store(folder), "prices").manifest
    first = manifest.accuracy[0].calibration
    assert executor.sent[0].name == at
    assert json.loads(stored)["homes"]["gap"] == list(first.gap)
    assert run.table("homes", epsilon=1)["margin"].tolist() == pytest.approx([math.log(10) * first.cap / 0.75] * 3)
    assert len(charges(folder)) == 1


def test_late_and_repeated_deliveries_change_nothing(folder):
    run = run_inline(write_spec(folder), "2025-01", executor=(executor := Inline(deliveries=2)))
    first = run.table("price")
    assert [perform(task) for task in executor.sent] == [None] * 5
    assert run.table("price").equals(first)
    assert state(folder).finished.retries == 0
    assert store(folder).keys("private/runs") == []


def test_a_store_that_refuses_any_one_write_gives_one_charge_and_one_result(folder, monkeypatch):
    spec = write_spec(folder, statistic=[HOMES], regions=None)
    create, writes = DiskObjects.create, []

    def refusing(objects, key, data):
        writes.append(key)
        if len(writes) == refused:
            raise Unavailable("the disk is full")
        return create(objects, key, data)

    monkeypatch.setattr(DiskObjects, "create", refusing)
    monkeypatch.setattr("veilmark_scheduler.dispatcher.FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr("veilmark_steward.run.driving.time.sleep", lambda _: None)
    refused = 0
    run_inline(spec, "2025-01", store=folder / "clean")
    for refused in range(2, len(writes) + 1):
        writes.clear()
        objects = open_objects(str(folder / f"store-{refused}"))
        assert len(run_inline(spec, "2025-01", store=objects.url).table("homes")) == 1
        assert Ledger(objects, "sales").account().spent == 1
        assert verify(objects).problems == []
    assert refused > 20


def test_the_plan_that_is_charged_first_wins(folder):
    spec = write_spec(folder)
    _, slow = reconciler(spec, "2025-01", executor=(executor := Inline()))
    slow.step()
    write_months(folder / "sales", sales(seed=1))
    interrupted(spec, "privatize-0-1")
    poll(slow.step, executor)
    assert [task.name for task in executor.sent] == ["scan-0", "privatize-0-1", "privatize-0-2", "publish"]
    assert executor.sent[0].plan != executor.sent[1].plan
    assert len(charges(folder)) == 1


def test_input_that_changes_while_it_is_read_is_read_again(folder):
    spec = write_spec(
        folder, statistic=[HOMES | {"max_weight": 1000}], regions=None, epsilon=1e9, dataset={"budget": 1e9}
    )
    records, driver = reconciler(spec, "2025-01")
    driver.step()
    write_months(folder / "sales", replaced := sales(100, seed=1))
    poll(driver.step, Inline())
    (row,) = Published.of(records.objects, records.run).table("homes").to_pylist()
    assert round(row["count"]) == (replaced["closed"] < "2025-02").sum()


@pytest.mark.parametrize(("task", "cap"), [("privatize-0-0", 3), ("calibrate-0", "auto")])
def test_no_noise_is_drawn_without_the_charge(folder, task, cap):
    spec = write_spec(folder, statistic=[PRICE | {"max_weight": cap}])
    _, driver = reconciler(spec, "2025-01", executor=(executor := Inline()))
    driver.step()
    run_inline(spec, "2025-02")
    for entry in (0, 1, 2):
        perform(executor.sent[0].model_copy(update={"name": task, "entry": entry}))
    assert not [key for key in store(folder).keys("private/runs") if f"parts/{task}" in key]


def test_missing_scratch_fails_the_run_and_is_no_empty_region(folder, monkeypatch):
    monkeypatch.setattr("veilmark_scheduler.dispatcher.FIRST_PAUSE_SECONDS", 0)
    spec = write_spec(folder)
    interrupted(spec, "privatize-0-0")
    (scratch,) = folder.glob("veilmark-store/private/runs/*/*/*/*/parts/scan-*")
    scratch.rename(folder / "aside")
    with pytest.raises(VeilmarkError, match=r"failed 5 times.*missing"):
        run_inline(spec, "2025-01")
    assert (state(folder).state, store(folder).keys("releases")) == ("failed", [])
    (folder / "aside").rename(scratch)
    assert run_inline(spec, "2025-01").status == "published"
    assert len(charges(folder)) == 1


def test_scratch_that_is_lost_before_the_charge_is_made_again(folder):
    _, driver = reconciler(write_spec(folder), "2025-01", executor=(executor := Inline()))
    driver.step()
    shutil.rmtree(*folder.glob("veilmark-store/private/runs/*/*/*/*/parts"))
    poll(driver.step, executor)
    assert [task.name for task in executor.sent[:3]] == ["scan-0", "scan-0", "privatize-0-0"]


def test_a_run_that_is_plainly_over_budget_reads_no_row(folder):
    with pytest.raises(OverBudget):
        run_inline(write_spec(folder, epsilon=[4, 7]), "2025-01", executor=(executor := Inline()))
    assert (executor.sent, store(folder).keys("ledger")) == ([], [])


def test_a_request_that_meets_the_reserve_leaves_the_scratch_to_one_that_may_spend_it(folder):
    spec = write_spec(folder, {"budget": 3, "reserve": 1}, epsilon=2)
    _, scheduled = reconciler(spec, "2025-01", trigger="http")
    scheduled.step()

    class Rivals(Observer):
        def prepared(self, tally):
            run_inline(write_spec(folder, {"budget": 3, "reserve": 1}, name="question"), "2025-02")
            with pytest.raises(OverBudget, match="reserve"):
                scheduled.step()

    assert run_inline(spec, "2025-01", observer=Rivals()).status == "published"
    assert store(folder).keys("private/runs") == []


def test_a_task_that_runs_after_its_plan_was_refused_leaves_no_scratch(folder):
    with pytest.raises(BadData):
        run_inline(write_spec(folder, {"max_dropped": 0}), "2025-01", executor=(executor := Inline()))
    perform(executor.sent[0])
    assert store(folder).keys("private/runs") == ["private/runs/prices/2025-01/1/salt"]


def test_refused_input_binds_nothing_and_its_details_stay_private(folder):
    with pytest.raises(BadData, match=r"part-0\.parquet has no column 'brokrage'; did you mean 'brokerage'"):
        run_inline(write_spec(folder, dataset={"unit": "brokrage", "budget": 1}), "2025-01")
    assert "part-0" not in json.dumps(state(folder).summary())
    assert b"part-0" in store(folder).read("private/failures/prices/2025-01/1/1.txt")
    assert run_inline(write_spec(folder), "2025-01").status == "published"


@pytest.mark.parametrize(("limit", "statistic"), [("MAX_ROWS", PRICE), ("MAX_RESULT_ROWS", MIX | {"rows": True})])
def test_more_rows_than_a_draw_can_hold_are_refused_before_the_charge(folder, monkeypatch, limit, statistic):
    monkeypatch.setattr(f"veilmark_scheduler.preparation.{limit}", 100)
    with pytest.raises(BadData, match="the limit is 100"):
        run_inline(write_spec(folder, statistic=[statistic]), "2025-01")
    assert charges(folder) == []


def test_the_manifest_never_states_less_epsilon_than_the_ledger_derives(folder):
    run = run_inline(write_spec(folder, {"delta": 0.01}, epsilon=[0.001, 0.002], statistic=[HOMES]), "2025-01")
    assert run.manifest["epsilon"] == Ledger(store(folder), "sales").account().summary()["spent"] == "0.010021"


def test_max_dropped_stops_a_run_before_the_charge_and_is_disclosed(folder):
    with pytest.raises(BadData, match=r"max_dropped is 0\.1"):
        run_inline(write_spec(folder, dataset={"max_dropped": 0.1}), "2025-01")
    assert charges(folder) == []
    run_inline(write_spec(folder, dataset={"max_dropped": 0.5}), "2025-01")
    assert b"50%" in store(folder).read("releases/prices/2025-01/1/1/statement.txt")


@pytest.mark.parametrize("path", ["sales/", "link", "sales/*/*.parquet", "sales/month=2025-02", "."])
def test_the_same_files_under_a_new_name_are_refused(folder, path):
    (folder / "link").symlink_to("sales")
    run_inline(write_spec(folder), "2025-01")
    with pytest.raises(Conflict, match="already belong to dataset sales"):
        run_inline(write_spec(folder, name="again", dataset={"name": "fresh", "path": path}), "2025-02")


def test_files_that_were_read_through_links_keep_their_dataset(folder):
    (folder / "links").mkdir()
    (folder / "links/january").symlink_to(folder / "sales/month=2025-01")
    run_inline(write_spec(folder, {"path": "links"}), "2025-01")
    with pytest.raises(Conflict, match="already belong to dataset sales"):
        run_inline(write_spec(folder, {"name": "fresh"}, name="again"), "2025-01")


def test_files_that_move_with_their_store_keep_their_dataset(folder, tmp_path_factory):
    run_inline(write_spec(folder), "2025-01")
    moved = folder.rename(tmp_path_factory.mktemp("moved") / "project")
    with pytest.raises(Conflict, match="already belong to dataset sales"):
        run_inline(write_spec(moved, {"name": "fresh"}, name="again"), "2025-01")


def test_a_charged_run_keeps_its_settings_and_its_dataset(folder):
    interrupted(write_spec(folder), "publish")
    with pytest.raises(Conflict, match=r"other settings \(statistic.mix\)"):
        run_inline(write_spec(folder, statistic=[PRICE, MIX]), "2025-01")
    shutil.copytree(folder / "sales", folder / "copy")
    with pytest.raises(Conflict, match="belongs to dataset sales"):
        run_inline(write_spec(folder, dataset={"name": "copy", "path": "copy"}), "2025-01")


@pytest.mark.parametrize(
    ("period", "changes", "cause"),
    [
        (f"{datetime.now(UTC).year + 1}-01", {}, "is not over"),
        ("2025-01", {"dataset": {"ready": "month={period}/_SUCCESS"}}, "marker"),
        ("2025-01", {"window": 2}, "no partition for 2024-12"),
    ],
)
def test_a_run_waits_uncharged_for_incomplete_input(folder, period, changes, cause):
    with pytest.raises(NotReady, match=cause):
        run_inline(write_spec(folder, **changes), period)
    assert (state(folder).state, charges(folder)) == ("waiting", [])


def test_a_waiting_run_becomes_overdue_and_goes_on_once_its_input_is_complete(folder):
    _, driver = reconciler(write_spec(folder, window=2, overdue_hours=0), "2025-01")
    with pytest.raises(NotReady):
        driver.step()
    assert state(folder).state == "overdue"
    (folder / "sales/month=2024-12").mkdir()
    (folder / "sales/month=2024-12/_SUCCESS").touch()
    poll(driver.step, Inline())
    assert state(folder).state == "published"


def test_a_cancelled_run_publishes_nothing_and_is_not_refunded(folder):
    records, driver = reconciler(write_spec(folder), "2025-01", executor=(executor := StopsAt("publish")))
    with pytest.raises(Stopped):
        poll(driver.step, executor)
    records.cancel()
    perform(executor.sent[-1].model_copy(update={"name": "publish"}))
    with pytest.raises(Conflict, match="cancelled"):
        driver.step()
    assert (state(folder).state, len(charges(folder))) == ("cancelled", 1)
    assert store(folder).keys("releases") == store(folder).keys("private/runs") == []


@pytest.mark.parametrize(("trigger", "changes"), [("http", {}), ("command", {"schedule": "0 6 3 * *"})])
def test_the_reserve_is_kept_for_one_off_runs(folder, trigger, changes):
    terms = {"budget": 1.5, "reserve": 1}
    with pytest.raises(OverBudget, match="reserve"):
        run_inline(write_spec(folder, terms, **changes), "2025-01", trigger=trigger)
    assert run_inline(write_spec(folder, terms), "2025-01").status == "published"


def test_the_input_and_the_store_may_both_be_in_a_bucket(folder, bucket):
    warehouse = open_objects(f"{bucket}/warehouse")
    for path in folder.glob("sales/*/*"):
        warehouse.create(str(path.relative_to(folder)), path.read_bytes())
    warehouse.create("sales/month=2025-03/_SUCCESS", b"")
    warehouse.create("map.csv", b"code,region\nCA,West\nOR,West\n")
    terms = {"path": f"{warehouse.url}/sales/", "ready": "month={period}/_SUCCESS", "store": f"{bucket}/store"}
    regions = {"column": "state", "map": f"{warehouse.url}/map.csv"}
    statistics = [HOMES | {"max_weight": 1000}]
    spec = write_spec(folder, terms | {"budget": 2e9}, window=2, epsilon=1e9, statistic=statistics, regions=regions)
    shutil.rmtree(folder / "sales")
    with pytest.raises(NotReady):
        run_inline(spec, "2025-02")
    (count,) = run_inline(spec, "2025-03").table("homes")["count"]
    assert round(count) == len(sales().query("closed >= '2025-02-01' and state != 'TX'"))
    objects = open_objects(f"{bucket}/store")
    assert (verify(objects).runs, verify(objects).problems, objects.keys("private/runs")) == (1, [], [])
