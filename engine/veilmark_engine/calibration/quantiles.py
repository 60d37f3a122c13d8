"""A cap for quantiles, which weighs the noise against how far the cap moves them; and intervals for the plain ones."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from veilmark_engine.calibration import shares
from veilmark_engine.calibration.choice import best_cap, scenario_generator
from veilmark_engine.calibration.effects import Effects, effects
from veilmark_engine.calibration.first_round import measure_for_quantiles
from veilmark_engine.calibration.ladder import CAPS
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.result import Calibration, Leans
from veilmark_engine.calibration.sizes import scenarios
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.intervals import value_intervals
from veilmark_engine.quantiles.joint import JointQuantiles
from veilmark_engine.quantiles.margins import Margins
from veilmark_engine.weights import Floats

_MARGIN_PER_ERROR = 2.9  # a margin is about this many times the mean rank error
# The interval spans these quantiles of the gap. It reaches further up, as large units tend to have larger values.
_GAP_SPAN = (0.1, 0.98)
# Large units dominate if the cap leaves less than this, and one gap in four moves a median by three points.
_DOMINATED_KEPT, _DOMINATED_GAP = 0.85, 0.075
_CLUMP_POINTS = 0.7  # the most that clumps add to a margin
_SURE = 0.85  # the part of the scenarios that must agree on a direction


def calibrate_quantiles(
    curator: Curator[Pooled],
    mechanism: JointQuantiles,
    *,
    regions: int,
    steps: shares.QuantileSteps,
    choose_cap: bool,
    earlier: float | None = None,
) -> Calibration:
    """Spend the curator's whole budget on `steps`. `mechanism` is the regions' draw, at its stated cap or at 1."""
    measured, calibration = measure_for_quantiles(curator, mechanism.grid, steps), Calibration(mechanism.max_weight)
    if measured.units is not None:
        (below, above), random = measured.units, scenario_generator()
        # The sum of two noises has a tail little longer than one's.
        guesses = scenarios(below + above, 1.2 * measured.deviation, random)
        found = effects(below, above, measured.deviation, guesses, random)
        cap = _best_cap(found, mechanism, regions, earlier) if choose_cap else mechanism.max_weight
        calibration = _with_gap(found, cap, regions, random)
    return replace(calibration, likely=measured.likely, spread=_spread(mechanism.grid, measured.quartiles))


def quantile_intervals(
    grid: Grid, quantiles: Sequence[float], values: Floats, margins: Floats, calibration: Calibration
) -> tuple[Floats, Floats]:
    """Intervals for the plain quantiles. `values` and `margins` have a row for each region, with NaN where withheld."""
    levels = np.array(quantiles)
    # Real values come in clumps, so a small error in rank can move a value further than a smooth curve shows.
    margins = np.hypot(margins, np.minimum(margins, _CLUMP_POINTS))
    below, above = (np.hypot(margins, 100 * (ndtr(ndtri(levels) + gap) - levels)) for gap in calibration.gap)
    low, high = np.empty(values.shape), np.empty(values.shape)
    for region, row in enumerate(values):
        low[region], high[region] = value_intervals(
            grid, quantiles, row, below[region], above[region], calibration.spread
        )
    return low, high


def _best_cap(found: Effects, mechanism: JointQuantiles, regions: int, earlier: float | None) -> float:
    """By the expected mean rank error, of the noise and the gap together."""
    noise = Margins(replace(mechanism, max_weight=1)).weight_for(1) / 100 / _MARGIN_PER_ERROR * regions
    ranks_per_shift = np.mean(np.exp(-(ndtri(mechanism.quantiles) ** 2) / 2)) / math.sqrt(2 * math.pi)

    def error(cap: int) -> float:
        means, variances = found.gaps(cap, regions)
        of_noise = noise * cap / np.maximum(found.scenarios.weights(cap).sum(axis=1), 1)
        of_gap = ranks_per_shift * np.sqrt(means**2 + 2 / math.pi * variances)
        return float(np.minimum(np.hypot(of_noise, of_gap), 0.5).mean())

    return best_cap(np.array(CAPS), np.array([error(cap) for cap in CAPS]), earlier)


def _with_gap(found: Effects, cap: float, regions: int, random: np.random.Generator) -> Calibration:
    means, variances = found.gaps(cap, regions)
    gaps = means + np.sqrt(variances) * random.normal(size=(8, len(means)))
    least, most = np.quantile(gaps, _GAP_SPAN).tolist()
    kept = float(np.median(found.scenarios.kept(cap)))
    dominated = kept < _DOMINATED_KEPT and bool(np.quantile(np.abs(gaps), 0.75) > _DOMINATED_GAP)
    leans: Leans = "low" if np.mean(means > 0) > _SURE else "high" if np.mean(means < 0) > _SURE else None
    return Calibration(cap, (min(least, 0.0), max(most, 0.0)), kept, dominated, leans if dominated else None)


def _spread(grid: Grid, quartiles: tuple[int, ...]) -> float | None:
    """The standard deviation of the logarithms, unless the quartiles are absent or look like noise."""
    if not quartiles:
        return None
    lower, upper = sorted(np.abs(grid.values(np.array(quartiles))).tolist())
    spread = math.log(upper / lower) / 1.349 if lower > 0 else math.inf
    return spread if 0 < spread < 2.5 else None
