"""Drawing one tier's results for one batch of regions."""

import pyarrow as pa
import pyarrow.compute as pc

from veilmark_store.runs.plan import ALL_REGIONS, Plan
from veilmark_store.runs.workspace import Output, Workspace
from veilmark_worker.kinds import kind_of
from veilmark_worker.prepare.histograms import read_histograms
from veilmark_worker.tables import to_bytes


def privatize_task(plan: Plan, tier: int, batch: str, workspace: Workspace, output: Output) -> None:
    notes = workspace.done(plan.histogram_tasks)
    for statistic in plan.release.statistics:
        if batch == ALL_REGIONS and not statistic.overall_fraction:
            continue
        histograms = read_histograms(workspace, notes, plan, statistic, batch)
        for suffix, drawn in kind_of(statistic).draw(histograms, plan.budget(tier, statistic, batch)).items():
            positions = pc.add(drawn["region"].cast(pa.int64()), plan.batches[batch].start)
            name = f"{statistic.name}.{suffix}" if suffix else statistic.name
            output.add(name, to_bytes(drawn.set_column(0, "region", positions)))
