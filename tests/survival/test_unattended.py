"""Runs that meet trouble, a hold, a cancellation or a rival, with nobody there to help."""

import errno
import json
import re
from contextlib import suppress
from datetime import timedelta

import duckdb
import pytest

from tests.support import rigged
from tests.support.commands import Worker
from tests.support.in_process import command_line
from tests.support.relay import Relay
from tests.support.releases import Inline, reconciler, run_inline, sales, write_spec
from tests.support.servers import eventually
from tests.support.service import Scheduler, events
from veilmark_scheduler import dispatcher, uncharged
from veilmark_scheduler.reconciler import Observer
from veilmark_store.errors import BadData, Delayed, OverBudget, Unavailable, VeilmarkError
from veilmark_store.leases import QUEUE
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.tasks import MAX_ATTEMPTS, Task
from veilmark_worker import prepare
from veilmark_worker.executors.celery_app import CeleryExecutor


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(dispatcher, "FIRST_PAUSE_SECONDS", 0)


def to_its_end(driver):
    for _ in range(20):
        with suppress(Delayed):
            if driver.step():
                return True
    return False


def scratch(folder):
    return [key for key in open_objects(str(folder / "veilmark-store")).keys("private/runs") if "/parts/" in key]


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (OSError(errno.ENOSPC, "No space left on device", "/tmp/secret.csv"), "temporary disk is full"),
        (duckdb.IOException('IO Error: Could not write file "secret": No space left on device'), "disk is full"),
        (Unavailable("cannot use the dataset's bucket: GenericError"), "dataset's bucket"),
    ],
)
def test_trouble_in_the_surroundings_uses_no_attempt_and_is_named(folder, monkeypatch, error, words):
    def troubled(*_):
        raise BadData("secret.csv is damaged or cannot be read") from error

    executor = Inline()
    records, driver = reconciler(write_spec(folder), "2025-01", executor=executor)
    with monkeypatch.context() as patch:
        patch.setattr(prepare, "scan_task", troubled)
        driver.step()
        for _ in range(3 * MAX_ATTEMPTS):
            with pytest.raises(Delayed, match=words) as delay:
                driver.step()
    assert len(executor.sent) > 2 * MAX_ATTEMPTS
    assert "secret" not in str(delay.value)
    assert to_its_end(driver)
    assert not [name for name in records.names() if name.startswith("failure")]


def test_a_cell_that_speaks_of_a_full_disk_is_still_refused(tmp_path):
    sales().assign(price="IO Error: No space left on device").to_csv(tmp_path / "sales.csv")
    with pytest.raises(BadData):
        to_its_end(reconciler(write_spec(tmp_path, {"path": "sales.csv"}), "2025-01")[1])


def test_a_run_outlasts_an_outage_of_the_inputs_bucket(tmp_path, seaweed, bucket, monkeypatch):
    open_objects(bucket).create("sales/a.parquet", sales().to_parquet())
    with Relay(seaweed) as relay:
        monkeypatch.setenv("AWS_ENDPOINT", relay.environment["AWS_ENDPOINT"])
        relay.answer = lambda request: (400, b"") if request.command == "GET" and "a.parquet" in request.path else None
        _, driver = reconciler(write_spec(tmp_path, {"path": f"{bucket}/sales"}), "2025-01")
        with pytest.raises(Delayed, match="bucket") as delay:
            to_its_end(driver) or driver.step()
        assert "a.parquet" not in str(delay.value)
        relay.answer = lambda request: None
        assert to_its_end(driver)


def test_a_drain_holds_uncharged_runs_and_a_pause_holds_all(folder, capsys, monkeypatch):
    veilmark, store = command_line(capsys, monkeypatch), ("--store", folder / "veilmark-store")
    assert "has no runs" in veilmark("pause", *store, code=2).err
    spec, ledger = write_spec(folder), Ledger(open_objects(str(store[1])), "sales")
    (_, charged), (_, later) = reconciler(spec, "2025-01"), reconciler(spec, "2025-02")
    while not ledger.account().charges:
        charged.step()

    veilmark("pause", *store)
    assert not to_its_end(charged)
    assert "prices/2025-01/1" in veilmark("drain", "--wait", 0, *store, code=1).err
    assert to_its_end(charged)
    with pytest.raises(Delayed, match="draining"):
        later.step()
    assert veilmark("drain", "--wait", 0, "--json", *store).json["status"] == "drained"
    assert len(ledger.account().charges) == 1

    veilmark("resume", *store)
    assert to_its_end(later)


class Rival(Observer):
    """Takes the last of the budget just before the run is charged."""

    def __init__(self, spec, then=lambda: None):
        self.spec, self.then = spec, then

    def prepared(self, tally):
        run_inline(self.spec, "2025-02")
        self.then()


