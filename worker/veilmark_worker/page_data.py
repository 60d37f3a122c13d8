"""Published columns as the flat lists that a report's script reads."""

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Floats


def numbers(column: pa.ChunkedArray) -> Floats:
    """The column as floats, with NaN for null."""
    return np.asarray(column.cast(pa.float64()).to_numpy())


def listed(figures: Floats, decimals: int | None = None) -> list[float | None]:
    """The figures as one list, with null for what JSON cannot hold."""
    with np.errstate(all="ignore"):
        flat = figures.ravel() if decimals is None else figures.ravel().round(decimals)
    plain: list[float | None] = pa.array(flat, mask=~np.isfinite(flat)).to_pylist()
    return plain
