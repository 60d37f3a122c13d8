"""`veilmark study` and the examples that stand on it, as a user runs them."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from tests.support.commands import VEILMARK, Worker, veilmark
from tests.support.releases import HOMES, PRICE, write_spec

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_study_on_celery_leaves_nothing_in_redis_or_the_logs(redis_server, folder):
    options = ("--epsilon", "0.5:1:0.5", "--runs", 3, "--broker", redis_server.url, "--method", "sampled")
    with Worker(redis_server.url, folder / "worker.log") as worker:
        spec = write_spec(folder, statistic=[PRICE, HOMES])
        told = veilmark("study", spec, "--period", "2025-01", "--region", "CA", "--region", "WA", *options).out

    assert told.startswith("NOT PRIVATE")
    assert "price: 50% of each tier; 1 of 2 regions have rows" in told
    (page,) = folder.glob("veilmark-store/private/studies/prices/*/study.html")
    assert str(page) in told
    assert sorted(path.name for path in page.parent.iterdir()) == ["figures.json", "study.html"]
    assert sorted(path.name for path in (folder / "veilmark-store").iterdir()) == ["ledger", "private"]

    lines = [json.loads(line) for line in worker.log.read_text().splitlines()]
    trials = {line["task"] for line in lines if line.get("task", "").startswith("trial")}
    assert trials == {f"trial-{epsilon}-{region}" for epsilon in (0, 1) for region in (0, 2)}
    assert {line["event"] for line in lines if "task" in line} == {"task_started", "task_done"}
    assert {line.get("run") for line in lines} == {None, "study"}
    assert {key.split(":")[1] for key in redis_server.client.keys("veilmark:*")} <= {"lease", "workers"}


def test_a_study_that_is_stopped_sweeps_its_scratch(folder):
    command = [*VEILMARK, "study", write_spec(folder), "--period", "2025-01", "--epsilon", "1:50:1", "--runs", "1000"]
    with subprocess.Popen([*command, "--processes", "1"], stderr=subprocess.DEVNULL) as study:
        while study.poll() is None and not list(folder.glob("**/scratch/notes/start.trial*")):
            time.sleep(0.1)
        study.terminate()
    assert study.returncode == 128 + signal.SIGTERM
    assert not list(folder.glob("**/scratch"))


def example(name, out, *options):
    subprocess.run([sys.executable, EXAMPLES / name, "--out", out, *map(str, options)], check=True)
    page = (out / "index.html").read_text(encoding="utf-8")
    return page, [json.loads(path.read_bytes()) for path in sorted(out.glob("store/private/studies/*/*/figures.json"))]


def test_the_brokerage_report_is_rebuilt(tmp_path):
    page, _ = example("brokerage_report.py", tmp_path, "--epsilon", "0.5", "--runs", 10)
    assert all(f"Table {number}. " in page for number in range(1, 10))
    assert all(f"Figure {number}. " in page for number in range(1, 9))
    agents = pd.read_csv(tmp_path / "table-2.csv").iloc[0]
    assert 0.5 < agents["accuracy, sampled"] == pytest.approx(1 - agents["MAD, sampled"] / 741_250, abs=1e-4)
    true = pd.read_csv(tmp_path / "table-7.csv").iloc[0, 2:].tolist()
    assert true == pytest.approx([540_000, 4_690_000, 24_480_331, 58_409_943, 105_538_078])


def test_the_mobility_paper_is_rebuilt(tmp_path):
    options = ("--workers", 10_000, "--epsilon", 1, "--runs", 2, "--rounds", 20)
    page, (figures,) = example("mobility_paper.py", tmp_path, *options)
    assert all(f"Figure {number}. " in page for number in range(1, 11))
    table = pd.read_csv(tmp_path / "table-1.csv")
    assert table["std"].tolist() == pytest.approx(table["std, as printed"].tolist(), abs=0.05)
    errors = {case["method"]: case["max_error"] for case in figures["statistics"]["transitions"]["overall"]}
    assert errors["auto"] < errors["paper"]
