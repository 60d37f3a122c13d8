"""Whose run is whose, and what a job survives. Tasks run in the test's own process."""

import logging
from contextlib import nullcontext, suppress

import pytest

from tests.support.releases import Inline, run_inline, write_spec
from tests.support.servers import eventually
from tests.support.service import Webhook
from veilmark_scheduler import presence
from veilmark_scheduler.reconciler import Observer
from veilmark_scheduler.service import claims
from veilmark_scheduler.service.catalog import Catalog
from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.jobs import Context, Job
from veilmark_scheduler.service.metrics import Metrics
from veilmark_scheduler.service.watch import Watch
from veilmark_steward.run import driving
from veilmark_steward.run.stores import release_and_store
from veilmark_store.broker import connect
from veilmark_store.errors import BadInput, NotReady, OverBudget
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.objects.disk import DiskObjects
from veilmark_store.published import Published
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.status import StatusReader
from veilmark_store.spec import load_spec
from veilmark_store.studies import Accuracy, StandInAccuracy
from veilmark_store.view import View

RUN = RunId("prices", "2025-01")
WAITS = {"ready": "_SUCCESS"}


@pytest.fixture
def records(folder):
    return RunRecords(open_objects(str(folder / "veilmark-store")), RUN)


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setattr(driving, "executor_for", lambda *_: nullcontext(Inline()))

    def run(spec, period="2025-01"):
        release, objects = release_and_store(spec, None)
        return driving.drive(objects, release, RunId("prices", period), Observer())

    return run


def status(records):
    return StatusReader(records.objects).one("prices", "2025-01")


def claimed(records, spec):
    return claims.request_to_drive(records, status(records), load_spec(spec))


def job_for(folder, records, redis_server, executor):
    catalog = Catalog(folder, None)
    job = Job(Context(catalog, executor, View(connect(redis_server.url))), records, records.request("http", None)[0])

    def step():
        catalog.refresh()
        return job.step(lambda name: Ledger(records.objects, name))

    return step


def test_a_command_is_left_alone_while_it_pulses_and_taken_over_when_it_falls_silent(folder, records, monkeypatch):
    spec = write_spec(folder)
    request, _ = records.request("command", None, presence.spec_digest(load_spec(spec)))
    assert claimed(records, spec) is None
    assert claims.trigger(records, status(records), load_spec(spec), None) is None
    start, silence = request.at.timestamp(), presence.SILENT_SECONDS + 1
    monkeypatch.setattr(presence.time, "time", lambda: start + silence)
    presence.Presence(records, request).pulse()
    assert claimed(records, spec) is None
    monkeypatch.setattr(presence.time, "time", lambda: start + 2 * silence)
    assert claimed(records, spec) == request


@pytest.mark.parametrize("other", [{"epsilon": 2}, {"dataset": WAITS | {"path": "elsewhere"}}])
def test_a_run_left_waiting_is_taken_over_only_under_the_same_spec(folder, records, command, other):
    with pytest.raises(NotReady):
        command(write_spec(folder, WAITS))
    assert claimed(records, write_spec(folder, WAITS, schedule="0 6 3 * *")).number == 1
    spec = write_spec(folder, **{"dataset": WAITS} | other)
    assert claimed(records, spec) is None
    assert claims.trigger(records, status(records), load_spec(spec), None).number == 2


def test_a_command_that_came_and_went_does_not_strand_the_calendars_run(folder, records, command):
    records.request("calendar", None)
    with pytest.raises(OverBudget):
        command(write_spec(folder, epsilon=20))
    resumed = claimed(records, write_spec(folder))
    assert (resumed.number, resumed.trigger) == (3, "calendar")


def test_a_failed_command_is_not_tried_again_unasked(folder, records, command):
    with pytest.raises(OverBudget):
        command(write_spec(folder, epsilon=20))
    assert claimed(records, write_spec(folder)) is None


def test_a_job_gives_way_to_a_command(folder, records, redis_server):
    write_spec(folder)
    executor = Inline()
    step = job_for(folder, records, redis_server, executor)
    records.request("command", None)
    assert (step(), executor.sent) == (True, [])


