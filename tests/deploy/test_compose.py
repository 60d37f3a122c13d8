import json
import re
import time
from dataclasses import replace

import httpx
import pytest

from tests.deploy import queries
from tests.deploy.compose import Compose
from tests.deploy.files import alerts
from tests.deploy.host import Host
from tests.support.releases import sales, write_months, write_spec
from tests.support.servers import eventually
from tests.support.studies import study_inline
from veilmark_worker.study import figures

STORE = "s3://veilmark"


@pytest.fixture
def compose(tmp_path):
    with Host(tmp_path) as host:
        yield Compose(host).up()


def test_the_demo_is_published_and_prometheus_answers_the_dashboard_and_the_alerts(compose, tmp_path, monkeypatch):
    """One test, so that the stack starts once however the tests are dealt out."""
    compose.wait_for("trigger", "service_completed_successfully")
    check_the_release(compose)
    study_a_stand_in(compose, tmp_path, monkeypatch)
    check_the_queries(compose.prometheus)
    check_that_trouble_raises_alerts(compose)


def check_the_release(compose):
    (scheduler,), (trigger,), workers = (compose.containers[name] for name in ("scheduler", "trigger", "worker"))
    assert "Published agent-benchmarks/2025-12/1" in trigger.log.read_text()
    assert ["task_done" in worker.log.read_text() for worker in workers] == [True, True]
    assert [worker.mounts for worker in workers] == [{}, {}]
    assert list(compose.host.folder.rglob("*.parquet")) == []

    found = json.loads(workers[0].execute("veilmark", "verify", "--store", STORE, "--json").stdout)
    assert (found["status"], found["runs"]) == ("ok", 1)
    bucket = f"{scheduler.environment['AWS_ENDPOINT']}/veilmark"
    assert httpx.get(bucket, trust_env=False).status_code == 403


def study_a_stand_in(compose, folder, monkeypatch):
    """The demo has no study, and one panel needs one."""
    for name, value in compose.containers["scheduler"][0].environment.items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)
    monkeypatch.setattr(figures, "render", lambda *_: "NOT PRIVATE")  # the charts are slow
    write_months(folder / "made-up", sales())
    study_inline(write_spec(folder), store=STORE, stand_in=str(folder / "made-up"))


def check_the_queries(prometheus):
    asked = [*queries.of_dashboard(".*"), *queries.of_alerts()]
    deadline = time.monotonic() + 90
    while missing := queries.unanswered(prometheus, asked, time=(moment := last_scrape(prometheus))):
        assert time.monotonic() < deadline, missing
        time.sleep(1)

    def value(expression):
        ((_, found),) = prometheus.query(expression, time=moment)
        return found

    assert value("veilmark_workers") == 2
    assert value('veilmark_runs{state="published"}') == 1
    assert (value("veilmark_release_spent_epsilon"), value("veilmark_budget_remaining_epsilon")) == (5, 115)
    assert value(alerts()["VeilmarkBudgetLow"]["expr"].removesuffix(" > 0 < 3")) == 23
    assert [name for name, rule in alerts().items() if prometheus.query(rule["expr"], time=moment)] == []

    # The check can fail: on any one metric misspelt, and on a label that a legend names but its query drops.
    misspelt = [
        replace(query, expression=f"{query.expression[: name.end()]}s{query.expression[name.end() :]}")
        for query in asked
        for name in re.finditer(r"veilmark_\w+", query.expression)
    ]
    misspelt.append(queries.Query("max(veilmark_runs)", frozenset(["release"])))
    assert len(misspelt) > len(asked)
    assert queries.unanswered(prometheus, misspelt, time=moment) == misspelt


def last_scrape(prometheus):
    """Queries at this time all see the same figures, whatever the next scrape brings."""
    ((_, moment),) = eventually(lambda: prometheus.query("timestamp(up)"))
    return moment + 0.01


def check_that_trouble_raises_alerts(compose):
    def active():
        return {each["labels"]["alertname"] for each in compose.prometheus.api("alerts")["alerts"]}

    (scheduler,), (redis,) = compose.containers["scheduler"], compose.containers["redis"]
    (scheduler.mounts["/specs"] / "broken.toml").write_text("name = ")
    redis.process.kill()
    eventually(lambda: active() == {"VeilmarkSpecRefused", "VeilmarkRedisDown"})
    scheduler.process.kill()
    eventually(lambda: active() == {"VeilmarkSchedulerDown"})
    rules = [rule for group in compose.prometheus.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in rules} == dict.fromkeys(alerts(), "ok")
