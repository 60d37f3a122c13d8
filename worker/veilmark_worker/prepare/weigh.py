"""Finishing the sums of whole units, and weighing their rows."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from veilmark_engine.totals.amounts import limbs, size_codes
from veilmark_engine.weights import Ints
from veilmark_store.errors import BadData
from veilmark_store.runs.levels import Level
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.tally import ROWS_OF_UNIT
from veilmark_store.runs.workspace import Output
from veilmark_store.spec.regions import FINEST
from veilmark_worker.prepare.histograms import write_amounts, write_histograms, write_rows
from veilmark_worker.prepare.shuffle import BARE_UNIT, Bucket
from veilmark_worker.prepare.sum_groups import SIZES, Measure, SumGroup
from veilmark_worker.prepare.units import SIZE_CODE, Rows, each_row_a_unit, with_rows_of_unit
from veilmark_worker.reading.sql import Connection, rows_at_once


def weigh(connection: Connection, plan: Plan, sum_groups: list[SumGroup], bucket: Bucket, output: Output) -> None:
    """Write the weighted histograms of the units in `bucket`, for every statistic and level."""
    if SIZES in bucket:
        _find_size_bands(connection, plan, bucket.stream(SIZES))
    with_unit_sizes = each_row_a_unit if plan.release.dataset.one_row_per_unit else with_rows_of_unit
    for sum_group in sum_groups:
        if sum_group.measures and sum_group.name in bucket:
            if bucket.has_text_units(sum_group.name) and plan.release.dataset.unit_ids is None:
                _refuse_respelled_numbers(connection, plan, bucket.stream(sum_group.name))
            for levels in _levels_weighed_together(plan, sum_group):
                rows = _rows_to_weigh(connection, sum_group, bucket, levels[-1])
                # The steward's tally is of the finest regions, so that no row is in it twice.
                tally = output.tally if levels[-1].name == FINEST else Counter()
                for measure, chunk, sizes in with_unit_sizes(rows, sum_group.measures):
                    _write(output, plan, levels, measure, chunk, sizes, tally)


def _levels_weighed_together(plan: Plan, sum_group: SumGroup) -> list[list[Level]]:
    """Split the levels into sets that can share one pass over the rows.

    With `sum_per`, each published level merges its own rows: an agent who sells in two regions of a state is one agent
    in that state. A level that is not published stands in for the finest regions, and so keeps their rows.
    """
    apart = plan.release.levels if sum_group.entity else ()
    return [
        [level for name, level in plan.levels.items() if name not in apart],
        *([plan.levels[name]] for name in apart),
    ]


def _refuse_respelled_numbers(connection: Connection, plan: Plan, rows: str) -> None:
    """Refuse unit ids that spell one number in two ways, such as 007 and 7.

    They may be two units or one, and either guess, if wrong, doubles a unit's loss.
    """
    candidates = f"SELECT DISTINCT unit FROM {rows} WHERE unit < ':'"
    numbers = f"SELECT unit FROM ({candidates}) WHERE unit SIMILAR TO '[+-]?[0-9.,]+'"
    digits = f"ltrim({BARE_UNIT}, '+-0')"
    number = rf"starts_with(unit, '-'), regexp_replace({digits}, '^([0-9]*)(?:\.0*|(\.[0-9]*[1-9])0+)$', '\1\2')"
    query = f"SELECT min(unit), max(unit) FROM ({numbers}) GROUP BY {number} HAVING count(*) > 1"
    if pair := connection.execute(f"{query} LIMIT 1").fetchone():
        raise BadData(
            f"column {plan.release.dataset.unit!r} holds both {pair[0]!r} and {pair[1]!r}; "
            'set unit_ids = "numbers" if they are one unit, or unit_ids = "text" if they are two'
        )


def _find_size_bands(connection: Connection, plan: Plan, sizes: str) -> None:
    """Make the table `bands`, of each unit's size band. It depends on the unit's own rows, so no other can move it."""
    regions = plan.release.regions
    assert regions is not None
    size = "count(DISTINCT entity)" if regions.size_per else "sum(rows)"
    band = " + ".join(f"({size} >= {edge})::INTEGER" for edge in regions.unit_size or ())
    connection.execute(f"CREATE TEMP TABLE bands AS SELECT unit, {band} AS region FROM {sizes} GROUP BY unit")


def _rows_to_weigh(connection: Connection, sum_group: SumGroup, bucket: Bucket, level: Level) -> Rows:
    """The sum group's rows, after any `sum_per`.

    An entity's rows are added up within each region of `level`, and the sum is filed under one of its finest groups.
    """

    def with_size_bands() -> str:
        stream = bucket.stream(sum_group.name)
        if SIZES not in bucket:
            return stream
        # As text, since one sum group may have had rows from a task with text ids and the other none.
        return f"""(SELECT part.* REPLACE (bands.region * {sum_group.breakdowns} + part.region AS region)
            FROM {stream} AS part JOIN bands ON part.unit::VARCHAR = bands.unit::VARCHAR)"""

    if not sum_group.entity:
        return (
            (lambda: _read(connection, with_size_bands()))
            if SIZES in bucket
            else (lambda: bucket.pieces(sum_group.name))
        )
    totals = ", ".join(
        f"{each.kind.merged_value(f'sum({column})')} AS {column}"
        for each in sum_group.measures
        for column in each.columns
    )
    if level.name == FINEST:
        sums = f"SELECT unit, region, {totals} FROM {with_size_bands()} GROUP BY unit, region, entity"
    else:
        holders = level.groups_holding(sum_group.breakdowns)
        connection.register("holders", pa.table({"region": np.arange(len(holders)), "holder": holders}))
        sums = f"""SELECT unit, min(region) AS region, {totals}
            FROM {with_size_bands()} JOIN holders USING (region) GROUP BY unit, holder, entity"""
    connection.execute(f"CREATE OR REPLACE TEMP TABLE sums AS {sums}")
    return lambda: _read(connection, "sums")


def _read(connection: Connection, table: str) -> Iterator[pa.Table]:
    rows = connection.sql(f"FROM {table}")
    return map(pa.table, rows.to_arrow_reader(rows_at_once(len(rows.columns))))


def _write(
    output: Output, plan: Plan, levels: list[Level], measure: Measure, chunk: pa.Table, sizes: Ints, tally: Counter[str]
) -> None:
    """Store the rows that count. `sizes` is how many rows each one's unit has, or 0 where a row does not count."""
    statistic, kind, counted = measure.statistic, measure.kind, sizes > 0
    if statistic.sees_whole_units:
        write_rows(output, statistic, chunk.select(["unit", *measure.columns]).filter(counted))
        return
    rows = chunk.select(["region", *measure.columns, *{SIZE_CODE}.intersection(chunk.column_names)])
    if kind.drops_zeros:
        present = len(rows) - rows[measure.columns[0]].null_count
        tally[f"{statistic.name}.zeros"] += present - int(np.count_nonzero(counted))
    if not counted.all():
        rows, sizes = rows.filter(counted), sizes[counted]
    if not len(rows):
        return
    if statistic.scales_noise:
        for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
            tally[f"{statistic.name}.{ROWS_OF_UNIT}.{size}"] += int(count)
        sizes = np.ones_like(sizes)
    groups, values = (
        rows["region"].to_numpy().astype(np.int64, copy=False),
        [rows[each].to_numpy() for each in measure.columns],
    )
    if statistic.caps_amounts:
        amounts = kind.amounts(values, tally)
        # Where rows are not weighed by their unit, each has its own size.
        codes = rows[SIZE_CODE].to_numpy() if SIZE_CODE in rows.column_names else size_codes(limbs(amounts))
        write_amounts(output, plan, statistic, levels, groups, amounts, codes, sizes)
    else:
        write_histograms(output, plan, statistic, levels, groups, kind.cell_words(values, tally), sizes)
