"""Runs under seeded faults. SURVIVAL_ROUNDS=200 asks for more rounds, and SURVIVAL_SEED for other ones.

The seed fixes each round's faults and the writes at which they strike. What other processes do then is chance.
"""

import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.cluster import Blow, Cluster
from tests.support.processes import needs_proc
from tests.support.releases import HOMES, PRICE, run_inline, sales, write_spec
from tests.support.servers import eventually
from tests.support.service import Webhook, events
from tests.support.witness import Witness
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.verify import verify

FEWEST_ROUNDS, ROUNDS_PER_CLUSTER = 5, 20
ROUNDS = int(os.environ.get("SURVIVAL_ROUNDS", FEWEST_ROUNDS))
SEED = int(os.environ.get("SURVIVAL_SEED", 0))

# Every write of a run, as a part of its key.
PLANNING = ["/request-", "/subscribed", "/salt", "/listings/", "/plan-", "/started-"]
SCHEDULER_STEPS = [*PLANNING, "/verdict-", "/dataset.json", "/ledger/", "/finished.json"]
TASK_STEPS = [f"/{write}{stage}" for stage in ("scan", "weigh", "privatize") for write in ("start.", "parts/", "done.")]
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
        if "/start.privatize" in key and str(run) not in Ledger(objects, "sales").account().charges:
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
        eventually(is_finished, seconds=240)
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
        write_spec(tmp_path, dataset, epsilon=[1, 2], regions=None, statistic=[PRICE, HOMES], webhook=hook.url)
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
