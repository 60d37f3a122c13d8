"""The CPU time of /metrics on a disk store of 1,000 runs and a ledger of 10,000 entries."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.releases import Inline, run_inline, sales, write_months, write_spec
from tests.support.servers import Redis
from veilmark_scheduler.service.catalog import Catalog
from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.metrics import Metrics
from veilmark_store.broker import connect
from veilmark_store.ledger import Ledger
from veilmark_store.ledger.entries import Entry
from veilmark_store.objects import open_objects
from veilmark_store.records import digest

RELEASES, PERIODS, ENTRIES, SCRAPES = 20, 50, 10_000, 10


def fill(folder: Path) -> None:
    """One real run, whose records are copied and whose charge is repeated."""
    write_months(folder / "sales", sales())
    run_inline(write_spec(folder, {"budget": 2 * ENTRIES}), "2025-01")
    store = folder / "veilmark-store"
    for release in (f"release-{number}" for number in range(RELEASES)):
        for period in range(PERIODS):
            shutil.copytree(store / "runs/prices/2025-01", store / f"runs/{release}/{1900 + period}")
        shutil.copytree(store / "releases/prices/2025-01", store / f"releases/{release}/{1900 + PERIODS - 1}")
    ledger = Ledger(open_objects(str(store)), "sales")
    ((first, charge),) = ledger.account().charges.values()
    previous = ledger.chain.hash(first)
    for number in range(first + 1, ENTRIES):
        event = charge.model_copy(update={"run": f"release-{number % RELEASES}/{number}/1"})
        data = Entry(number=number, previous=previous, event=event).encode()
        (store / ledger.chain.key(number)).write_bytes(data)
        previous = digest(data)
    ledger.charge(charge.model_copy(update={"run": "prices/2025-02/1"}))  # a real append, which packs the chain


def scrape(metrics: Metrics) -> float:
    began = time.process_time()
    while b"veilmark_store_up 1" not in (text := metrics.exposition()):
        pass
    assert f'veilmark_budget_spent_epsilon{{dataset="sales",scope="lifetime"}} {ENTRIES - 1}'.encode() in text
    return time.process_time() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Redis(folder := Path(name)) as redis:
        fill(folder)
        scheduler = Scheduler(Catalog(folder, None), Inline(), connect(redis.url))
        first, *later = (scrape(Metrics(scheduler)) for _ in range(1 + SCRAPES))
        scheduler.stop()
    print(f"first scrape {first:.2f} s; later ones: median {statistics.median(later):.2f} s, most {max(later):.2f} s")


if __name__ == "__main__":
    main()
