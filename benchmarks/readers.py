"""A scheduler's CPU time and memory under readers of 3,000 regions, and how much they delay a run. Linux only."""

import os
import re
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from tests.support.commands import Worker
from tests.support.large_tables import as_parquet, enlarged, region_names, replace_files
from tests.support.releases import HOMES, MIX, PRICE, run_inline, sales, write_months, write_spec
from tests.support.servers import Redis
from tests.support.service import Scheduler
from veilmark_store.csv_text import write_csv
from veilmark_store.region_map import RegionMap

REGIONS, CELLS, CODES, READERS, PERIODS, RUNS = 3_000, 200, 40_000, 16, 12, 7
RELEASE = "/v1/releases/prices"
RUN = f"{RELEASE}/runs/p0"
TABLE = f"{RUN}/results/mix"


def fill(folder: Path) -> None:
    """Real runs, whose tables and maps are replaced by large generated ones, each in one row group."""
    write_months(folder / "sales", sales())
    dataset, names, files = {"time": None, "budget": 100}, region_names(REGIONS), {}
    spec = write_spec(folder, dataset, statistic=[MIX, PRICE])
    for number in range(PERIODS):
        run_inline(spec, f"p{number}")
        run = folder / f"veilmark-store/releases/prices/p{number}/1"
        if not files:
            mix, price = (pq.read_table(run / f"1/{name}.parquet") for name in ("mix", "price"))
            mix, price = enlarged(mix.slice(0, 1), REGIONS, CELLS), enlarged(price, REGIONS)
            files = {
                "1/mix.parquet": as_parquet(mix, len(mix)),
                "1/mix.csv": write_csv(mix.column_names, zip(*mix.to_pydict().values(), strict=True)).encode(),
                "1/price.parquet": as_parquet(price, len(price)),
                "1/regions.csv": RegionMap({str(10_000 + n): names[n % REGIONS] for n in range(CODES)}).to_csv(),
            }
        replace_files(run, files)
    write_spec(folder, dataset, name="small", statistic=[HOMES])


def fetch(scheduler: Scheduler, path: str, body: object = None, stop: threading.Event | None = None) -> int:
    """The size of the reply, which is read and thrown away."""
    size = 0
    with scheduler.http.stream("POST" if body else "GET", path, json=body, timeout=600) as reply:
        for part in reply.raise_for_status().iter_raw():
            size += len(part)
            if stop and stop.is_set():
                break
    return size


def measure(scheduler: Scheduler, what: str, paths: list[str], body: object = None) -> None:
    process = Path(f"/proc/{scheduler.process.pid}")

    def cpu_seconds() -> float:
        user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    before = cpu_seconds()
    with ThreadPoolExecutor(READERS) as readers:
        sizes = list(readers.map(partial(fetch, scheduler, body=body), paths))
    each = 1000 * (cpu_seconds() - before) / len(paths)
    peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 1000
    print(f"{what}, {len(paths)} times: {max(sizes) / 1e6:.2f} MB, {each:,.0f} ms of CPU; peak so far {peak:.0f} MB")


def costs(scheduler: Scheduler) -> None:
    zips = [f"region={10_000 + 15 * n}" for n in range(200)]
    measure(scheduler, "the first request", [f"{TABLE}?{zips[0]}"])
    measure(scheduler, "one region by zip", [f"{TABLE}?{each}" for each in zips])
    measure(scheduler, "the whole table as JSON", [TABLE] * READERS)
    measure(scheduler, "the whole table as CSV", [f"{TABLE}?format=csv"] * READERS)
    measure(scheduler, "its CSV file", [f"{RUN}/files/1/mix.csv"] * READERS)
    figures = {"region": "10000", "values": list(range(100_000))}
    measure(scheduler, "100,000 figures to place", [f"{RUN}/place/price"] * READERS, figures)
    measure(
        scheduler, "one region's series of quantiles", [f"{RELEASE}/series/price?{each}" for each in zips[:READERS]]
    )
    measure(scheduler, "the whole series of quantiles", [f"{RELEASE}/series/price"] * READERS)
    measure(scheduler, "one region's series of the table", [f"{RELEASE}/series/mix?{each}" for each in zips[:4]])


def delays(scheduler: Scheduler) -> None:
    """Wall time, so it needs an idle machine."""

    def timed(call: Callable[[], object]) -> float:
        began = time.monotonic()
        call()
        return time.monotonic() - began

    def one_run(period: str) -> list[float]:
        put = timed(lambda: scheduler.trigger("small", period).raise_for_status())
        rest = timed(lambda: scheduler.wait_for("small", period, "published"))
        others = ("/readyz", "/metrics", f"{TABLE}?region=10000")
        return [put + rest, put, *(timed(partial(fetch, scheduler, path)) for path in others)]

    def read_until(stop: threading.Event) -> None:
        while not stop.is_set():
            fetch(scheduler, TABLE, stop=stop)

    one_run("first")
    for crowd in (0, READERS, 4 * READERS):
        with ThreadPoolExecutor(crowd + 1) as readers:
            stop = threading.Event()
            reading = [readers.submit(read_until, stop) for _ in range(crowd)]
            try:
                time.sleep(1)
                trials = [one_run(f"{crowd}-{number}") for number in range(RUNS)]
            finally:
                stop.set()
            for each in reading:
                each.result()
        medians = (1000 * statistics.median(each) for each in zip(*trials, strict=True))
        named = zip(("a run", "its PUT", "/readyz", "/metrics", "one region"), medians, strict=True)
        print(f"beside {crowd} readers: " + ", ".join(f"{name} {each:,.0f} ms" for name, each in named))


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name, Redis(folder := Path(name)) as redis:
        fill(folder)
        with Scheduler(redis.url, folder, folder / "scheduler.log") as scheduler:
            if "costs" in parts:
                costs(scheduler)
            if "delays" in parts:
                with Worker(redis.url, folder / "worker.log"):
                    delays(scheduler)


if __name__ == "__main__":
    main(sys.argv[1:] or ["costs", "delays"])
