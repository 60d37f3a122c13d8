"""Runs under seeded faults. SURVIVAL_ROUNDS=200 asks for more rounds, and SURVIVAL_SEED for other ones.

The seed fixes each round's faults and the writes at which they strike. What other processes do then is chance.
"""

import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.cluster import Blow, Cluster
from tests.support.commands import VEILMARK, Worker, veilmark
from tests.support.processes import needs_proc
from tests.support.releases import HOMES, MONTHS, PRICE, run_inline, sales, write_spec
from tests.support.servers import eventually
from tests.support.service import Scheduler, Webhook, events
from tests.support.witness import Witness
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.status import StatusReader
from veilmark_store.verify import verify

FEWEST_ROUNDS, ROUNDS_PER_CLUSTER = 5, 20
ROUNDS = int(os.environ.get("SURVIVAL_ROUNDS", FEWEST_ROUNDS))
SEED = int(os.environ.get("SURVIVAL_SEED", 0))

# Every write of a run, as a part of its key.
PLANNING = ["/request-", "/subscribed", "/salt", "/listings/", "/plan-", "/started-"]
SCHEDULER_STEPS = [*PLANNING, "/verdict-", "/dataset.json", "/charging-", "/ledger/", "/finished.json"]
# The regions wait for the level above them, and that for the calibration, so these strike between rounds too.
STAGES = ("scan", "weigh", "calibrate", "privatize-0-overall", "privatize-1-0")
TASK_STEPS = [f"/{write}{stage}" for stage in STAGES for write in ("start.", "parts/", "done.")]
PUBLISHING = ["/start.publish", "/outcome", "/1/price.parquet", "/1/homes.csv", "/2/price.parquet", "/manifest.json"]
WORKER_STEPS = TASK_STEPS + PUBLISHING
FAULTS = {
    "kill_worker": WORKER_STEPS,
    "kill_child": WORKER_STEPS,
    "kill_scheduler": SCHEDULER_STEPS,
    "second_scheduler": PLANNING + TASK_STEPS,
    "empty_redis": SCHEDULER_STEPS + WORKER_STEPS,
    "restart_redis": SCHEDULER_STEPS + WORKER_STEPS,
    "store_refuses": SCHEDULER_STEPS + WORKER_STEPS,
    "store_hangs": SCHEDULER_STEPS + WORKER_STEPS,
    "store_is_slow": SCHEDULER_STEPS + WORKER_STEPS,
    "store_is_full": SCHEDULER_STEPS + WORKER_STEPS,
    "writes_conflict": SCHEDULER_STEPS + WORKER_STEPS,
    "send_twice": PLANNING,
}


def blows_by_round(seed, rounds):
    """The first few rounds share out every kind of fault, and each later one has up to three."""
    rng = random.Random(seed)
    deck = rng.sample(list(FAULTS), len(FAULTS))
    for number in range(rounds):
        faults = deck[number::FEWEST_ROUNDS] if number < FEWEST_ROUNDS else rng.sample(deck, rng.randint(1, 3))
        # An outage outlasts the S3 client's own retries.
        yield [Blow(fault, rng.choice(FAULTS[fault]), rng.random() < 0.5, rng.uniform(4, 6)) for fault in faults]


@contextmanager
def watching(witness, run):
    ended = threading.Event()

    def watch():
        while not ended.wait(0.3):
            witness.look(run)

    with ThreadPoolExecutor(1) as pool:
        watcher = pool.submit(watch)
        try:
            yield
        finally:
            ended.set()
        watcher.result()


def play(cluster, witness, objects, run, blows):
    """Drive one run to its end under these blows, and check the order of its writes on the way."""
    out_of_order = []

    def on_write(key, answered):
        if f"/{run}/" not in key:
            return
        if ("/start.privatize" in key or "/start.calibrate" in key) and str(run) not in Ledger(
            objects, "sales"
        ).account().charges:
            out_of_order.append(f"{key} before the charge")
        if answered and key.endswith((".parquet", "/manifest.json")):
            witness.look_behind_the_scheduler(run)

    def is_triggered():
        cluster.supervise()
        return cluster.trigger(run)

    def is_finished():
        cluster.supervise()
        names = [key.rpartition("/")[2] for key in objects.keys(run.records)]
        assert not [name for name in names if name.startswith("failure")], cluster.scheduler.run(
            run.release, run.period
        )
        return "finished.json" in names and all(blow.struck for blow in blows)

    cluster.on_write, cluster.blows = on_write, blows
    with watching(witness, run):
        eventually(is_triggered)
        eventually(is_finished, seconds=240, every=0.3)
        cluster.supervise()
        cluster.scheduler.wait_for(run.release, run.period, "published")
    assert out_of_order == []


