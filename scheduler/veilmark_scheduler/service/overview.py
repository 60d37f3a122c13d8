"""The state of the whole service at one moment, for the metrics, the status page and the listings."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import redis
from fastapi import Request

from veilmark_scheduler.next_steps import with_server
from veilmark_scheduler.service.core import Scheduler
from veilmark_store.published import Manifest
from veilmark_store.runs.status import RunStatus
from veilmark_store.studies import Accuracy


@dataclass(frozen=True)
class Queue:
    depth: int
    age: float
    workers: int
    oldest_task: float


@dataclass
class Overview:
    """A store that is away is shown as it was last read."""

    runs: list[RunStatus] = field(default_factory=list)
    budgets: dict[str, dict[str, Any]] = field(default_factory=dict)
    latest: dict[str, Manifest] = field(default_factory=dict)
    studies: list[Accuracy] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    store_troubles: list[str] = field(default_factory=list)


def overview(scheduler: Scheduler, *, fresh: bool = True) -> Overview:
    """Gather the state of every store. Without `fresh`, a recent snapshot is reused."""
    whole, catalog = Overview(), scheduler.catalog
    for watch in scheduler.watches():
        snapshot, store = watch.fresh() if fresh else watch.recent(), watch.objects.url
        # A name means one thing here, though another store may use it too.
        own = {name for name in {each.run.release for each in snapshot.runs} if catalog.store_of_release(name) == store}
        whole.runs += [status for status in snapshot.runs if status.run.release in own]
        whole.latest |= {name: manifest for name, manifest in snapshot.latest.items() if name in own}
        whole.budgets |= {
            name: each for name, each in snapshot.budgets.items() if catalog.store_of_dataset(name) == store
        }
        whole.studies += [each for each in snapshot.studies if catalog.store_of_release(each.release) == store]
        whole.damaged += snapshot.problems
        whole.store_troubles += filter(None, [watch.trouble])
    return whole


def run_summary(scheduler: Scheduler, request: Request, status: RunStatus) -> dict[str, Any]:
    """A run's status, with what delays it here, and with this caller's address of the scheduler in its next step."""
    if status.state in ("queued", "running") and (delay := scheduler.delay_of(status.run)):
        return status.summary() | {"cause": delay, "next_step": "The scheduler keeps trying."}
    return status.summary() | {"next_step": status.next_step and with_server(status.next_step, own_url(request))}


def own_url(request: Request) -> str:
    return str(request.base_url).rstrip("/")


def queue_of(scheduler: Scheduler) -> Queue | None:
    """The state of the queue and the workers, or None if Redis cannot be reached."""
    with suppress(redis.RedisError):
        return Queue(
            *scheduler.leases.backlog(), scheduler.leases.live_workers(), scheduler.leases.oldest_task_seconds()
        )
    return None
