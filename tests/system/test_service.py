"""One Redis, worker and scheduler serve all these tests, each of which adds a release of its own."""

import json
import secrets
import shutil
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import sync_playwright

from tests.support.commands import Worker, veilmark
from tests.support.programs import program
from tests.support.releases import sales, write_months, write_spec
from tests.support.servers import Redis, eventually
from tests.support.service import READ_TOKEN, TRIGGER_TOKEN, Scheduler, Webhook, bearer
from veilmark_steward.run.remote import run_on_server
from veilmark_store.errors import BadInput, Conflict, NotReady, VeilmarkError
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords

MARKUP = '<img src=x onerror="document.title=1">'
QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@dataclass
class Site:
    folder: Path
    redis: Redis
    worker: Worker
    scheduler: Scheduler
    hook: Webhook

    @property
    def store(self):
        return self.folder / "veilmark-store"

    def add(self, dataset=None, **changes):
        """A new release on a dataset of its own, whose files are in the folder of the same name."""
        name = f"r{secrets.token_hex(4)}"
        write_months(self.folder / name, sales(300))
        terms = {"name": name, "path": name} | (dataset or {})
        write_spec(self.folder, terms, **{"name": name, "regions": None, "webhook": self.hook.url} | changes)
        eventually(lambda: self.scheduler.http.get(f"/v1/releases/{name}").is_success)
        return name

    def publish(self, name, period="2025-01", **query):
        assert self.scheduler.trigger(name, period, **query).status_code == 202
        return self.scheduler.wait_for(name, period, "published")

    def spent(self, name):
        return self.scheduler.http.get(f"/v1/datasets/{name}/budget").json().get("spent")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with (
        Webhook() as hook,
        Redis(folder) as redis,
        Worker(redis.url, folder / "worker.log") as worker,
        Scheduler(redis.url, folder, folder / "scheduler.log", env={"VEILMARK_READ_TIER": "1.0"}) as scheduler,
    ):
        yield Site(folder, redis, worker, scheduler, hook)


@pytest.fixture(scope="module")
def published(site):
    name = site.add(epsilon=[1, 2])
    site.publish(name)
    return name


@pytest.fixture
def http(site):
    return site.scheduler.http


@pytest.fixture
def token(monkeypatch):
    monkeypatch.setenv("VEILMARK_TRIGGER_TOKEN", TRIGGER_TOKEN)


def test_a_second_trigger_finds_the_run_and_charges_nothing(site, published):
    again = site.scheduler.trigger(published, "2025-01")
    assert (again.status_code, again.json()["status"], site.spent(published)) == (200, "published", "3")
    assert site.scheduler.http.post(f"/v1/releases/{published}/runs/2025-01/cancel").status_code == 409


def test_rows_come_from_redis_and_from_the_store_once_redis_has_lost_them(site, http, published):
    path, key = (
        f"/v1/releases/{published}/runs/2025-01/results/price",
        f"veilmark:results:{published}:2025-01:1:price:2",
    )
    first = http.get(path).json()
    assert [row["epsilon"] for row in first["rows"]] == [1] * 5 + [2] * 5
    assert (first["weighted"], first["withdrawn"], "weighted" in first["note"]) == (True, False, True)
    site.redis.client.hset(key, "rows", json.dumps([{"region": "from Redis"}]))
    assert http.get(path, params={"epsilon": 2}).json()["rows"] == [{"region": "from Redis"}]
    site.redis.client.flushall()
    assert http.get(path).json() == first
    assert site.redis.client.exists(key)
    assert eventually(lambda: site.redis.client.hget(f"veilmark:budget:{published}", "spent")) == "3"


