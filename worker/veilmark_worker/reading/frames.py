"""Columns that are already in memory, read with the same SQL for keys as a run's files."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from veilmark_engine.weights import Ints
from veilmark_store.errors import BadInput
from veilmark_store.spec.dataset import CsvFormat
from veilmark_store.spec.labels import Labels
from veilmark_worker.reading.keys import key
from veilmark_worker.reading.sql import Connection, database
from veilmark_worker.reading.stored import REFUSAL, Stored

_SQL_TYPES = {pa.float32(): "FLOAT", pa.float64(): "DOUBLE", pa.large_string(): "VARCHAR"}
_LONGEST_DECIMAL = 100  # digits that are written out; 1E+999999 is a valid Decimal too


def as_column(given: Any, name: str) -> "pd.Series[Any]":
    """One column, with each value as it was given. NumPy would make floats of whole numbers beside a missing one."""
    if isinstance(given, pd.MultiIndex):
        raise BadInput(f"{name} must be one column and not a MultiIndex; take one level with get_level_values")
    if isinstance(given, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(given)
    if np.ma.isMaskedArray(given):
        given = given.tolist()
    elif hasattr(given, "to_pylist") or hasattr(given, "to_list"):  # Arrow and Polars
        given = given.to_pylist() if hasattr(given, "to_pylist") else given.to_list()
    array = np.asarray(given, dtype=None if isinstance(given, np.ndarray) else object)
    if array.ndim != 1:
        raise BadInput(f"{name} must be one column, with one entry for each value")
    return pd.Series(array, dtype=object if array.dtype.kind in "OSU" else None)


def rows_of_unit(units: "pd.Series[Any]", counted: NDArray[np.bool_]) -> Ints:
    """For each counted row, how many counted rows its unit has; 0 if it has no unit."""
    with database() as (connection, _):
        positions, keys = _keys(connection, units, are_units=True)
    numbers = (keys.dictionary_encode().indices.fill_null(-1).to_numpy() + 1)[positions[counted]]
    return np.where(numbers > 0, np.bincount(numbers)[numbers], 0)


def category_codes(columns: Iterable[tuple[Hashable, "pd.Series[Any]", Sequence[Any]]]) -> Iterator[Ints]:
    """For each name, column and list of values: each row's position in the list, or -1. None takes missing cells."""
    with database() as (connection, _):
        for name, column, values in columns:
            positions, keys = _keys(connection, pd.Series(values, dtype=object))
            listed = keys.take(positions).fill_null("").to_pylist()
            repeated, times = Counter(listed).most_common(1)[0]
            if times > 1:
                raise BadInput(f"the domain of {name!r} lists {repeated or None!r} twice")
            positions, keys = _keys(connection, column)
            codes = map(Labels(listed).position, keys.fill_null("").to_pylist())
            yield np.array([-1 if code is None else code for code in codes])[positions]


def _keys(connection: Connection, column: "pd.Series[Any]", *, are_units: bool = False) -> tuple[Ints, pa.Array]:
    """Each row's position in an array of keys, and that array. Its last entry is null, for the position -1."""
    positions, arrays = _cells(column)
    keys = [_read(connection, cells, are_units) for cells in arrays if len(cells)]
    return positions, pa.concat_arrays([*keys, pa.nulls(1, pa.large_string())])


def _cells(column: "pd.Series[Any]") -> tuple[Ints, list[pa.Array]]:
    """The values as arrays of types that a file could store, and each row's position in those, end to end."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        positions, arrays = _cells(pd.Series(column.cat.categories))
        return np.append(positions, -1)[column.cat.codes.to_numpy()], arrays
    if isinstance(column.dtype, np.dtype):
        if column.dtype.kind in "fc" and column.dtype.itemsize > 8:
            raise BadInput(f"units and categories cannot have the dtype {column.dtype}; use text, integers or float64")
        if not column.dtype.isnative:
            column = column.astype(column.dtype.newbyteorder("="))
    # pandas takes True and 1 for one object, so that one row's spelling would decide the key of another.
    if column.dtype == object or getattr(column.dtype, "storage", None) == "python":
        return _object_cells(column)
    positions, values = pd.factorize(column.array)
    if column.dtype.kind in "iuf" or pd.api.types.is_string_dtype(column.dtype):
        cells = pa.chunked_array(pa.array(pd.Series(values, dtype=getattr(column.dtype, "subtype", None))))
        if cells.type in _SQL_TYPES or pa.types.is_integer(cells.type):
            return positions, [cells.combine_chunks()]
    inner, arrays = _object_cells(values)
    return np.append(inner, -1)[positions], arrays


def _object_cells(values: Iterable[Any]) -> tuple[Ints, list[pa.Array]]:
    by_type: dict[pa.DataType, dict[Any, int]] = {type: {} for type in _SQL_TYPES}
    singles, doubles, texts = by_type.values()
    groups, numbers = [], []
    for value in values:
        group = 0 if isinstance(value, np.float32) else 1 if isinstance(value, float) else 2
        seen = (singles, doubles, texts)[group]
        groups.append(group)
        numbers.append(seen.setdefault(value if group < 2 else _as_text(value), len(seen)))
    starts = np.cumsum([0, len(singles), len(doubles)])
    return starts[groups] + np.array(numbers, np.int64), [pa.array(list(seen), type) for type, seen in by_type.items()]


def _as_text(value: Any) -> str | None:
    """The value as an exporter would write it. No value may raise an error, since that would tell of it."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, int) and value.bit_length() > 10_000:  # Python refuses to write out so many digits
        return hex(value)
    if isinstance(value, Decimal):
        if not value.is_finite():
            return None
        text = f"{value:f}" if abs(value.adjusted()) < _LONGEST_DECIMAL else str(value)
        return text.rstrip("0").rstrip(".") if "." in text and "E" not in text else text
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if not isinstance(value, str | int) and pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, datetime | np.datetime64):  # pandas holds a date as its midnight
        seconds, _, fraction = str(value).replace("T", " ").partition(".")
        return f"{seconds}.{fraction}" if fraction.strip("0") else seconds.removesuffix(" 00:00:00")
    return str(value).encode(errors="backslashreplace").decode()


def _read(connection: Connection, cells: pa.Array, are_units: bool) -> pa.Array:
    if pa.types.is_integer(cells.type):
        return cells.cast(pa.large_string())
    column = Stored("units", "cell", _SQL_TYPES[cells.type], CsvFormat())
    # Only ids that floats have merged are refused, since one unit's missing id can cause that for all the others.
    if not are_units or column.type == "VARCHAR":
        column = replace(column, instead_of_refusal=column.text)
    connection.execute("SET preserve_insertion_order = true")
    rows = connection.from_arrow(pa.table({"cell": cells})).select("cell, 0 AS file_number")
    try:
        return rows.select(key(column)).to_arrow_table()[0].cast(pa.large_string()).combine_chunks()
    except duckdb.Error as error:
        if REFUSAL not in str(error):
            raise
        raise BadInput('the units are floats too large to be exact; use text, or the dtype "Int64"') from None
