"""One statistic, prepared once by the real code and then drawn many times, in all its rounds."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from veilmark_scheduler.input_files import find_input
from veilmark_scheduler.planner import draft_plan
from veilmark_steward.check.dry_run import prepare_here
from veilmark_store.objects import open_objects
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec import parse_spec
from veilmark_store.spec.regions import FINEST
from veilmark_worker.calibrate import calibrated_kind
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import DrawnLevel, LaterDraw
from veilmark_worker.prepare.histograms import read_histograms
from veilmark_worker.prepare.pooled import read_pooled


def draws(rows: pd.DataFrame, keys: dict, epsilon: float, runs: int, **terms) -> Iterator[pd.DataFrame]:
    """The table that each run would publish. `rows` has numbered regions, and may have a column `unit`."""
    regions = int(rows["region"].max()) + 1
    protected = {"unit": "unit"} if "unit" in rows else {"one_row_per_unit": True}
    spec = {
        "name": "bench",
        "epsilon": epsilon,
        "dataset": {"name": "rows", "path": "rows.parquet", "budget": epsilon, **protected, **terms},
        "regions": {"column": "region", "values": list(range(regions))},
        "statistic": [{"name": "figure", **keys}],
    }
    with tempfile.TemporaryDirectory() as folder:
        rows.to_parquet(Path(folder, "rows.parquet"))
        release = parse_spec(spec, Path(folder))
        plan, pins = draft_plan(release, RunId("bench", "all"), find_input(release, "all").files)
        workspace = Workspace(open_objects(str(Path(folder, "store"))), "scratch")
        prepare_here(plan, pins, workspace)
        (statistic,), notes = plan.release.statistics, workspace.done(plan.histogram_tasks)
        pooled, budget = read_pooled(workspace, notes, statistic), plan.finest_budget(0, statistic)
        later, positions = LaterDraw(budget, regions, release.weighs_rows), list(map(int, plan.region_map.regions))
        histograms = {}
        for _ in range(runs):
            found = None
            if plan.calibrated:
                found = kind_of(statistic).calibrate(pooled, plan.calibration_budget(0, statistic), later, None)
            kind = calibrated_kind(statistic, found)
            cap, batches = kind.statistic.max_weight, plan.levels[FINEST].batches
            if cap not in histograms:
                read = (read_histograms(workspace, notes, plan, kind.statistic, batch) for batch in batches)
                histograms[cap] = [histogram for batch in read for histogram in batch]
            drawn = kind.draw(histograms[cap], budget)
            table = kind.finish([DrawnLevel(FINEST, drawn, None)])[0][""].to_pandas()
            yield table.assign(region=[positions[each] for each in table["region"]], cap=found and found.cap)