def test_every_route_but_the_open_ones_wants_a_token_and_a_reader_changes_nothing(site, http, published):
    paths = http.get("/openapi.json").json()["paths"] | {"/": {"get": {}}}
    names = {"name": published, "dataset": published, "period": "2025-01", "statistic": "price", "path": "1/price.csv"}
    assert len(paths) > 10
    for path, method in [(each, verb) for each in paths for verb in paths[each]]:
        url, is_open = path.format(**names), path in ("/healthz", "/readyz", "/metrics")
        for wrong in (b"", b"Bearer", b"Bearer \xff", f"Bearer {TRIGGER_TOKEN[:-1]}".encode(), b"Basic !"):
            assert http.request(method, url, headers={"Authorization": wrong}).status_code == (200 if is_open else 401)
        # Placing figures is a POST that changes nothing, so a reader may do it.
        body = {"values": [500_000]} if "/place/" in path else None
        reply = http.request(method, url, headers=bearer(READ_TOKEN), json=body)
        assert reply.status_code == (200 if method == "get" or body else 403)
        assert http.request(method, url, auth=("", TRIGGER_TOKEN)).status_code == (200 if method == "get" else 401)


def test_the_probes_also_answer_head(http):
    assert [http.head(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_token_held_to_a_tier_sees_no_other(http, published):
    def get(path, **query):
        return http.get(f"/v1/releases/{published}/runs/2025-01{path}", params=query, headers=bearer(READ_TOKEN))

    assert {row["epsilon"] for row in get("/results/price").json()["rows"]} == {1}
    assert {file.partition("/")[0] for file in get("").json()["files"]} == {"1"}
    assert get("/results/price", epsilon="2").status_code == get("/files/2/price.csv").status_code == 403
    assert get("/files/1/price.csv").text.startswith("region,epsilon")
    for path in ("manifest.json", "1/%2e%2e/2/price.csv", "%2e%2e/" * 4 + f"private/webhooks/{published}/000001.json"):
        assert get(f"/files/{path}").status_code == 404


@pytest.mark.parametrize(
    ("method", "path", "code"),
    [
        ("PUT", "NAME/runs/2025-13", 422),
        ("PUT", "NAME/runs/%2e%2e", 422),
        ("PUT", "NAME/runs/2025-02%0a", 422),
        ("PUT", "NAME/runs/..%2f..%2fprivate", 404),
        ("PUT", "NAME/runs/2025-02?revision=0", 422),
        ("PUT", "NAME/runs/2025-02?revision=2&reason=+", 422),
        ("PUT", "NAME/runs/2025-02?revison=2&reason=typo", 422),
        ("POST", "NAME/runs/2025-01/cancel?rev=2", 422),
        ("PUT", "unknown/runs/2025-01", 404),
        ("GET", "%2e%2e/runs", 422),
        ("GET", "NAME/runs/%00", 422),
        ("GET", "NAME/runs/2025-02", 404),
        ("GET", "NAME/runs/2025-01/results/unknown", 404),
        ("GET", "NAME/runs/2025-01/results/price?epsilon=nan", 422),
        ("GET", "NAME/runs/2025-01/results/price?epsilon=3", 404),
        ("GET", "NAME/runs/2025-01/results/price?region=nowhere", 404),
        ("POST", "NAME/runs/2025-02/cancel", 404),
    ],
)
def test_a_bad_request_is_told_why_and_starts_nothing(site, http, published, method, path, code):
    reply = http.request(method, "/v1/releases/" + path.replace("NAME", published))
    assert (reply.status_code, type(reply.json()["detail"])) == (code, str)
    assert [run["period"] for run in http.get(f"/v1/releases/{published}/runs").json()] == ["2025-01"]


def test_a_large_request_or_one_that_brings_a_spec_is_refused(http, published):
    path = f"/v1/releases/{published}/runs/2025-02"
    assert http.put(path, content=b" " * 16_385).status_code == 413
    assert http.put(path, content=iter([b" " * 9000] * 2)).status_code == 413
    assert http.put(path, params={"reason": "x" * 17_000}).status_code == 413
    assert http.put(path, json={"spec": "other.toml"}).status_code == 422
    assert "Content-Type: application/json" in http.put(path, data={"reason": "a form"}).json()["detail"]
    lone_surrogate = {"content": rb'{"reason": "\ud800"}', "headers": {"Content-Type": "application/json"}}
    assert http.put(path, **lone_surrogate).status_code == 422
    assert http.get(path).status_code == 404


def test_the_metrics_agree_with_the_store_and_are_all_documented(site, published):
    def metric(name, **labels):
        return site.scheduler.metric(f"veilmark_{name}", **labels)

    manifest = json.loads((site.store / f"releases/{published}/2025-01/1/manifest.json").read_text())
    assert eventually(lambda: metric("run_duration_seconds_count", release=published)) == 1
    assert metric("runs", release=published, state="published") == 1
    assert metric("task_duration_seconds_count", release=published, stage="privatize") == 2
    assert metric("release_spent_epsilon", release=published) == 3
    assert metric("budget_remaining_epsilon", dataset=published) == 7
    assert metric("margin_max", release=published, epsilon="2") == manifest["accuracy"][1]["max_margin"]
    assert eventually(lambda: metric("workers")) == 1
    names = [line.split()[2] for line in site.scheduler.metrics().splitlines() if line.startswith("# TYPE")]
    docs = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text()
    assert [name for name in names if not (name.startswith("veilmark_") and f"`{name}`" in docs)] == []


def test_a_run_waits_uncharged_until_its_marker_comes(site, token):
    name = site.add({"ready": "month={period}/_SUCCESS"}, overdue_hours=0)
    with pytest.raises(NotReady, match="marker"):
        run_on_server(site.scheduler.url, Path(name), "2025-01", 1, None, 0)
    assert site.scheduler.run(name, "2025-01")["status"] == "overdue"
    assert eventually(lambda: site.scheduler.metric("veilmark_overdue_periods", release=name)) == 1
    assert site.spent(name) is None
    (site.folder / name / "month=2025-01/_SUCCESS").touch()
    site.scheduler.wait_for(name, "2025-01", "published")


def test_a_cancelled_run_stays_cancelled(site, http, token):
    name = site.add()
    site.scheduler.trigger(name, "2999-01")
    site.scheduler.wait_for(name, "2999-01", "waiting")
    assert http.post(f"/v1/releases/{name}/runs/2999-01/cancel").json()["status"] == "cancelled"
    with pytest.raises(Conflict, match="cancelled"):
        run_on_server(site.scheduler.url, Path(name), "2999-01", 1, None, None)


def test_a_revision_stands_beside_a_withdrawn_run_and_the_webhook_hears_of_each(site, http):
    name, site.hook.refusals = site.add(), 1
    site.publish(name)
    eventually(lambda: site.hook.statuses(name))
    veilmark("withdraw", name, "--period", "2025-01", "--reason", "A feed was missing", "--store", site.store)
    site.publish(name, revision=2, reason="All feeds")
    old, new = (http.get(f"/v1/releases/{name}/runs/2025-01/results/price{q}").json() for q in ("?revision=1", ""))
    assert (old["withdrawn"], old["withdrawal_reason"]) == (True, "A feed was missing")
    assert (new["withdrawn"], new["revision"], site.spent(name)) == (False, 2, "2")
    eventually(lambda: f"{name}/2025-01/2/published" in [body["id"] for body in site.hook.received])
    heard = dict.fromkeys(body["id"].split("/", 2)[2] for body in site.hook.received if body["release"] == name)
    assert list(heard) == ["1/published", "1/withdrawn", "2/published"]


def test_a_refused_input_is_named_to_the_steward_alone_and_a_trigger_tries_again(site, http, token):
    name, planted = site.add(), "zebra-4471"
    damaged = site.folder / name / f"month=2025-01/{planted}.parquet"
    damaged.write_text(planted)
    with pytest.raises(VeilmarkError, match="The input was refused") as refusal:
        run_on_server(site.scheduler.url, Path(name), "2025-01", 1, None, None)
    assert refusal.value.exit_code == 2
    assert eventually(lambda: site.hook.statuses(name))[0] == "failed"
    assert planted in (site.store / f"private/failures/{name}/2025-01/1/1.txt").read_text()

    pages = [http.get(path).text for path in ("/", "/metrics", "/v1/runs", "/v1/releases")]
    shared = [path.read_bytes() for path in site.store.glob("[!p]*/**/*") if path.is_file()]
    logs = [site.scheduler.log.read_text(), site.worker.log.read_text()]
    outside = str([str(refusal.value), pages, shared, logs, site.hook.received, site.redis.client.keys()])
    assert "The input was refused" in pages[0]
    assert [secret for secret in (planted, Webhook.SECRET, TRIGGER_TOKEN) if secret in outside] == []
    events = [json.loads(line) for log in logs for line in log.splitlines()]
    assert {"run_failed", "task_failed"} <= {each["event"] for each in events if each.get("run") == f"{name}/2025-01/1"}

    damaged.unlink()
    site.publish(name)


def test_the_command_waits_for_the_server_and_exits_with_the_runs_own_code(site, token):
    name, server = site.add({"budget": 1}), ("--server", site.scheduler.url)
    done = veilmark("run", site.folder / f"{name}.toml", "--period", "2025-01", *server, "--json").json
    assert (done["status"], done["repeated"], done["budget"]["remaining"]) == ("published", False, "0")
    assert "over budget" in veilmark("run", name, "--period", "2025-02", *server, code=3).err
    assert run_on_server(site.scheduler.url, Path(name), "2025-01", 1, None, None)["repeated"]


def test_the_command_starts_nothing_with_another_spec_no_period_or_a_wrong_token(
    site, published, tmp_path, token, monkeypatch
):
    url = site.scheduler.url
    with pytest.raises(Conflict, match="other settings"):
        run_on_server(url, write_spec(tmp_path, name=published), "2025-02", 1, None, None)
    with pytest.raises(BadInput, match="needs a period"):
        run_on_server(url, Path(published), None, 1, None, None)
    with pytest.raises(BadInput, match="must be a URL"):
        run_on_server(url.removeprefix("http://"), Path(published), "2025-02", 1, None, None)
    monkeypatch.setenv("VEILMARK_TRIGGER_TOKEN", READ_TOKEN)
    with pytest.raises(BadInput, match="may only read"):
        run_on_server(url, Path(published), "2025-02", 1, None, None)
    assert site.scheduler.run(published, "2025-02").keys() == {"detail"}


def test_a_bad_spec_and_a_damaged_run_are_shown_and_stop_nothing_else(site, http):
    (site.folder / "typo.toml").write_text("name = ")
    (site.store / "runs/lost/all/1").mkdir(parents=True)
    (site.store / "runs/lost/all/1/request-000001.json").write_text("{")
    site.publish(site.add())
    page = http.get("/").text
    assert "The spec typo.toml is not used" in page
    assert "request-000001.json is damaged" in page
    assert site.scheduler.metric("veilmark_specs", state="refused") == 1
    assert site.scheduler.metric("veilmark_damaged_records") == 1
    (site.folder / "typo.toml").unlink()
    shutil.rmtree(site.store / "runs/lost")


def test_the_pages_work_in_a_browser_load_nothing_else_and_keep_text_as_text(site, published):
    name, url = site.add({"budget": 1}), site.scheduler.url
    site.publish(name)
    RunRecords(open_objects(str(site.store)), RunId(name, "2025-01")).withdraw(MARKUP)
    site.scheduler.trigger(name, "2025-02", reason=MARKUP)
    site.scheduler.wait_for(name, "2025-02", "failed")
    eventually(lambda: "over budget" in site.scheduler.http.get("/").text)
    assert httpx.get(url, trust_env=False).status_code == 401
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=str(program("chromium")), args=QUIET_BROWSER)
        page, requested = browser.new_page(http_credentials={"username": "anyone", "password": READ_TOKEN}), set()
        page.on("request", lambda request: requested.add(request.url))
        page.goto(url)
        failed, withdrawn = page.locator("#runs tr", has_text=name).all_inner_texts()
        assert all(words in failed for words in ("failed", "over budget", "Next: Lower epsilon", MARKUP))
        assert MARKUP in withdrawn
        assert page.locator("img").count() == 0
        assert "3 of 10" in page.locator("#budgets tr", has_text=published).inner_text()
        assert page.locator("#runs tr", has_text=published).locator("a.report").all_inner_texts() == [
            "Report for ε = 1"
        ]
        page.get_by_text("HTTP reference").click()
        page.get_by_text("PUT /v1/releases/{name}/runs/{period}").wait_for()
        assert requested == {f"{url}/", f"{url}/docs"}
