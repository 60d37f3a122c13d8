"""python -m benchmarks.report [REGIONS]: what report.html costs to make, and to use in Chromium."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from playwright.sync_api import sync_playwright

from veilmark_scheduler.planner import draft_plan
from veilmark_store.region_map import RegionMap
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import parse_spec
from veilmark_worker.report import Report, Tier

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
BOX_PLOTS = ("agent_volume", "office_volume", "agent_commission", "office_commission")
MIX = {"name": "mix", "kind": "mwem", "columns": {"type": ["house", "condo", "land"], "rooms": {"edges": [2, 3, 4]}}}


def nationwide(regions: int):
    """A plan over every US zip, and made-up results for it."""
    import zipcodes

    plots = [{"name": name, "kind": "quantiles", "value": "volume", "bounds": [0, 1e9]} for name in BOX_PLOTS]
    dataset = {"name": "sales", "path": "sales", "unit": "brokerage", "budget": 1}
    spec = {"name": "nationwide", "epsilon": 1, "dataset": dataset, "statistic": [*plots, MIX]}
    release = parse_spec(spec | {"regions": {"column": "zip", "values": ["-"]}}, Path.cwd())
    zips = sorted(record["zip_code"] for record in zipcodes.list_all())
    regions = min(regions, len(zips))
    region_map = RegionMap({code: f"Region {index * regions // len(zips)}" for index, code in enumerate(zips)})
    plan = draft_plan(release, RunId(release.name, "all"), [])[0].model_copy(update={"region_map": region_map})
    rng = np.random.default_rng(0)  # simulation only

    def table(column, values):
        return pa.table(
            {column: values, "margin": rng.uniform(1, 5, len(values)).round(2), "status": ["ok"] * len(values)}
        )

    tables = {name: table("value", np.sort(rng.lognormal(14, 1, (regions, 5))).round().ravel()) for name in BOX_PLOTS}
    return plan, tables | {"mix": table("count", rng.gamma(1, 50, 12 * regions))}


def in_browser(path: Path) -> dict[str, float]:
    """The page's own processor time for each step."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS).new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        steps = {
            "open": lambda: page.goto(path.as_uri()),
            "search for a zip": lambda: page.fill("#search", "94110"),
            "clear the search": lambda: page.fill("#search", ""),
        }
        seconds, before = {}, 0.0
        for name, step in steps.items():
            step()
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            metrics = {each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]}
            seconds[name], before = metrics["TaskDuration"] - before, metrics["TaskDuration"]
        return seconds


def main() -> None:
    plan, tables = nationwide(int(sys.argv[1]) if sys.argv[1:] else 3000)
    began = time.process_time()
    report = Report(plan)
    located = time.process_time()
    page = report.page(Tier(0, tables))
    seconds = {"locate the zips, once a run": located - began, "write one tier": time.process_time() - located}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "report.html").write_bytes(page)
        seconds |= in_browser(path)
    print(f"{len(plan.region_map.regions):,} regions, {len(page) / 1e6:.1f} MB")
    for name, spent in seconds.items():
        print(f"{name:<30}{spent:.2f} s of CPU")


if __name__ == "__main__":
    main()
