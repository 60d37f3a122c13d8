"""`veilmark.quantiles`: one private box plot from an array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veilmark_engine.accounting import Budget, Number, exact
from veilmark_engine.errors import BadInput
from veilmark_engine.quantiles import limits
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.joint import JointQuantiles
from veilmark_engine.quantiles.margins import Margins
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints
from veilmark_worker.reading.frames import as_column, unit_ticks

_MOST_WEIGHT = 100_000


@dataclass(frozen=True)
class Quantiles:
    """Private values in the order of `quantiles`, each with a 90% bound on its rank error in percentile points."""

    quantiles: Floats
    values: Floats
    margins: Floats


def quantiles(
    values: ArrayLike,
    *,
    epsilon: Number,
    bounds: tuple[float, float],
    quantiles: Sequence[float] | float = limits.BOX_PLOT,
    step: Number | None = None,
    units: ArrayLike | None = None,
    max_weight: int | None = None,
) -> Quantiles:
    """Draw quantiles of `values` under ε-differential privacy.

    This keeps no ledger and withholds nothing: every call spends `epsilon` again, and a value with a wide margin is
    returned like any other. `veilmark.run` does both.

    Args:
        values: One number per row. Missing ones are dropped, and the rest are clamped to `bounds`.
        epsilon: The cost of the whole call, to each unit.
        bounds: The lowest and highest value, chosen without looking at the data.
        quantiles: Each above 0 and below 1. By default 5%, the quartiles and 95%.
        step: Say so if the values are multiples of this, such as 1 for ages. The results then are too.
        units: Whom each row belongs to; rows with no unit are dropped. Without it, each row is a unit of its own.
        max_weight: A unit with more rows than this (3 by default) has them weighted down to this total, so the
            result is a weighted quantile in which large units count for less. The margins leave that out.
    """
    budget, levels = Budget.of(epsilon), np.atleast_1d(_numbers(quantiles, "quantiles"))
    if levels.ndim != 1:
        raise BadInput("quantiles must be a list of numbers")
    limits.check_quantiles(levels.tolist())
    grid, weight = _grid(bounds, step), _max_weight(max_weight, units)
    numbers = _numbers(values, "values")
    if numbers.ndim != 1:
        raise BadInput("values must be one column of numbers")
    present = ~np.isnan(numbers)
    ticks = np.full(present.sum(), TICKS) if units is None else _ticks(units, present, weight)
    mechanism = JointQuantiles(grid, tuple(sorted(levels.tolist())), weight, budget)
    histogram = Histogram.of(grid.cells(numbers[present]), ticks)
    (drawn,) = mechanism.draw([histogram])
    margins, _ = Margins(mechanism).of_draw(drawn)
    as_asked = np.argsort(np.argsort(levels))
    return Quantiles(levels, grid.values(drawn.points.cells)[as_asked], margins[as_asked])


def _numbers(given: ArrayLike, name: str) -> Floats:
    try:
        array = np.asarray(given)
        if array.dtype.kind in "mMc":  # NumPy would count nanoseconds, and take NaT for the lowest of them
            raise TypeError
        if np.ma.isMaskedArray(given):
            return np.asarray(np.ma.filled(np.ma.asarray(given, dtype=np.float64), np.nan))
        return np.asarray(np.frompyfunc(_number, 1, 1)(array) if array.dtype == object else array, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise BadInput(f"{name} must be numbers; divide lengths of time by one, such as pd.Timedelta(days=1)") from None


def _number(value: Any) -> float:
    if isinstance(value, np.timedelta64 | np.datetime64):
        raise TypeError
    if isinstance(value, int) and value.bit_length() > 1000:
        return math.inf if value > 0 else -math.inf
    return math.nan if value is None or value is pd.NA else float(value)


def _grid(bounds: tuple[float, float], step: Number | None) -> Grid:
    pair = _numbers(bounds, "bounds")
    if pair.shape != (2,):
        raise BadInput("bounds must be two numbers, (lowest, highest), chosen without looking at the data")
    low, high = pair.tolist()
    spacing = None if step is None else exact(step, "step")
    limits.check_bounds(low, high, spacing)
    return Grid.of((low, high), spacing, limits.MOST_DIGITS)


def _max_weight(given: int | None, units: ArrayLike | None) -> int:
    if given is None:
        return 1 if units is None else 3
    if isinstance(given, bool) or not isinstance(given, Integral) or not 1 <= given <= _MOST_WEIGHT:
        raise BadInput(f"max_weight must be a whole number from 1 to {_MOST_WEIGHT:,}")
    if units is None and given != 1:
        raise BadInput("max_weight needs units, to say which rows belong together")
    return int(given)


def _ticks(units: ArrayLike, present: np.typing.NDArray[np.bool_], max_weight: int) -> Ints:
    column = as_column(units, "units")
    if len(column) != len(present):
        raise BadInput("units must be one column, with one entry for each value")
    return unit_ticks(column, present, max_weight)
