"""Publishing a run: every file is create-only, and the manifest comes last."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from veilmark_store.csv_text import write_csv
from veilmark_store.ledger import Ledger
from veilmark_store.published import Accuracy, Manifest
from veilmark_store.records import digest
from veilmark_store.runs.events import Outcome
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.records import RunRecords
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec.fields import decimal_text
from veilmark_worker.calibrate import drawn_calibrations
from veilmark_worker.page_data import FOR_REPORT
from veilmark_worker.publish.results import accuracy, tier_tables
from veilmark_worker.publish.statement import as_text, statement
from veilmark_worker.publish.weighting import dominance_warnings
from veilmark_worker.report import Report, Tier, statistic_heading

ROW_GROUP_ROWS = 20_000


def publish_task(plan: Plan, entry: int, workspace: Workspace) -> None:
    objects, run = workspace.objects, plan.run
    ledger = Ledger(objects, plan.release.dataset.name)
    account = ledger.account_after(entry)
    files: dict[str, bytes] = {}
    accuracies: list[Accuracy] = []
    report = Report(plan, objects)
    for tier, epsilon in enumerate(plan.release.epsilon):
        tables, found = tier_tables(plan, tier, workspace), drawn_calibrations(plan, tier, workspace)
        warnings = [
            warning
            for each in plan.release.statistics
            if each.name in found
            for warning in dominance_warnings({f"“{statistic_heading(each)}”": found[each.name]})
        ]
        drawn = Tier(tier, tables, statement(plan, tier, account, found), found, warnings)
        for name, data in _files(plan, drawn, report):
            files[f"{decimal_text(epsilon)}/{name}"] = data
        accuracies += [
            accuracy(plan, tier, each.name, tables[each.name], found.get(each.name)) for each in plan.release.statistics
        ]
    # Decided before any file is written, so that a cancelled run leaves nothing in releases/.
    if not RunRecords(objects, run).settle("outcome", Outcome(published=True)).published:
        return
    stored = objects.each(lambda path: objects.settle(f"{run.published}/{path}", files[path]), files)
    hashes = dict(zip(files, map(digest, stored), strict=True))
    _, charge = account.charges[str(run)]
    manifest = Manifest(
        release=run.release,
        period=run.period,
        revision=run.revision,
        reason=charge.reason,
        dataset=account.dataset,
        unit=plan.release.dataset.unit,
        guarantee=charge.guarantee,
        epsilon=charge.epsilon,
        rho=charge.rho,
        delta=plan.release.dataset.delta,
        tiers=plan.release.epsilon,
        statistics={statistic.name: statistic.kind for statistic in plan.release.statistics},
        levels=plan.release.levels,
        plan=plan.id,
        ledger_entry=entry,
        ledger_hash=ledger.chain.hash(entry),
        accuracy=accuracies,
        files=hashes,
    )
    objects.create(run.manifest, manifest.model_dump_json(indent=2).encode())


def _files(plan: Plan, tier: Tier, report: Report) -> Iterator[tuple[str, bytes]]:
    for name, table in tier.tables.items():
        if name.partition(".")[2] == FOR_REPORT:
            continue
        yield f"{name}.parquet", _parquet(table)
        yield f"{name}.csv", write_csv(table.column_names, _rows(table)).encode()
    if plan.release.regions:
        yield "regions.csv", plan.region_map.to_csv()
    yield "statement.txt", as_text(plan, tier.statement).encode()
    yield "report.html", report.page(tier)


def _parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    # The chunks follow the tasks, and so the input's size. Small row groups let a reader decode one region alone.
    pq.write_table(table.combine_chunks(), sink, row_group_size=ROW_GROUP_ROWS)
    return bytes(sink.getvalue())


def _rows(table: pa.Table) -> Iterator[tuple[object, ...]]:
    for batch in table.to_batches(max_chunksize=1 + 1_000_000 // table.num_columns):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
