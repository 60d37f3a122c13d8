"""The private steps of the first round, all on the pooled sums. Whatever follows them is post-processing."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from veilmark_engine.calibration.pooled import LEAST_POWER, Pooled, cuts_of
from veilmark_engine.calibration.shares import QuantileSteps
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.weights import TICKS, Floats, Ints

Range = tuple[float, float]

_MAGNITUDES = 10.0 ** np.arange(LEAST_POWER, 18.1, 0.5)  # the edges of the half-decades in which values are sought
_KERNEL = np.array([1, 2, 3, 4, 3, 2, 1], dtype=object)  # over half-decades
_ONE_SIGN, _BOTH_SIGNS = 10, 9  # so both signs are chosen if the rarer has more than a tenth of the units
_SIGN_CHANCES = (0.8, 0.05, 0.15)  # positive, negative, both
_NO_RANGE = 4.0  # the prior odds of choosing no range, which is then the usual result where units are too few
_HEADROOM = 300  # the range ends at this many times the typical value


@dataclass(frozen=True)
class Measurements:
    """All that the first round reveals of a quantile statistic. A step that it does not take leaves its part empty."""

    likely: Range | None
    cut: int | None  # a cell near the median
    units: Floats | None  # a row of octaves for the values below the cut, and one for the rest
    deviation: float  # of the noise in those
    quartiles: tuple[int, ...]  # cells


def measure_for_quantiles(curator: Curator[Pooled], grid: Grid, steps: QuantileSteps) -> Measurements:
    """Spend the curator's whole budget on `steps`, each in proportion to its share."""
    share_of = {step: share / steps.total for step, share in steps.shares.items()}
    likely = draw_range(curator, share_of["range"], grid) if steps.range else None
    cut, units, deviation = None, None, 0.0
    if steps.gap:
        cut = middle = draw_cut(curator, share_of["cut"], grid, likely)
        units = curator.measure(lambda pooled: pooled.by_side_and_octave(middle), TICKS, share_of["sizes"]) / TICKS
        deviation = curator.deviation(1, share_of["sizes"])
    quarters = (1, 3) if steps.spread else ()
    quartiles = tuple(draw_cut(curator, share_of["spread"] / 2, grid, likely, each) for each in quarters)
    return Measurements(likely, cut, units, deviation, quartiles)


def draw_cut(curator: Curator[Pooled], share: Fraction, grid: Grid, likely: Range | None, quarters: int = 2) -> int:
    """A cell that has about this many quarters of the units below it, by the exponential mechanism.

    A cut scores the lesser of its two sides, each scaled so that they are equal at the right cut. A unit can only add
    to both sides, so the scores are monotone.
    """
    cuts, scale = cuts_of(grid), abs(quarters - 2) * 2 + 1

    def score(pooled: Pooled) -> Ints:
        below = pooled.below(cuts)
        above = pooled.units.sum() - below
        short, long = (below, above) if quarters <= 2 else (above, below)
        return np.asarray(np.minimum(scale * np.minimum(short, long // scale + 1), long))  # which cannot overflow

    return int(cuts[curator.select(score, scale * TICKS, share, monotone=True, log_prior=_log_masses(grid, likely))])


def draw_range(curator: Curator[Pooled], share: Fraction, grid: Grid) -> Range | None:
    """A range from zero that amply holds the typical value, by the exponential mechanism; or None.

    A candidate is a magnitude with one sign or both, and scores the units near it. Zeros count for none.
    """
    zero = grid.cells(np.zeros(1))[0]
    positive, negative = np.maximum(grid.cells(_MAGNITUDES), zero + 1), np.minimum(grid.cells(-_MAGNITUDES), zero)

    def score(pooled: Pooled) -> Ints:
        # As Python's whole numbers, which cannot overflow.
        within = (abs(np.diff(pooled.below(edges))).astype(object) for edges in (positive, negative))
        ups, downs = (np.convolve(each, _KERNEL, "same") for each in within)
        return np.concatenate([_ONE_SIGN * ups, _ONE_SIGN * downs, _BOTH_SIGNS * (ups + downs), [0]])

    middles = np.sqrt(_MAGNITUDES[1:] * _MAGNITUDES[:-1])
    chances = np.append(np.repeat(_SIGN_CHANCES, len(middles)) / len(middles), _NO_RANGE)
    chosen = curator.select(score, _ONE_SIGN * _KERNEL.max() * TICKS, share, monotone=True, log_prior=np.log(chances))
    signs, place = divmod(chosen, len(middles))
    end = min(float(f"{_HEADROOM * middles[place]:.0e}"), grid.high)
    return None if end < 2 * grid.unit else [(0.0, end), (-end, 0.0), (-end, end), None][signs]


@lru_cache(maxsize=16)
def _log_masses(grid: Grid, likely: Range | None) -> Floats:
    """The prior of each cut: the mass that a region's draw gives its coarse cell."""
    return np.asarray(
        np.log(np.diff(prior_for(grid, likely).mass_below(np.append(cuts_of(grid), grid.size))).mean(axis=0))
    )
