"""Tasks that crash, die or take long, on both executors."""

import time

import pytest

import veilmark as api
from tests.support import rigged
from tests.support.commands import Worker
from tests.support.releases import write_spec
from tests.support.servers import eventually
from tests.support.service import Scheduler, events
from veilmark_store import leases
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects
from veilmark_store.runs.tasks import MAX_ATTEMPTS
from veilmark_store.verify import verify
from veilmark_worker.executors import pool

TASK = "privatize-0-0"  # comes after the charge
CAUSES = {"raise": "ValueError in _raise", "panic": "PanicException in _panic", "die": "its process was killed"}


def charged(folder):
    ledger = Ledger(open_objects(str(folder / "veilmark-store")), "sales")
    ledger.account()
    return sorted(link.event.run.partition("/")[0] for link in ledger.chain.links if link.event.kind == "charge")


def attempts(workers, release, task=TASK):
    started = (events(worker, "task_started", run=f"{release}/2025-01/1", task=task) for worker in workers)
    return sorted(line["attempt"] for lines in started for line in lines)


@pytest.mark.parametrize("fault", ["raise", "die"])
def test_in_a_pool_a_task_that_always_crashes_fails_the_run_which_resumes_for_free(folder, monkeypatch, fault):
    rig, spec = rigged.Rig(folder / "rig"), write_spec(folder, regions=None)
    monkeypatch.setenv("RIG", str(rig.folder))
    monkeypatch.setattr(pool, "perform", rigged.perform)
    rig.set("prices", TASK, fault)
    with pytest.raises(api.VeilmarkError, match=f"task {TASK} failed {MAX_ATTEMPTS} times: {CAUSES[fault]}") as failure:
        api.run(spec, period="2025-01")
    assert (failure.value.exit_code, charged(folder)) == (1, ["prices"])
    assert not (folder / "veilmark-store/releases").exists()

    rig.clear("prices", TASK)
    rig.set("prices", "scan-0", "raise")  # what was done before the charge is not done again
    assert api.run(spec, period="2025-01").status == "published"
    assert charged(folder) == ["prices"]


def test_on_celery_crashes_fail_their_runs_a_dead_workers_task_runs_again_and_a_long_one_does_not(folder, redis_server):
    """All at once, so that they share their waits for leases."""
    rig, url, names = rigged.Rig(folder / "rig"), redis_server.url, sorted([*CAUSES, "long", "orphan"])
    for name in names:
        write_spec(folder, name=name, regions=None)
        rig.set(name, TASK, name if name in CAUSES else "hold")
    doomed = rig.fit(Worker(url, folder / "doomed.log"))
    sound = rig.fit(Worker(url, folder / "sound.log", "--concurrency", 3))
    with doomed, rig.fit(Scheduler(url, folder, folder / "scheduler.log")) as scheduler:
        scheduler.trigger("orphan", "2025-01")
        eventually(lambda: attempts([doomed], "orphan"))
        with sound:
            scheduler.trigger("long", "2025-01")
            eventually(lambda: attempts([sound], "long"))
            held = redis_server.client.keys(f"veilmark:lease:*.{TASK}")
            assert [0 < redis_server.client.ttl(key) <= rigged.LEASE_SECONDS for key in held] == [True, True]
            for name in CAUSES:
                scheduler.trigger(name, "2025-01")

            doomed.kill()
            assert eventually(lambda: attempts([sound], "orphan")) == [2]
            rig.clear("orphan", TASK)

            for name, cause in CAUSES.items():
                failed = scheduler.wait_for(name, "2025-01", "failed")
                assert failed["cause"].startswith(f"task {TASK} failed {MAX_ATTEMPTS} times: {cause}")
                assert (failed["exit_code"], "no second charge" in failed["next_step"]) == (1, True)
                assert attempts([sound], name) == list(range(1, MAX_ATTEMPTS + 1))
            assert charged(folder) == names
            assert events(sound, "task_lost", run="die/2025-01/1", task=TASK)

            # Each death of the other task let a lease lapse, and this one has run through them all.
            assert scheduler.run("long", "2025-01")["status"] == "running"
            for name in ("long", *CAUSES):
                rig.clear(name, TASK)
                assert scheduler.trigger(name, "2025-01").status_code == (202 if name in CAUSES else 200)
            for name in names:
                scheduler.wait_for(name, "2025-01", "published")
            eventually(lambda: not [path for path in (folder / "rig/tmp").rglob("*") if path.is_file()])
    assert attempts([doomed, sound], "long") == [1]
    assert [attempts([doomed, sound], name, "scan-0") for name in names] == [[1]] * len(names)
    assert charged(folder) == names
    assert verify(open_objects(str(folder / "veilmark-store"))).problems == []


def test_nothing_that_a_dead_worker_held_is_marked_for_more_than_half_a_minute(redis_server):
    """With the real lease, which the test above shortens. The rest of the minute is for sending the task again."""
    marks = leases.Leases(redis_server.client)
    marks.mark_sent("taken from the queue")
    with marks.holding("running"):
        lapses = [redis_server.client.ttl(key) for key in redis_server.client.scan_iter(_type="string")]
        assert marks.active(["taken from the queue", "running", "other"]) == {"taken from the queue", "running"}
    assert len(lapses) == 2
    assert all(0 < seconds <= 30 for seconds in lapses)


def test_a_lease_keeps_a_duplicate_out_past_its_own_length_and_ends_with_its_task(redis_server, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 2)
    first, second = leases.Leases(redis_server.client), leases.Leases(redis_server.client)
    with first.holding("task") as held:
        time.sleep(2.5)
        with second.holding("task") as duplicate:
            assert (held, duplicate) == (True, False)
        assert second.active(["task"]) == {"task"}
    assert second.active(["task"]) == set()


def test_a_task_that_ends_while_redis_is_away_frees_its_place(folder, redis_server):
    rig, url = rigged.Rig(folder / "rig"), redis_server.url
    write_spec(folder, regions=None)
    rig.set("prices", TASK, "hold")
    with rig.fit(Worker(url, folder / "w.log")) as worker, Scheduler(url, folder, folder / "s.log") as scheduler:
        scheduler.trigger("prices", "2025-01")
        eventually(lambda: attempts([worker], "prices"))
        redis_server.kill()
        rig.clear("prices", TASK)
        eventually(lambda: events(worker, level="critical") or events(worker, logger="celery.worker.consumer.consumer"))
        eventually(lambda: events(worker, "task_done", task=TASK))
        redis_server.start()
        scheduler.wait_for("prices", "2025-01", "published")
    assert events(worker, level="critical") + events(worker, "worker_deaf") == []
