"""Keys and weights for columns that are already in memory. No value in them may raise an error."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from veilmark_engine.weights import Ints, row_ticks
from veilmark_store.spec.fields import canonical


def unit_ticks(column: "pd.Series[Any]", counted: NDArray[np.bool_], max_weight: int) -> Ints:
    """The weight of each counted row: none if it has no unit."""
    positions, keys = keys_of(column)
    unit_of_key = {key: number for number, key in enumerate(keys) if key}
    units = np.array([unit_of_key.get(key or "", -1) for key in keys])[positions[counted]] + 1
    return np.where(units > 0, row_ticks(np.bincount(units)[units], max_weight), 0)


def keys_of(column: "pd.Series[Any]") -> tuple[Ints, list[str | None]]:
    """Some keys, and each row's position among them. The last is None, for missing values."""
    if column.dtype == object:
        # pandas takes True and 1 for one value, so that one row's spelling would decide the key of another.
        seen: dict[str | None, int] = {}
        return np.array([seen.setdefault(key_of(value), len(seen)) for value in column], dtype=np.int64), [*seen, None]
    positions, values = pd.factorize(column.array)
    return positions, [*map(key_of, values), None]


def key_of(value: Any) -> str | None:
    if isinstance(value, Decimal):
        if not value.is_finite():
            return None
        # Written out only where that is short: 1E+999999 is a valid Decimal too.
        return re.sub(r"\.0*$|(\.[0-9]*[1-9])0+$", r"\1", f"{value:f}") if abs(value.adjusted()) < 100 else str(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, bool | np.bool_):
        return canonical(bool(value))
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime | np.datetime64):  # pandas holds a date as its midnight
        return re.sub(r"( 00:00:00)?(\.0+)?$", "", str(value).replace("T", " "))
    return canonical(str(value))
