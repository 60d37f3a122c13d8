"""Turning an error in rank into an interval in the value's own units. It uses only what was drawn."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from veilmark_engine.quantiles.curve import USUAL_SPREAD, Curve, LogScale
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.weights import Floats

# An allowance that reaches past the end of the data stops at this part of the quantile's distance from that end.
_NEAREST_TO_THE_END = 0.1


def value_intervals(
    grid: Grid,
    quantiles: Sequence[float],
    values: Floats,
    below: Floats | float,
    above: Floats | float,
    spread: float | None = None,
) -> tuple[Floats, Floats]:
    """For each quantile q of one region, the estimated values at the ranks q − `below` and q + `above`.

    `quantiles` increase, and the allowances are in percentile points. A value that is NaN, because it was withheld,
    shapes no interval and gets NaN for its own. Every interval lies on the grid and holds its value. `spread` is
    the deviation of the values' logarithms, if it is known; only a lone value needs it.
    """
    levels, known = np.asarray(quantiles, dtype=np.float64), ~np.isnan(values)
    low, high = np.full(len(levels), np.nan), np.full(len(levels), np.nan)
    if known.any():
        scale = LogScale.for_values(values[known], grid)
        curve = Curve(ndtri(levels[known]), scale.logs(values[known]), spread or USUAL_SPREAD)
        lowest, highest = levels * _NEAREST_TO_THE_END, 1 - (1 - levels) * _NEAREST_TO_THE_END
        for ends, ranks in ((low, levels - np.divide(below, 100)), (high, levels + np.divide(above, 100))):
            estimates = scale.values(curve.at(ndtri(np.clip(ranks, lowest, highest)[known])))
            ends[known] = grid.values(grid.cells(estimates))
    return np.minimum(low, values), np.maximum(high, values)