def test_a_run_that_loses_the_last_of_the_budget_keeps_no_histograms(folder):
    spec = write_spec(folder, {"budget": 1})
    with pytest.raises(OverBudget):
        run_inline(spec, "2025-01", observer=Rival(spec))
    assert scratch(folder) == []
    Ledger(open_objects(str(folder / "veilmark-store")), "sales").set_budget(2, None, "more")
    assert run_inline(spec, "2025-01").status == "published"


@pytest.mark.parametrize("was_refused_before", [False, True])
def test_a_plan_is_never_both_swept_and_charged(folder, was_refused_before):
    spec, executor = write_spec(folder, {"budget": 1}), Inline()

    def another_process_starts_to_charge():
        mark = uncharged.ChargingMark(records, executor.sent[0].plan)
        if was_refused_before:
            mark.place()
            mark.lift()
        assert mark.place()

    records, driver = reconciler(
        spec, "2025-01", executor=executor, observer=Rival(spec, another_process_starts_to_charge)
    )
    with pytest.raises(OverBudget):
        to_its_end(driver)
    assert scratch(folder)
    assert not uncharged.ChargingMark(records, executor.sent[0].plan).place()


@pytest.mark.parametrize(("task", "kept"), [("prepared", False), ("charged", True)])
def test_the_scratch_of_a_failed_run_expires_unless_it_was_charged(folder, monkeypatch, capsys, task, kept):
    def fail(*_):
        raise VeilmarkError("a fault")

    spec = write_spec(folder)
    with pytest.raises(VeilmarkError, match="a fault"):
        run_inline(spec, "2025-01", observer=type("Failing", (Observer,), {task: fail})())
    left, veilmark = scratch(folder), command_line(capsys, monkeypatch)
    assert left
    monkeypatch.setattr("veilmark_steward.run.driving.executor_for", lambda *_: InlineContext())
    veilmark("run", spec, "--period", "2025-02")
    assert scratch(folder) == left
    monkeypatch.setattr(uncharged, "KEPT_AFTER_FAILURE", timedelta(0))
    veilmark("run", spec, "--period", "2025-03")
    assert scratch(folder) == (left if kept else [])
    assert run_inline(spec, "2025-01").status == "published"


class InlineContext(Inline):
    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


def test_runs_take_turns_by_their_priority(redis_server):
    def send(plan, count, priority=0):
        executor.active([Task(store="-", run=RunId(plan, "all"), plan=plan, request=1, name="any")])
        for number in range(count):
            run = RunId(plan, "all")
            executor.send(Task(store="-", run=run, plan=plan, request=1, name=f"scan-{number}", priority=priority))

    def taken(count):
        return "".join(json.loads(each)["headers"]["id"][0] for each in redis_server.client.rpop(QUEUE, count))

    with CeleryExecutor(redis_server.url) as executor:
        send("large", 200)
        assert taken(50) == "l" * 50
        send("small", 3)
        assert taken(8) == "llslslsl"
        send("urgent", 100, priority=3)
        send("background", 100, priority=-1)
        order = taken(110)
    assert [order.count(run) for run in "ulb"] == pytest.approx([80, 20, 10], abs=1.5)


def test_a_cancelled_or_overdue_task_is_stopped_and_a_held_run_shows_in_the_metrics(
    folder, redis_server, capsys, monkeypatch
):
    rig, url, veilmark = rigged.Rig(folder / "rig"), redis_server.url, command_line(capsys, monkeypatch)
    store = ("--store", folder / "veilmark-store")
    for name in ("cancelled", "overdue"):
        write_spec(folder, name=name, regions=None)
        rig.set(name, "privatize-0-0", "hold")
    worker = rig.fit(Worker(url, folder / "worker.log", "--concurrency", 2, "--task-seconds", 15))
    with worker, rig.fit(Scheduler(url, folder, folder / "scheduler.log")) as scheduler:
        for name in ("overdue", "cancelled"):
            scheduler.trigger(name, "2025-01")
        eventually(lambda: events(worker, "task_started", run="cancelled/2025-01/1", task="privatize-0-0"))
        veilmark("cancel", "cancelled", "--period", "2025-01", *store)
        eventually(lambda: events(worker, "task_stopped", run="cancelled/2025-01/1", cause="its run was cancelled"))
        eventually(lambda: re.search(r"oldest_task_seconds [1-9]", scheduler.http.get("/metrics").text))

        veilmark("pause", *store)
        eventually(lambda: 'veilmark_delayed_runs{release="overdue"} 1.0' in scheduler.http.get("/metrics").text)
        assert "paused" in scheduler.run("overdue", "2025-01")["cause"]
        eventually(lambda: events(worker, "task_stopped", run="overdue/2025-01/1", cause="it passed its time limit"))
        rig.clear("overdue", "privatize-0-0")
        veilmark("resume", *store)
        scheduler.wait_for("overdue", "2025-01", "published")
