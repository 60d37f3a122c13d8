"""Reading a group of files, once, into the view `placed`: the rows that count, with their unit and region."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from veilmark_store.inputs.listing import InputFile
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.tally import ROW_FATES
from veilmark_worker.prepare.grains import Grain, passes
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import Connection
from veilmark_worker.reading.values import Kind

_FATE = {fate: number for number, fate in enumerate(ROW_FATES)}


def scan_rows(
    connection: Connection, folder: Path, plan: Plan, grains: list[Grain], files: Sequence[InputFile]
) -> dict[str, int]:
    """Returns the tally."""
    source = Source(connection, folder, files, plan.release.dataset)
    columns = ", ".join(f"{sql} AS {name}" for name, sql in scanned_columns(source, plan, grains).items())
    with source.explaining_errors():
        connection.execute(f"CREATE TEMP TABLE scanned AS SELECT {columns} FROM ({source.sql()})")
    if plan.release.regions and plan.release.regions.column:
        connection.register("codes", _regions_of_codes(connection, plan))
        located = "SELECT * FROM scanned LEFT JOIN codes USING (code)"
    else:
        located = "SELECT *, 0 AS region FROM scanned"
    connection.execute(f"CREATE TEMP VIEW located AS {located}")
    connection.execute("CREATE TEMP VIEW placed AS FROM located WHERE fate IS NULL AND region IS NOT NULL")
    return _tally(connection, grains)


def scanned_columns(source: Source, plan: Plan, grains: list[Grain]) -> dict[str, str]:
    dataset, regions = plan.release.dataset, plan.release.regions
    columns = {"unit": source.column(dataset.unit, Kind.KEY) if dataset.unit else "''"}
    columns["fate"] = _fate(source, plan, columns["unit"])
    if regions and regions.column:
        columns["code"] = source.column(regions.column, Kind.KEY)
    for grain in grains:
        has_entity = "true"
        if grain.entity:
            columns[f"entity_{grain.name}"] = source.column(grain.entity, Kind.KEY)
            has_entity = f"{source.column(grain.entity, Kind.KEY)} IS NOT NULL"
        for measure in grain.measures:
            wanted = columns[f"wanted_{measure.number}"] = passes(source, measure.statistic.where)
            for name, sql in zip(measure.columns, measure.expressions(source), strict=True):
                columns[name] = f"CASE WHEN {wanted} AND {has_entity} THEN {sql} END"
    return columns


def _fate(source: Source, plan: Plan, unit: str) -> str:
    """Why a row counts nowhere, or null. It depends on that row alone."""
    tests = {}
    if plan.months and plan.release.dataset.time:
        first, stop = plan.months
        month = source.column(plan.release.dataset.time, Kind.MONTH if first % 12 or stop % 12 else Kind.YEAR_OR_MONTH)
        tests = {"no_time": f"{month} IS NULL", "outside_window": f"{month} < {first} OR {month} >= {stop}"}
    tests |= {"filtered": f"NOT {passes(source, plan.release.where)}", "no_unit": f"{unit} IS NULL"}
    return f"(CASE {' '.join(f'WHEN {test} THEN {_FATE[fate]}' for fate, test in tests.items())} END)::TINYINT"


def _regions_of_codes(connection: Connection, plan: Plan) -> pa.Table:
    position = {region: number for number, region in enumerate(plan.region_map.regions)}
    codes = [
        code for (code,) in connection.execute("SELECT DISTINCT code FROM scanned WHERE code IS NOT NULL").fetchall()
    ]
    regions = [position.get(plan.region_map.region_of(code) or "") for code in codes]
    return pa.table({"code": pa.array(codes, pa.string()), "region": pa.array(regions, pa.int32())})


def _tally(connection: Connection, grains: list[Grain]) -> dict[str, int]:
    tests = {"read": "true"} | {fate: f"fate = {number}" for fate, number in _FATE.items()}
    tests["outside_regions"] = "fate IS NULL AND region IS NULL"
    for measure in (measure for grain in grains for measure in grain.measures):
        placed, wanted, name = "fate IS NULL AND region IS NOT NULL", f"wanted_{measure.number}", measure.statistic.name
        tests[f"{name}.filtered"] = f"{placed} AND NOT {wanted}"
        tests[f"{name}.no_value"] = f"{placed} AND {wanted} AND NOT ({measure.present})"
        tests[f"{name}.counted"] = f"{placed} AND {measure.present}"
    counts = ", ".join(f"coalesce(count_if({test}), 0)" for test in tests.values())
    return dict(zip(tests, connection.execute(f"SELECT {counts} FROM located").fetchall()[0], strict=True))