def test_a_run_follows_the_spec_until_its_charge_and_what_was_paid_for_after(folder, records, redis_server):
    write_spec(folder, WAITS, epsilon=1)
    step, ledger = job_for(folder, records, redis_server, Inline()), Ledger(records.objects, "sales")
    assert not step()
    write_spec(folder, epsilon=2, regions=None)
    assert any(step() or ledger.account().charges for _ in range(20))
    assert not records.is_published()
    write_spec(folder, {"name": "renamed"}, epsilon=3)
    restarted = job_for(folder, records, redis_server, Inline())
    assert any(restarted() for _ in range(20))
    assert Published.of(records.objects, RUN).manifest.epsilon == ledger.account().spent == 2


def test_a_fault_in_the_scheduler_fails_its_run_at_last_and_quotes_nothing(folder, records, redis_server, caplog):
    class Faulty(Inline):
        def send(self, task):
            raise KeyError("a-true-value")

    write_spec(folder)
    step = job_for(folder, records, redis_server, Faulty())
    assert [step() for _ in range(5)] == [False] * 4 + [True]
    assert status(records).cause == "the scheduler failed 5 times: KeyError in send"
    assert "a-true-value" not in str([vars(each) for each in caplog.records])


def test_a_command_tells_the_webhook_or_leaves_it_owed_and_never_shows_its_url(folder, command, capsys, caplog):
    caplog.set_level(logging.INFO)
    with Webhook() as hook:
        spec, hook.refusals = write_spec(folder, {"budget": 1}, webhook=hook.url, regions=None), 3
        command(spec)
        warning = capsys.readouterr().err
        assert (hook.received, "still owed" in warning) == ([], True)
        command(spec)
        command(spec)
        with suppress(OverBudget):
            command(spec, "2025-02")
    assert [(body["status"], body.get("exit_code")) for body in hook.received] == [("published", None), ("failed", 3)]
    assert Webhook.SECRET not in warning + caplog.text
    store = folder / "veilmark-store"
    holders = [path for path in store.rglob("*") if path.is_file() and Webhook.SECRET.encode() in path.read_bytes()]
    assert holders == [store / "private/webhooks/prices/000001.json"]


def test_a_store_that_ignores_create_if_absent_is_refused_at_the_start(folder, redis_server, monkeypatch):
    monkeypatch.setattr(DiskObjects, "create", lambda *_: True)
    scheduler = Scheduler(Catalog(folder, None), Inline(), connect(redis_server.url))
    with pytest.raises(BadInput, match="create-if-absent"):
        scheduler.start()
    scheduler.stop()


@pytest.mark.parametrize(
    ("periods", "newest"), [(["week-9", "week-10"], "week-10"), (["2025-02", "2025-01"], "2025-02")]
)
def test_accuracy_is_that_of_the_latest_period_or_else_of_the_last_publication(folder, records, periods, newest):
    for period in periods:
        run_inline(write_spec(folder, {"time": None}, regions=None), period)
    watch = Watch(records.objects.url)
    watch.start()
    assert eventually(lambda: watch.fresh().latest)["prices"].period == newest
    watch.stop()


def test_a_stand_in_study_and_the_queue_are_exported(folder, records, redis_server):
    figure = Accuracy(release="prices", statistic="price", epsilon="0.5", measure="rank_error", value=2.25)
    records.objects.create(StandInAccuracy.key("prices", "study-1"), StandInAccuracy(figures=[figure]).encode())
    redis_server.client.lpush("veilmark:queue", '{"headers": {"sent_at": 1}}', '{"headers": {"sent_at": 1e12}}')
    scheduler = Scheduler(Catalog(folder, None), Inline(), connect(redis_server.url))
    samples = {sample.name: sample for family in Metrics(scheduler).collect() for sample in family.samples}
    scheduler.stop()
    labels = {"release": "prices", "statistic": "price", "epsilon": "0.5", "measure": "rank_error"}
    assert (samples["veilmark_study_error"].labels, samples["veilmark_study_error"].value) == (labels, 2.25)
    assert samples["veilmark_queue_depth"].value == 2
    assert samples["veilmark_queue_age_seconds"].value > 1e9
