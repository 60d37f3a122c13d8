"""`veilmark.quantiles`: one private box plot from an array."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veilmark_engine.accounting import Budget, Number, exact
from veilmark_engine.calibration.pooled import Pooled, widest_grid
from veilmark_engine.calibration.quantiles import calibrate_quantiles, quantile_intervals
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.calibration.shares import WIDEST, QuantileSteps
from veilmark_engine.curator import Curator
from veilmark_engine.errors import BadInput
from veilmark_engine.quantiles import limits
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.joint import JointQuantiles
from veilmark_engine.quantiles.margins import Margins
from veilmark_engine.weights import Floats, Histogram, Ints, row_ticks
from veilmark_worker.reading.frames import as_column, rows_of_unit

_MOST_WEIGHT = 100_000


@dataclass(frozen=True)
class Quantiles:
    """Private values in the order of `quantiles`, each with a 90% bound on its rank error in percentile points.

    `low` and `high` estimate where the plain quantiles lie, which have no weights and no noise. They are None where
    a stated `max_weight` and stated bounds leave the effect of the weights unmeasured.
    """

    quantiles: Floats
    values: Floats
    margins: Floats
    low: Floats | None = None
    high: Floats | None = None
    max_weight: int = 1  # as stated or as chosen


def quantiles(
    values: ArrayLike,
    *,
    epsilon: Number,
    bounds: tuple[float, float] | Literal["auto"],
    quantiles: Sequence[float] | float = limits.BOX_PLOT,
    step: Number | None = None,
    units: ArrayLike | None = None,
    max_weight: int | Literal["auto"] | None = "auto",
) -> Quantiles:
    """Draw quantiles of `values` under ε-differential privacy.

    This keeps no ledger and withholds nothing: every call spends `epsilon` again, and a value with a wide margin is
    returned like any other. `veilmark.run` does both.

    Args:
        values: One number per row. Missing ones are dropped, and the rest are clamped to `bounds`.
        epsilon: The cost of the whole call, to each unit.
        bounds: The lowest and highest value, chosen without looking at the data. "auto" spends 3% of `epsilon`
            on finding where the values lie, and clamps none.
        quantiles: Each above 0 and below 1. By default 5%, the quartiles and 95%.
        step: Say so if the values are multiples of this, such as 1 for ages. The results then are too.
        units: Whom each row belongs to; rows with no unit are dropped. Without it, each row is a unit of its own.
        max_weight: A unit with more rows than this has them weighted down to this total, so that large units count
            for less. With `units`, "auto" spends 13% of `epsilon` on the cap that comes closest to the plain quantiles.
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
    sizes = np.ones(present.sum(), np.int64) if units is None else _sizes(units, present)
    cells, sizes = grid.cells(numbers[present][sizes > 0]), sizes[sizes > 0]

    finds_bounds = isinstance(bounds, str)
    calibrates = finds_bounds or weight is None
    steps = QuantileSteps(finds_bounds, gap=calibrates and units is not None, spread=calibrates and len(levels) == 1)
    mechanism = JointQuantiles(grid, tuple(sorted(levels.tolist())), weight or 1, budget.share(1 - steps.total))
    found = Calibration(mechanism.max_weight)
    if calibrates:
        curator = Curator(Pooled.of_rows(grid, cells, sizes), budget.share(steps.total))
        found = calibrate_quantiles(curator, mechanism, regions=1, steps=steps, choose_cap=weight is None)
        mechanism = replace(mechanism, max_weight=int(found.cap), likely=found.likely)

    (drawn,) = mechanism.draw([Histogram.of(cells, row_ticks(sizes, mechanism.max_weight))])
    drawn_values, (margins, _) = grid.values(drawn.points.cells), Margins(mechanism).of_draw(drawn)
    as_asked = np.argsort(np.argsort(levels))
    result = Quantiles(levels, drawn_values[as_asked], margins[as_asked], max_weight=mechanism.max_weight)
    if units is not None and not calibrates:
        return result
    low, high = quantile_intervals(grid, mechanism.quantiles, drawn_values[None], margins[None], found)
    return replace(result, low=low[0, as_asked], high=high[0, as_asked])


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


def _grid(bounds: tuple[float, float] | str, step: Number | None) -> Grid:
    is_auto = isinstance(bounds, str) and bounds == "auto"
    if is_auto and step is None:
        return widest_grid(limits.MOST_DIGITS)
    pair = _numbers((-WIDEST, WIDEST) if is_auto else () if isinstance(bounds, str) else bounds, "bounds")
    if pair.shape != (2,):
        raise BadInput('bounds must be two numbers, (lowest, highest), chosen without looking at the data; or "auto"')
    low, high = pair.tolist()
    spacing = None if step is None else exact(step, "step")
    limits.check_bounds(low, high, spacing)
    return Grid.of((low, high), spacing, limits.MOST_DIGITS)


def _max_weight(given: int | str | None, units: ArrayLike | None) -> int | None:
    """The stated cap, or None if the data are to choose it."""
    if given is None or (isinstance(given, str) and given == "auto"):
        return 1 if units is None else None
    if isinstance(given, bool) or not isinstance(given, Integral) or not 1 <= int(given) <= _MOST_WEIGHT:
        raise BadInput(f'max_weight must be a whole number from 1 to {_MOST_WEIGHT:,}, or "auto"')
    if units is None and given != 1:
        raise BadInput("max_weight needs units, to say which rows belong together")
    return int(given)


def _sizes(units: ArrayLike, present: np.typing.NDArray[np.bool_]) -> Ints:
    column = as_column(units, "units")
    if len(column) != len(present):
        raise BadInput("units must be one column, with one entry for each value")
    return rows_of_unit(column, present)