@needs_proc
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("first", range(0, ROUNDS, ROUNDS_PER_CLUSTER))
def test_whatever_fails_a_run_is_published_charged_once_and_no_number_changes(first, tmp_path, seaweed, bucket):
    objects, runs = open_objects(f"{bucket}/store"), []
    for part in (0, 1):
        open_objects(bucket).create(f"sales/part-{part}.parquet", sales(300, seed=part).to_parquet())
    dataset = {"path": f"{bucket}/sales", "time": None, "budget": 1000}
    with Webhook() as hook:
        regions, price = {"column": "state", "values": ["CA"]}, PRICE | {"max_weight": "auto", "borrow": True}
        write_spec(tmp_path, dataset, epsilon=[1, 2], regions=regions, statistic=[price, HOMES], webhook=hook.url)
        with Cluster(tmp_path, seaweed, objects.url) as cluster:
            witness = Witness(objects, cluster.redis.client, cluster.scheduler.http)
            for blows in blows_by_round(f"{SEED}/{first}", min(ROUNDS_PER_CLUSTER, ROUNDS - first)):
                runs.append(run := RunId("prices", f"round-{first + len(runs)}"))
                print(run, *blows, sep="\n  ", flush=True)
                cluster.calm()
                doubled = len(cluster.rig.doubled())
                play(cluster, witness, objects, run, blows)

                wanted = {(run, place) for place in ("http", "redis", "store")}
                eventually(lambda: witness.look(run) or wanted <= witness.places)  # noqa: B023
                assert witness.changes == []
                assert _charges(objects) == [(str(each), 3) for each in runs]
                findings = verify(objects)
                assert (findings.problems, findings.runs) == ([], len(runs))
                assert (len(cluster.rig.doubled()) > doubled) == any(blow.fault == "send_twice" for blow in blows)

            cluster.calm()
            for run in runs:
                witness.look(run)
            assert witness.changes == []
            eventually(lambda: {body["id"] for body in hook.received} == {f"{run}/published" for run in runs})
            eventually(lambda: not objects.keys("private/runs"))
    for process in (*cluster.workers, *cluster.schedulers):
        assert not events(process, "run_failed") + events(process, "request_failed")


def test_thirty_releases_at_once_spend_the_budget_exactly_though_redis_is_emptied(folder, redis_server):
    names, objects = [f"release-{number}" for number in range(30)], open_objects(str(folder / "veilmark-store"))
    for name in names:
        write_spec(folder, {"budget": 20}, name=name, regions=None, statistic=[HOMES])

    def states():
        return Counter(status.state for status in StatusReader(objects).all())

    worker = Worker(redis_server.url, folder / "worker.log", "--concurrency", 2)
    with worker, Scheduler(redis_server.url, folder, folder / "scheduler.log") as scheduler:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda name: scheduler.trigger(name, "2025-01"), names))
        eventually(lambda: states()["published"])
        redis_server.client.flushall()
        eventually(lambda: states() == {"published": 20, "failed": 10}, seconds=240)
        eventually(lambda: not [key for key in objects.keys("private/runs") if "/parts/" in key])
    assert len(dict(_charges(objects))) == len(_charges(objects)) == 20
    assert verify(objects).problems == []


def test_a_backfill_that_is_killed_between_rounds_resumes_with_one_charge_a_period(folder):
    spec = write_spec(folder, regions=None, statistic=[PRICE | {"max_weight": "auto", "borrow": True}])
    objects, backfill = open_objects(str(folder / "veilmark-store")), ("run", spec, "--period", "2025-01..2025-03")
    second = RunId("prices", "2025-02")
    with subprocess.Popen([*VEILMARK, *map(str, backfill)], stdout=subprocess.DEVNULL, start_new_session=True) as first:
        while not any("done.calibrate" in key for key in objects.keys(second.scratch)) and not objects.exists(
            second.manifest
        ):
            assert first.poll() is None
            time.sleep(0.005)
        os.killpg(first.pid, signal.SIGKILL)
    january = objects.read(RunId("prices", "2025-01").manifest)

    veilmark(*backfill)
    assert _charges(objects) == [(f"prices/{month}/1", 1) for month in MONTHS]
    assert objects.read(RunId("prices", "2025-01").manifest) == january
    assert verify(objects).problems == []


def _charges(objects):
    """Read from the entries themselves, where a second charge of one run could not hide."""
    ledger = Ledger(objects, "sales")
    ledger.account()
    return [(link.event.run, link.event.epsilon) for link in ledger.chain.links if link.event.kind == "charge"]


def test_the_shortest_series_has_every_kind_of_fault():
    assert {blow.fault for blows in blows_by_round(SEED, FEWEST_ROUNDS) for blow in blows} == set(FAULTS)


def test_the_witness_notices_a_second_draw(folder, redis_server):
    spec, run = write_spec(folder), RunId("prices", "2025-01")
    for store in ("first", "second"):
        run_inline(spec, run.period, store=folder / store)
    witness = Witness(open_objects(str(folder / "first")), redis_server.client, None)
    witness.look_behind_the_scheduler(run)
    table = f"{run.published}/1/price.parquet"
    (folder / "second" / table).replace(folder / "first" / table)
    witness.look_behind_the_scheduler(run)
    assert witness.changes == [f"{run}/1/price in store differs from what was first seen in store"]
