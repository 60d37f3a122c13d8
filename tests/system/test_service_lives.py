"""Starting, doubling, losing and stopping the service's processes."""

import json
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import httpx
import pytest

from tests.support.commands import VEILMARK, Worker, veilmark
from tests.support.processes import descendants, living, needs_proc
from tests.support.programs import program
from tests.support.releases import write_spec
from tests.support.servers import Process, eventually, free_ports
from tests.support.service import TRIGGER_TOKEN, Scheduler, bearer
from veilmark_scheduler.calendar import added_key
from veilmark_steward.run.remote import run_on_server
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.periods import Period
from veilmark_store.records import now
from veilmark_store.runs.events import Event
from veilmark_store.spec import load_spec

# A worker that stops listening the first time that it starts, as it can after a restart of Redis.
DEAF_ONCE = """
import pathlib, runpy
from celery import signals
from veilmark_worker.executors import celery_heartbeat

if not pathlib.Path("went-deaf").exists():
    pathlib.Path("went-deaf").touch()
    celery_heartbeat.HEARTBEAT_SECONDS = 0.2
    signals.worker_ready.connect(lambda sender, **_: sender.cancel_task_queue("veilmark:queue"), weak=False)
runpy.run_module("veilmark", run_name="__main__")
"""


def events(process):
    return [json.loads(line)["event"] for line in process.log.read_text().splitlines()]


def stopped(process, how=signal.SIGTERM):
    process.process.send_signal(how)
    return process.process.wait(120)


def test_two_schedulers_catch_up_on_each_period_once_and_a_deaf_worker_recovers(redis_server, folder):
    spec = write_spec(folder, {"time": None, "budget": 2}, schedule="0 0 1 * *", regions=None)
    objects, last = open_objects(str(folder / "veilmark-store")), Period.last_complete(1, now())
    missed = [Period(last.first_month - back, 1) for back in (2, 1, 0)]
    objects.create(added_key(load_spec(spec)), Event(at=missed[0].end - timedelta(days=1)).encode())
    worker = Worker(redis_server.url, folder / "worker.log")
    worker.command[: len(VEILMARK)] = [sys.executable, "-c", DEAF_ONCE]
    one, two = (Scheduler(redis_server.url, folder, folder / f"{name}.log") for name in ("one", "two"))
    with worker, one, two:
        runs = [one.wait_for("prices", period, "published", "failed") for period in missed]
        assert sorted(str(run["exit_code"]) for run in runs) == ["3", "None", "None"]
        assert eventually(lambda: two.metric("veilmark_runs", state="failed")) == 1
        assert [stopped(each) for each in (one, two, worker)] == [0, 0, 0]
    assert len([key for key in objects.keys("runs") if "/request-" in key]) == 3
    assert (events(one) + events(two)).count("run_requested") == 3
    assert Ledger(objects, "sales").account().spent == 2
    assert events(worker).count("worker_deaf") == 1
    assert redis_server.client.zcard("veilmark:workers") == 0


def test_a_waiting_command_outlasts_redis_the_store_and_the_scheduler(redis_server, folder, monkeypatch):
    monkeypatch.setenv("VEILMARK_TRIGGER_TOKEN", TRIGGER_TOKEN)
    write_spec(folder, {"ready": "_SUCCESS"}, regions=None)
    store, away = folder / "veilmark-store", folder / "away"
    worker, scheduler = (
        Worker(redis_server.url, folder / "w.log"),
        Scheduler(redis_server.url, folder, folder / "s.log"),
    )
    with ThreadPoolExecutor(1) as pool, worker, scheduler:
        command = pool.submit(run_on_server, scheduler.url, Path("prices"), "2025-01", 1, None, None)
        eventually(lambda: scheduler.metric("veilmark_runs", state="waiting"))

        redis_server.kill()
        store.rename(away)
        eventually(lambda: scheduler.metric("veilmark_store_up") == 0)
        assert (scheduler.metric("veilmark_redis_up"), scheduler.metric("veilmark_runs", state="waiting")) == (0, 1)
        assert scheduler.http.get("/readyz").json() == {"store": False, "redis": False}
        assert scheduler.trigger("prices", "2025-02").status_code == 503
        assert "The store is away" in scheduler.http.get("/").text
        away.rename(store)  # fails if anything has made a new store meanwhile

        scheduler.kill()
        (folder / "sales/_SUCCESS").touch()
        scheduler.start()
        eventually(lambda: "broker" in (scheduler.run("prices", "2025-01")["cause"] or ""))
        redis_server.start()
        done = command.result(120)
        assert (done["status"], done["budget"]["spent"]) == ("published", "1")
        assert scheduler.http.get("/readyz").status_code == 200


class Up(Process):
    def __init__(self, folder):
        (port,) = free_ports(1)
        self.url = f"http://127.0.0.1:{port}"
        path = {"PATH": str(Path(program("redis-server")).parent)}
        super().__init__([*VEILMARK, "up", "--port", port, "--workers", 1], folder / "up.log", path)

    def is_ready(self):
        return "Start a run" in self.log.read_text()


@needs_proc
@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_up_serves_with_the_token_it_prints_and_leaves_no_process(folder, how, code):
    write_spec(folder, regions=None)
    with Up(folder) as up:
        (token,) = re.findall(r"VEILMARK_TRIGGER_TOKEN=(\S+)", up.log.read_text())
        with httpx.Client(base_url=up.url, headers=bearer(token), trust_env=False, timeout=60) as http:
            assert http.put("/v1/releases/prices/runs/2025-01").status_code == 202
            if how == signal.SIGINT:
                eventually(lambda: http.get("/v1/releases/prices/runs/2025-01").json()["status"] == "published")
        family = descendants(up.process.pid)
        assert len(family) >= 4
        assert stopped(up, how) == code
        eventually(lambda: not family & living().keys())


def test_up_says_how_to_get_redis(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install redis-server" in veilmark("up", cwd=tmp_path, code=2).err


def test_the_scheduler_does_not_start_without_a_token(redis_server, tmp_path):
    refused = veilmark("scheduler", "--broker", redis_server.url, "--specs", tmp_path, "--port", 0, code=2)
    assert "VEILMARK_TRIGGER_TOKEN" in refused.err
