import json

import pandas as pd
import pytest

import veilmark as api
from tests.support.commands import Worker, veilmark
from tests.support.releases import HOMES, MIX, PRICE, write_spec
from tests.support.servers import free_ports
from tests.support.service import events


@pytest.fixture
def workers(redis_server, tmp_path):
    with Worker(redis_server.url, tmp_path / "one.log") as one, Worker(redis_server.url, tmp_path / "two.log") as two:
        yield one, two


def test_two_workers_share_the_tasks_of_runs_and_each_draw_is_made_once(redis_server, workers, folder):
    options = ("--period", "2025-01", "--broker", redis_server.url, "--json")
    for name, statistics in {"prices": [PRICE, HOMES], "mix": [MIX]}.items():
        spec = write_spec(folder, name=name, epsilon=[0.25, 0.5, 1, 2], statistic=statistics)
        assert veilmark("run", spec, *options).json["status"] == "published"

    done = [[(line["run"], line["task"]) for line in events(worker, "task_done")] for worker in workers]
    assert all(done)
    draws = [each for tasks in done for each in tasks if each[1].startswith("privatize")]
    assert len(draws) == len(set(draws)) >= 2 * 4
    assert redis_server.client.hgetall("veilmark:spent:sales") == {"prices": "3.75", "mix": "3.75"}


def test_redis_holds_a_copy_that_can_be_lost(redis_server, workers, folder):
    spec = write_spec(folder, epsilon=[1, 2], dataset={"budget": 5})
    first = api.run(spec, period="2025-01", broker=redis_server.url).table("price")

    def copy():
        rows = redis_server.client.hget("veilmark:results:prices:2025-01:1:price:2", "rows")
        return pd.DataFrame(json.loads(rows)), redis_server.client.hget("veilmark:budget:sales", "remaining")

    redis_server.client.flushall()
    with pytest.raises(api.OverBudget):
        api.run(spec, period="2025-02", broker=redis_server.url)
    assert api.run(spec, period="2025-01", broker=redis_server.url).table("price").equals(first)
    rows, remaining = copy()
    assert rows.equals(first[first["epsilon"] == 2].reset_index(drop=True))
    assert remaining == "2"


def test_a_worker_held_to_another_store_says_so(redis_server, folder):
    with Worker(redis_server.url, folder / "worker.log", "--store", folder / "elsewhere"):
        failed = veilmark("run", write_spec(folder), "--period", "2025-01", "--broker", redis_server.url, code=1)
    assert "workers must reach the same store" in failed.err


def test_a_broker_that_does_not_answer_costs_nothing(folder):
    broker = f"redis://:secret@127.0.0.1:{free_ports(1)[0]}"
    failed = veilmark("run", write_spec(folder), "--period", "2025-01", "--broker", broker, code=1)
    assert "cannot use the broker" in failed.err
    assert "secret" not in failed.err
    assert not (folder / "veilmark-store").exists()
