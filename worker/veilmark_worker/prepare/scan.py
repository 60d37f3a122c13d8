"""Reading a scan task's files, once, into partial sums of the rows that count."""

from collections import Counter
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_store.runs.plan import Plan
from veilmark_store.runs.tally import ROW_FATES
from veilmark_worker.prepare.region_lookup import NOWHERE, RegionLookup
from veilmark_worker.prepare.sum_groups import Measure, SumGroup
from veilmark_worker.reading.conditions import passes
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import Connection, rows_at_once
from veilmark_worker.reading.values import CellType

CHUNK_BYTES = 100 * 2**20  # of rows that are summed together; more leaves fewer partial sums
_FATE = {fate: number for number, fate in enumerate(ROW_FATES)}
_PLACED = len(ROW_FATES)


def partial_sums(
    connection: Connection, source: Source, plan: Plan, sum_groups: list[SumGroup], tally: Counter[str]
) -> Iterator[tuple[str, pa.Table]]:
    """Yield pieces of partial sums, each with its sum group's name. `tally` is complete once all are read."""
    merging = [sum_group for sum_group in sum_groups if sum_group.merges]
    chunk: list[pa.RecordBatch] = []
    for rows in _rows_with_regions(source, plan, sum_groups, tally):
        for sum_group in sum_groups:
            present = [_present(rows, sum_group, measure) for measure in sum_group.measures]
            for measure, mask in zip(sum_group.measures, present, strict=True):
                tally.update(_tally(rows, measure, mask.true_count))
            if not sum_group.merges and (mask := reduce(pc.or_, present)).true_count:
                values = pa.table(rows.select(["unit", "region", *sum_group.columns]))
                if sum_group.by:
                    groups = pc.add(
                        pc.multiply(rows["region"], sum_group.breakdowns), rows[f"breakdown_{sum_group.name}"]
                    )
                    values = values.set_column(1, "region", groups)
                yield sum_group.name, values.filter(mask) if mask.false_count else values
        if merging:
            chunk.append(rows)
        if sum(batch.get_total_buffer_size() for batch in chunk) >= CHUNK_BYTES:
            yield from _summed(connection, chunk, merging)
            chunk.clear()
    if chunk:
        yield from _summed(connection, chunk, merging)


def scanned_columns(source: Source, plan: Plan, sum_groups: list[SumGroup]) -> dict[str, str]:
    """The SQL for each column that the scan needs, by the name that it has in the scanned rows."""
    dataset, regions = plan.release.dataset, plan.release.regions
    columns = {"unit": source.column(dataset.unit, CellType.ID) if dataset.unit else "0::BIGINT"}
    columns["fate"] = _fate_sql(source, plan, columns["unit"])
    if regions and regions.column:
        columns["code"] = source.column(regions.column, CellType.CODE)
    for sum_group in sum_groups:
        if sum_group.entity:
            columns[f"entity_{sum_group.name}"] = source.column(sum_group.entity, CellType.ID)
        if sum_group.by:
            columns[f"breakdown_{sum_group.name}"] = sum_group.breakdown(source)
        for measure in sum_group.measures:
            wanted = passes(source, measure.statistic.where)
            if measure.statistic.where:
                columns[f"wanted_{measure.number}"] = wanted
            if impossible := measure.kind.impossible(source):
                columns[f"impossible_{measure.number}"] = f"{wanted} AND {impossible}"
                wanted = f"{wanted} AND NOT {impossible}"
            for name, sql in zip(measure.columns, measure.kind.row_values(source), strict=True):
                columns[name] = f"CASE WHEN {wanted} THEN {sql} END" if measure.statistic.where or impossible else sql
    return columns


def _fate_sql(source: Source, plan: Plan, unit: str) -> str:
    """SQL for the reason that a row is left out, as an index of `ROW_FATES`, or `_PLACED`. No other row affects it."""
    tests = {}
    if plan.months and plan.release.dataset.time:
        first, stop = plan.months
        month = source.column(
            plan.release.dataset.time, CellType.MONTH if first % 12 or stop % 12 else CellType.YEAR_OR_MONTH
        )
        tests = {"no_time": f"{month} IS NULL", "outside_window": f"{month} < {first} OR {month} >= {stop}"}
    tests |= {"filtered": f"NOT {passes(source, plan.release.where)}", "no_unit": f"{unit} IS NULL"}
    cases = " ".join(f"WHEN {test} THEN {_FATE[fate]}" for fate, test in tests.items())
    return f"(CASE {cases} ELSE {_PLACED} END)::TINYINT"


def _rows_with_regions(
    source: Source, plan: Plan, sum_groups: list[SumGroup], tally: Counter[str]
) -> Iterator[pa.RecordBatch]:
    """Yield the rows that count, each with its region, and tally the others by their reason."""
    columns, dataset = scanned_columns(source, plan, sum_groups), plan.release.dataset
    region_column = plan.release.regions and plan.release.regions.column
    lookup = RegionLookup(plan.region_map, dataset.missing_for(region_column or ""), dataset.decimal)
    # Statistics often take the same values; those are read and held once.
    names = {sql: name for name, sql in reversed(columns.items())}
    shared = {name: names[sql] for name, sql in columns.items() if name not in ("fate", "code")}
    for rows in source.batches({name: sql for sql, name in names.items()}):
        regions = lookup.regions(rows["code"]) if "code" in columns else pa.array(np.zeros(len(rows), np.int32))
        fates = rows["fate"].to_numpy().copy()
        fates[(fates == _PLACED) & (regions.to_numpy() == NOWHERE)] = _FATE["outside_regions"]
        lost = np.bincount(fates[fates != _PLACED], minlength=_PLACED).tolist()
        tally.update(dict(zip(ROW_FATES, lost, strict=True)), read=len(rows))
        if sum(lost) < len(rows):
            kept = rows.select(list(set(shared.values()))).append_column("region", regions)
            kept = kept.filter(fates == _PLACED) if any(lost) else kept
            yield pa.record_batch({name: kept[held] for name, held in shared.items()} | {"region": kept["region"]})


def _present(rows: pa.RecordBatch, sum_group: SumGroup, measure: Measure) -> pa.Array:
    return reduce(pc.and_, (rows[column].is_valid() for column in (*measure.columns, *sum_group.keys)))


def _tally(rows: pa.RecordBatch, measure: Measure, counted: int) -> dict[str, int]:
    name = measure.statistic.name
    wanted = rows[f"wanted_{measure.number}"].true_count if measure.statistic.where else len(rows)
    impossible = rows[flag].true_count if (flag := f"impossible_{measure.number}") in rows.column_names else 0
    fates = {"filtered": len(rows) - wanted, "impossible": impossible, "no_value": wanted - impossible - counted}
    return {f"{name}.{fate}": count for fate, count in (fates | {"counted": counted}).items()}


def _summed(
    connection: Connection, chunk: list[pa.RecordBatch], sum_groups: list[SumGroup]
) -> Iterator[tuple[str, pa.Table]]:
    # On a cursor of its own, since the connection is still reading.
    with connection.cursor() as cursor:
        cursor.register("placed", pa.Table.from_batches(chunk))
        for sum_group in sum_groups:
            sums = cursor.sql(sum_group.partial_sums())
            for piece in sums.to_arrow_reader(rows_at_once(len(sums.columns))):
                yield sum_group.name, pa.table(piece)
