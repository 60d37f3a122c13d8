"""The published table of synthetic rows. It is post-processing, so numpy.random will do."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from veilmark_engine.mwem.rows import numbers_in_bands
from veilmark_engine.weights import Ints
from veilmark_store.spec.categories import Categories
from veilmark_store.spec.table import TableStatistic


def row_table(statistic: TableStatistic, regions: Sequence[Ints]) -> pa.Table:
    """`regions` holds each region's rows as category codes."""
    columns = {"region": np.repeat(np.arange(len(regions)), [len(rows) for rows in regions])}
    for axis, (name, categories) in enumerate(statistic.columns.items()):
        codes = np.concatenate([np.empty(0, np.int64), *(rows[:, axis] for rows in regions)])
        columns[name] = _numbers(categories, codes) if categories.bounds else label_array(categories.labels, codes)
    return pa.table(columns)


def label_array(labels: Sequence[str], codes: Ints) -> pa.Array:
    """The label of each code, and null for a negative one."""
    return pa.array(labels, pa.string()).take(pa.array(codes, mask=codes < 0))


def _numbers(categories: Categories, codes: Ints) -> pa.Array:
    """A number within each row's band, and null where the column does not apply."""
    ends, whole = np.array(categories.band_ends, dtype=float), categories.holds_whole_numbers
    numbers, applies = np.zeros(len(codes), dtype=np.int64 if whole else float), codes < len(ends) - 1
    numbers[applies] = numbers_in_bands(codes[applies], ends, whole=whole)
    return pa.array(numbers, mask=~applies)
