"""Finding drawn values that have probably strayed beyond the region's data. It uses only what was drawn.

Beyond the data every point has the same rank, so a point there follows the prior and may land anywhere up to a bound.
It strays more often the fewer nats of weight it must pass, and it then leaves an unusually wide gap behind it. So the
wider a gap, the more nats must lie beyond it for the points there to be believed. The constants were set by simulation.
"""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.prior import Prior
from veilmark_engine.weights import Floats, Ints

USUAL_NATS = 11.0  # must lie beyond a gap of the usual width
SURE_NATS = 34.0  # suffice beyond a gap of any width
_NATS_PER_LOG_WIDTH = 18.0
# A count below this many nats may be mostly noise, and half of the shortfall is added to the nats that are needed.
_SURE_COUNT_NATS = 50.0
_FEW_CELLS = 11  # on a scale of ratings every gap looks wide, and there is hardly any room beyond the data

# A gap is wider than usual if it both holds this part of the prior and spans this difference of logarithms,
_USUAL_MASS, _USUAL_LOG_RATIO = 0.08, 0.5
# or if it is this many times as steep as the region's typical gap.
_USUAL_STEEPNESS = 6.0
_QUARTILE_TO_MEDIAN = 0.67  # in normal scores. The gaps of closer quantiles are scaled up to this


def strays(grid: Grid, prior: Prior, quantiles: Floats, cells: Ints, nats: float) -> NDArray[np.bool_]:
    """Which of one region's drawn cells not to believe. `nats` is its noisy count times the rate of the draw."""
    found = np.zeros(len(cells), dtype=np.bool_)
    if len(cells) == 1 or grid.size <= _FEW_CELLS or nats * min(quantiles[0], 1 - quantiles[-1]) >= SURE_NATS:
        return found
    widths = _widths(grid, prior, quantiles, cells, nats)
    shortfall = max(0.0, _SURE_COUNT_NATS - nats)
    with np.errstate(divide="ignore"):
        needed = np.minimum(SURE_NATS, USUAL_NATS + _NATS_PER_LOG_WIDTH * np.log(widths) + shortfall / 2)
    # If a point has strayed, so have all the points further out.
    found[:-1] |= np.logical_or.accumulate((quantiles[:-1] * nats < needed)[::-1])[::-1]
    found[1:] |= np.logical_or.accumulate((1 - quantiles[1:]) * nats < needed)
    return found


def _widths(grid: Grid, prior: Prior, quantiles: Floats, cells: Ints, nats: float) -> Floats:
    """The width of each gap between two points, as a multiple of the usual."""
    values, steps = grid.values(cells), np.diff([NormalDist().inv_cdf(each) for each in quantiles])
    log_ratios = np.where(values[:-1] == values[1:], 0.0, np.inf)  # a gap that reaches zero has no finite ratio
    one_sign = np.sign(values[:-1]) * np.sign(values[1:]) > 0
    log_ratios[one_sign] = np.abs(np.log(values[1:][one_sign] / values[:-1][one_sign]))
    masses, sure = _prior_masses(grid, prior, cells, values), np.minimum(quantiles, 1 - quantiles) * nats >= SURE_NATS
    # Where the data fill their bounds, the gaps between sure points show that a larger mass is usual.
    usual_mass = masses[sure[:-1] & sure[1:] & one_sign].max(initial=_USUAL_MASS)
    wide = log_ratios / _USUAL_LOG_RATIO
    # Where the bounds dwarf the values, even a gap of many powers of ten holds hardly any of the prior.
    if np.abs(values[values != 0]).min(initial=np.inf) >= prior.linear_below:
        wide = np.minimum(wide, masses / usual_mass)
    slopes = (np.diff(values) if values[0] < 0 < values[-1] else log_ratios) / steps
    finite = slopes[(slopes > 0) & (slopes < np.inf)]
    typical = np.quantile(finite, 0.5, method="lower") if len(finite) else np.finfo(np.float64).max
    steep = np.where(slopes < np.inf, slopes / typical / _USUAL_STEEPNESS, 0.0)
    return np.asarray(np.maximum(wide * np.maximum(1, _QUARTILE_TO_MEDIAN / steps), steep))


def _prior_masses(grid: Grid, prior: Prior, cells: Ints, values: Floats) -> Floats:
    """The prior's share strictly between each two cells, on the scale that is likeliest to have given these cells.

    Zero is about as likely on every scale, so a gap that ends there gets its largest share on any of them.
    """
    below, through = prior.mass_below(cells), prior.mass_below(cells + 1)
    totals = prior.mass_below(np.array([grid.size]))
    scale = np.log((through - below) / totals).sum(axis=1).argmax()
    shares = np.maximum(below[:, 1:] - through[:, :-1], 0) / totals
    return np.asarray(np.where((values[:-1] == 0) | (values[1:] == 0), shares.max(axis=0), shares[scale]))
