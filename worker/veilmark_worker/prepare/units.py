"""How large each row's unit is, in rows and in amounts. Both are taken over all regions, which then share one ε."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmark_engine.totals.amounts import LIMBS, limbs, size_codes
from veilmark_engine.weights import Ints
from veilmark_worker.cells import narrow
from veilmark_worker.prepare.numbering import Numbering
from veilmark_worker.prepare.sum_groups import Measure
from veilmark_worker.reading.sql import rows_at_once

Rows = Callable[[], Iterator[pa.Table]]  # makes one pass over all the rows of some units
RowsWithUnitSizes = Iterator[
    tuple[Measure, pa.Table, Ints]
]  # rows, and their units' rows that count; 0 where a row does not
_Numbered = Iterable[tuple[pa.Table, Ints]]  # rows, and a small number for each one's unit

SIZE_CODE = "size_code"  # a column that is added for a statistic that `caps_amounts`, where the unit's size counts

_CHUNKS_HELD = 8  # which is all of most buckets
_IDS_PER_ROW = 4  # whole numbers that lie closer together than this serve as their own numbers


def with_rows_of_unit(rows: Rows, measures: Sequence[Measure]) -> RowsWithUnitSizes:
    """Yield each chunk of rows for each measure, with the number of counted rows that each row's unit has.

    The first pass counts over all regions, and the second hands the counts out.
    """
    first_pass, second_pass = _two_passes(rows)
    counts = [np.zeros(0, np.int64) for _ in measures]
    sizes = {
        measure.number: np.zeros((measure.kind.width, LIMBS, 0), np.int64)
        for measure in measures
        if measure.statistic.caps_amounts and not measure.statistic.scales_noise
    }
    for batch, numbers in first_pass:
        for position, measure in enumerate(measures):
            counts[position] = _with_counts(counts[position], numbers, measure.counted(batch))
            if measure.number in sizes:
                sizes[measure.number] = _with_amounts(
                    sizes[measure.number], len(counts[position]), numbers, measure, batch
                )
    codes = {number: size_codes(summed) for number, summed in sizes.items()}
    counts = list(map(narrow, counts))  # so that look-ups stay in the processor's cache
    for batch, numbers in second_pass:
        for start, chunk in _chunks(batch):
            units = numbers[start : start + len(chunk)]
            for count, measure in zip(counts, measures, strict=True):
                own = codes.get(measure.number)
                sized = chunk if own is None else chunk.append_column(SIZE_CODE, pa.array(own.take(units)))
                yield measure, sized, np.multiply(count.take(units), measure.counted(chunk), dtype=np.int64)


def each_row_a_unit(rows: Rows, measures: Sequence[Measure]) -> RowsWithUnitSizes:
    """As `with_rows_of_unit`, for a dataset in which every unit has one row."""
    for batch in _batches(rows):
        for _, chunk in _chunks(batch):
            for measure in measures:
                yield measure, chunk, measure.counted(chunk).astype(np.int64)


def _with_counts(counts: Ints, numbers: Ints, counted: NDArray[np.bool_]) -> Ints:
    more = np.bincount(numbers if counted.all() else numbers[counted], minlength=max(len(counts), numbers.max() + 1))
    more[: len(counts)] += counts
    return more


def _with_amounts(sizes: Ints, units: int, numbers: Ints, measure: Measure, batch: pa.Table) -> Ints:
    """`sizes`, grown to so many units, with the amounts of these rows added."""
    sizes = np.pad(sizes, [(0, 0), (0, 0), (0, units - sizes.shape[2])])
    for start, chunk in _chunks(batch):
        counted = measure.counted(chunk)
        values = [column.to_numpy() for column in chunk.select(measure.columns).filter(counted).columns]
        added, owners = limbs(measure.kind.amounts(values, Counter())), numbers[start : start + len(chunk)][counted]
        for place in np.ndindex(sizes.shape[:2]):
            np.add.at(sizes[place], owners, added[place])
    return sizes


def _two_passes(rows: Rows) -> tuple[_Numbered, _Numbered]:
    """Two passes over the rows, which number the units alike. Rows that fit in one batch are read only once."""
    first = next(_batches(rows), None)
    if first is None or not _is_full(len(first), first.num_columns):
        held = [] if first is None else [(first, _unit_numbers(first["unit"]))]
        return held, held
    units = Numbering()

    def numbered() -> _Numbered:
        for batch in _batches(rows):
            yield batch, units.numbers(batch["unit"]).to_numpy()

    return numbered(), numbered()


def _unit_numbers(units: pa.ChunkedArray) -> Ints:
    """A small whole number for each row's unit, to index arrays with."""
    if pa.types.is_integer(units.type):
        low, high = pc.min_max(units).as_py().values()
        if high - low < _IDS_PER_ROW * len(units):
            return np.asarray(units.to_numpy() - low)
    return np.asarray(Numbering().numbers(units))


def _batches(rows: Rows) -> Iterator[pa.Table]:
    """Join pieces into batches that fit in memory."""
    held: list[pa.Table] = []
    count = 0
    for piece in rows():
        held.append(piece)
        count += len(piece)
        if _is_full(count, piece.num_columns):
            yield pa.concat_tables(held)
            held, count = [], 0
    if count:
        yield pa.concat_tables(held)


def _is_full(rows: int, columns: int) -> bool:
    return rows >= _CHUNKS_HELD * rows_at_once(columns)


def _chunks(batch: pa.Table) -> Iterator[tuple[int, pa.Table]]:
    size = rows_at_once(batch.num_columns)
    return ((start, batch.slice(start, size)) for start in range(0, len(batch), size))
