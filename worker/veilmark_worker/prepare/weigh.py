"""Finishing the sums of whole units, and weighing their rows."""

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Ints, row_ticks
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Output
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_store.spec.regions import Regions
from veilmark_worker.prepare.grains import SIZES, Grain, Measure
from veilmark_worker.prepare.histograms import write_histograms
from veilmark_worker.reading.sql import Connection
from veilmark_worker.statistics import quantile

_CHUNK_NUMBERS = 3_000_000  # held in memory at once


def weigh(connection: Connection, plan: Plan, grains: list[Grain], partials: dict[str, str], output: Output) -> None:
    for grain in grains:
        if grain.measures and grain.name in partials:
            rows = f"({partials[grain.name]})"
            if plan.release.regions and plan.release.regions.unit_size:
                rows = _in_size_bands(rows, partials[SIZES], plan.release.regions)
            if grain.entity:
                rows = _finish_sums(connection, grain, rows)
            for measure in grain.measures:
                _weigh_measure(connection, plan, measure, rows, output)


def _in_size_bands(rows: str, sizes: str, regions: Regions) -> str:
    """A unit's band depends on its own rows alone, so no other unit can move it."""
    size = "count(DISTINCT entity)" if regions.size_per else "sum(rows)"
    band = " + ".join(f"({size} >= {edge})::INTEGER" for edge in regions.unit_size or ())
    bands = f"SELECT unit, {band} AS region FROM ({sizes}) GROUP BY unit"
    return f"(SELECT * FROM (SELECT * EXCLUDE (region) FROM {rows}) JOIN ({bands}) USING (unit))"


def _finish_sums(connection: Connection, grain: Grain, rows: str) -> str:
    totals = ", ".join(f"{each.finished(f'sum({each.columns[0]})')} AS {each.columns[0]}" for each in grain.measures)
    connection.execute(
        f"CREATE OR REPLACE TEMP TABLE sums AS SELECT unit, region, {totals} FROM {rows} GROUP BY unit, region, entity"
    )
    return "sums"


def _weigh_measure(connection: Connection, plan: Plan, measure: Measure, rows: str, output: Output) -> None:
    statistic, columns = measure.statistic, ", ".join(measure.columns)
    counted = f"{rows} WHERE {measure.present}"
    if isinstance(statistic, QuantileStatistic) and statistic.zeros == "drop":
        (zeros,) = connection.execute(f"SELECT count(*) FROM {counted} AND {columns} = 0").fetchall()[0]
        output.tally[f"{statistic.name}.zeros"] += zeros
        counted += f" AND {columns} <> 0"
    if plan.release.dataset.one_row_per_unit:
        query = f"SELECT region::BIGINT, 1::BIGINT, {columns} FROM {counted}"
    else:
        # Counted over all regions together: that is what lets the regions share one ε.
        units = f"SELECT unit, count(*) AS rows_of_unit FROM {counted} GROUP BY unit"
        query = f"SELECT region::BIGINT, rows_of_unit, {columns} FROM (FROM {counted}) JOIN ({units}) USING (unit)"
    for chunk in connection.sql(query).to_arrow_reader(_CHUNK_NUMBERS // (2 + len(measure.columns))):
        ticks = row_ticks(chunk.column(1).to_numpy(), statistic.max_weight)
        write_histograms(output, plan, statistic, chunk.column(0).to_numpy(), _words(measure, chunk, output), ticks)


def _words(measure: Measure, chunk: pa.RecordBatch, output: Output) -> Ints:
    statistic = measure.statistic
    if not isinstance(statistic, QuantileStatistic):
        return np.column_stack([column.to_numpy() for column in chunk.columns[2:]])
    values = chunk.column(2).to_numpy()
    clamped = np.clip(values, *statistic.bounds)
    output.tally[f"{statistic.name}.outside_bounds"] += int(np.count_nonzero(clamped != values))
    return quantile.cells(statistic, clamped)[:, None]
