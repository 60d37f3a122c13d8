"""Finishing the sums of whole units, and weighing their rows."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Ints, row_ticks
from veilmark_store.errors import BadData
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.workspace import Output
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_worker.prepare.grains import SIZES, Grain, Measure
from veilmark_worker.prepare.histograms import write_histograms
from veilmark_worker.prepare.shuffle import BARE_UNIT, Bucket
from veilmark_worker.reading.sql import Connection, rows_at_once
from veilmark_worker.statistics import quantile

_Rows = Callable[[], str]  # makes SQL for one pass over the rows


def weigh(connection: Connection, plan: Plan, grains: list[Grain], bucket: Bucket, output: Output) -> None:
    if SIZES in bucket:
        _find_size_bands(connection, plan, bucket.stream(SIZES))
    for grain in grains:
        if grain.measures and grain.name in bucket:
            if bucket.has_text_units(grain.name):
                _refuse_respelled_numbers(connection, plan, bucket.stream(grain.name))
            weighed = connection.sql(_with_rows_of_unit(connection, plan, grain, _finished(connection, grain, bucket)))
            for chunk in weighed.to_arrow_reader(rows_at_once(len(weighed.columns))):
                for measure in grain.measures:
                    _weigh_measure(plan, measure, chunk, output)


def _refuse_respelled_numbers(connection: Connection, plan: Plan, rows: str) -> None:
    """007 and 7 may be two units, or one that a file spells otherwise. Either guess, if wrong, doubles its loss."""
    numbers = f"SELECT unit FROM (SELECT DISTINCT unit FROM {rows} WHERE unit < ':') WHERE unit SIMILAR TO '[0-9.,]+'"
    number = f"CASE WHEN contains(unit, '.') THEN rtrim({BARE_UNIT}, '0') ELSE {BARE_UNIT} END"
    query = f"SELECT min(unit), max(unit) FROM ({numbers}) GROUP BY {number} HAVING count(*) > 1"
    if pair := connection.execute(f"{query} LIMIT 1").fetchone():
        raise BadData(
            f"column {plan.release.dataset.unit!r} holds both {pair[0]!r} and {pair[1]!r}; if they are one unit, "
            "spell it one way in every file, and if they are two, give them ids that are not the same number"
        )


def _find_size_bands(connection: Connection, plan: Plan, sizes: str) -> None:
    """A unit's band depends on its own rows alone, so no other unit can move it."""
    regions = plan.release.regions
    assert regions is not None
    size = "count(DISTINCT entity)" if regions.size_per else "sum(rows)"
    band = " + ".join(f"({size} >= {edge})::INTEGER" for edge in regions.unit_size or ())
    connection.execute(f"CREATE TEMP TABLE bands AS SELECT unit, {band} AS region FROM {sizes} GROUP BY unit")


def _finished(connection: Connection, grain: Grain, bucket: Bucket) -> _Rows:
    def rows() -> str:
        stream = bucket.stream(grain.name)
        if SIZES not in bucket:
            return stream
        # As text, since one grain may have had rows from a task with text ids and the other none.
        return f"""(SELECT part.* REPLACE (bands.region AS region)
            FROM {stream} AS part JOIN bands ON part.unit::VARCHAR = bands.unit::VARCHAR)"""

    if not grain.entity:
        return rows
    totals = ", ".join(f"{each.finished(f'sum({each.columns[0]})')} AS {each.columns[0]}" for each in grain.measures)
    sums = f"SELECT unit, region, {totals} FROM {rows()} GROUP BY unit, region, entity"
    connection.execute(f"CREATE OR REPLACE TEMP TABLE sums AS {sums}")
    return lambda: "sums"


def _with_rows_of_unit(connection: Connection, plan: Plan, grain: Grain, rows: _Rows) -> str:
    """SQL for the rows, with what each measure's weight is divided by, or 0 where the row does not count."""
    columns = ", ".join(grain.columns)
    if plan.release.dataset.one_row_per_unit:
        ones = ", ".join(f"({each.counted})::BIGINT AS {each.divisor}" for each in grain.measures)
        return f"SELECT region, {columns}, {ones} FROM {rows()}"
    # Counted over all regions together: that is what lets the regions share one ε. Light units need no dividing.
    counts = ", ".join(f"count(CASE WHEN {each.counted} THEN 1 END) AS {each.divisor}" for each in grain.measures)
    heavy = " OR ".join(f"{each.divisor} > {each.statistic.max_weight}" for each in grain.measures)
    connection.execute(
        f"CREATE OR REPLACE TEMP TABLE heavy AS SELECT unit, {counts} FROM {rows()} GROUP BY unit HAVING {heavy}"
    )
    divisors = ", ".join(
        f"CASE WHEN {each.counted} THEN coalesce({each.divisor}, 1) ELSE 0 END AS {each.divisor}"
        for each in grain.measures
    )
    return f"SELECT region, {columns}, {divisors} FROM {rows()} LEFT JOIN heavy USING (unit)"


def _weigh_measure(plan: Plan, measure: Measure, chunk: pa.RecordBatch, output: Output) -> None:
    statistic, rows = measure.statistic, chunk.select(["region", measure.divisor, *measure.columns])
    counted = rows[measure.divisor].to_numpy() > 0
    if measure.drops_zeros:
        present = len(rows) - rows[measure.columns[0]].null_count
        output.tally[f"{statistic.name}.zeros"] += present - int(np.count_nonzero(counted))
    if counted.any():
        kept = rows if counted.all() else rows.filter(counted)
        regions, divisors, *values = (column.to_numpy() for column in kept.columns)
        ticks = row_ticks(divisors, statistic.max_weight)
        write_histograms(
            output, plan, statistic, regions.astype(np.int64, copy=False), _words(measure, values, output), ticks
        )


def _words(measure: Measure, columns: list[np.ndarray], output: Output) -> Ints:
    statistic = measure.statistic
    if not isinstance(statistic, QuantileStatistic):
        return np.column_stack(columns)
    clamped = np.clip(columns[0], *statistic.bounds)
    output.tally[f"{statistic.name}.outside_bounds"] += int(np.count_nonzero(clamped != columns[0]))
    return quantile.cells(statistic, clamped)[:, None]
