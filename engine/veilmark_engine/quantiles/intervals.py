"""Turning an error in rank into an interval in the value's own units. It uses only what was drawn."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.weights import Floats

# The standard deviation of the values' logarithms, assumed where a lone quantile shows no spread.
USUAL_SPREAD = 0.8
# An allowance that reaches past the end of the data stops at this part of the quantile's distance from that end.
_NEAREST_TO_THE_END = 0.1


def value_intervals(
    grid: Grid, quantiles: Sequence[float], values: Floats, below: Floats | float, above: Floats | float
) -> tuple[Floats, Floats]:
    """For each quantile q of one region, the estimated values at the ranks q − `below` and q + `above`.

    `quantiles` increase, and the allowances are in percentile points. A value that is NaN, because it was withheld,
    shapes no interval and gets NaN for its own. Every interval lies on the grid and holds its value.
    """
    levels, known = np.asarray(quantiles, dtype=np.float64), ~np.isnan(values)
    low, high = np.full(len(levels), np.nan), np.full(len(levels), np.nan)
    if known.any():
        lowest, highest = levels * _NEAREST_TO_THE_END, 1 - (1 - levels) * _NEAREST_TO_THE_END
        for ends, ranks in ((low, levels - np.divide(below, 100)), (high, levels + np.divide(above, 100))):
            estimates = _values_at(np.clip(ranks, lowest, highest)[known], levels[known], values[known], grid)
            ends[known] = grid.values(grid.cells(estimates))
    return np.minimum(low, values), np.maximum(high, values)


def _values_at(ranks: Floats, levels: Floats, values: Floats, grid: Grid) -> Floats:
    """Join the drawn quantiles by straight lines on lognormal paper, and extend the line at each end."""
    # asinh is a logarithm for sizes well above the knee, and passes smoothly through zero.
    sizes = np.abs(values[values != 0])
    knee = sizes.min() / 10 if (values > 0).all() or (values < 0).all() else sizes.max(initial=float(grid.unit))
    return np.asarray(knee * np.sinh(extended_line(ndtri(ranks), ndtri(levels), np.arcsinh(values / knee))))


def extended_line(at: Floats, x: Floats, y: Floats) -> Floats:
    """Interpolate between the points. Past each end, continue at the slope of the half of them on that side."""
    if len(x) == 1:
        return np.asarray(y[0] + USUAL_SPREAD * (at - x[0]))
    inner = len(x) // 2
    first, last = (y[inner] - y[0]) / (x[inner] - x[0]), (y[-1] - y[-1 - inner]) / (x[-1] - x[-1 - inner])
    return np.asarray(np.interp(at, x, y) + first * np.minimum(at - x[0], 0) + last * np.maximum(at - x[-1], 0))
