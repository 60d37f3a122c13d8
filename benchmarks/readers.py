"""A scheduler's CPU time and memory while readers fetch one region, or all, of a table of 3,000 regions. Linux only."""

import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.support.releases import MIX, run_inline, sales, write_months, write_spec
from tests.support.servers import Redis
from tests.support.service import Scheduler
from veilmark_store.published import Manifest
from veilmark_store.records import digest
from veilmark_store.region_map import RegionMap
from veilmark_worker.publish import ROW_GROUP_ROWS

REGIONS, CELLS, CODES, READERS, REQUESTS = 3_000, 200, 40_000, 16, 200
RESULTS = "/v1/releases/prices/runs/2025-01/results/mix"


def fill(folder: Path) -> None:
    """One real run, whose table and map are replaced by large generated ones."""
    write_months(folder / "sales", sales())
    run_inline(write_spec(folder, statistic=[MIX]), "2025-01")
    run = folder / "veilmark-store/releases/prices/2025-01/1"
    rng, names = np.random.default_rng(0), [f"Region {number}" for number in range(REGIONS)]
    table = pq.read_table(run / "1/mix.parquet")
    table = table.take(np.arange(REGIONS * CELLS) % len(table))
    for name, values in {"region": np.repeat(names, CELLS), "count": rng.lognormal(3, 1, len(table))}.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values))
    pq.write_table(table, run / "1/mix.parquet", row_group_size=ROW_GROUP_ROWS)
    (run / "1/regions.csv").write_bytes(RegionMap({str(10_000 + n): names[n % REGIONS] for n in range(CODES)}).to_csv())
    manifest = Manifest.decode((run / "manifest.json").read_bytes(), "manifest")
    files = {path: digest((run / path).read_bytes()) for path in manifest.files}
    (run / "manifest.json").write_bytes(manifest.model_copy(update={"files": files}).encode())


def measure(scheduler: Scheduler, what: str, queries: list[dict[str, str]], rows: int) -> None:
    process = Path(f"/proc/{scheduler.process.pid}")

    def cpu_seconds() -> float:
        user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def fetch(query: dict[str, str]) -> None:
        assert scheduler.http.get(RESULTS, params=query, timeout=600).content.count(b"Region ") == rows

    before = cpu_seconds()
    with ThreadPoolExecutor(READERS) as readers:
        list(readers.map(fetch, queries))
    peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 1000
    print(
        f"{what}: {1000 * (cpu_seconds() - before) / len(queries):,.0f} ms of CPU a request; peak so far {peak:.0f} MB"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Redis(folder := Path(name)) as redis:
        fill(folder)
        with Scheduler(redis.url, folder, folder / "scheduler.log") as scheduler:
            measure(scheduler, "the first request", [{"region": "10000"}], CELLS)
            measure(scheduler, "one region by zip", [{"region": str(10_000 + 15 * n)} for n in range(REQUESTS)], CELLS)
            measure(scheduler, "the whole table", [{}] * READERS, REGIONS * CELLS)


if __name__ == "__main__":
    main()
