"""From noisy parts to figures, their intervals and the choice to withhold them. It is all post-processing.

A `margin` is the distance that a part's noise stays within nine times in ten.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.weights import Floats

Mask = NDArray[np.bool_]

UNKNOWN_GAP = 10.0  # if the plain figures may be so many times ours, the first round did not find the data's scale

# The chance that a group with nothing in it is given a figure, where all others have one.
_FALSE_SUMS, _FALSE_QUOTIENTS = 0.12, 0.01
_FAINT = 2.4  # margins from zero, which the noise on an empty group passes once in 500 times
_WRONG_SIGN = 50  # times less likely a priori: a sum of the sign that the first round found in hardly any row
_DENOMINATOR_MARGINS = 2.0  # with fewer, a quotient's noise has a long tail that its interval leaves out
_NEGLIGIBLE = 0.01  # of the quotient over all groups. A quotient that is known this closely is published even at zero
_ROUNDING = 1e-5  # of a figure, for the ticks and the grid


@dataclass(frozen=True)
class Figures:
    """One entry for each group. Those that are not `shown` are too noisy to mean anything."""

    value: Floats
    low: Floats
    high: Floats
    shown: Mask
    margin: Floats  # of the noise alone; NaN where the value is
    estimated: Mask | None = None  # where a figure rests more on others than on its own group


def sums(totals: Floats, margin: Floats, gap: tuple[float, float], typical: float) -> Figures:
    """`gap` is what the cap may have taken from the negative and the positive values, as parts of a sum's size."""
    size, (taken_below, taken_above) = np.maximum(np.abs(totals), typical), (-gap[0], gap[1])
    # What a cap takes has the sign of the sum, even in a group that is unlike the others.
    unusual = np.where(totals < 0, taken_below < 0.02 * taken_above, taken_above < 0.02 * taken_below)
    below, above = np.where(unusual, taken_above, taken_below), np.where(unusual, taken_below, taken_above)
    reach, slack = np.hypot(size, margin / 2), margin + _ROUNDING * size
    shown = _more_than_noise(size / margin, _FALSE_SUMS, np.where(unusual, _WRONG_SIGN, 1)) & _is_known(gap)
    low, high = totals - slack - below * reach, totals + slack + above * reach
    # An empty group is published just when its noise is large, so a faint figure's interval must reach zero.
    faint = np.abs(totals) < _FAINT * margin
    return Figures(
        totals, np.where(faint, np.minimum(low, 0), low), np.where(faint, np.maximum(high, 0), high), shown, margin
    )


def ratios(parts: Floats, margins: Floats, gap: tuple[float, float], typical: float) -> Figures:
    """`parts` and `margins` have a row for the numerators and one for the denominators."""
    known = np.abs(parts[1]) / margins[1]
    denominators = np.where(known > _DENOMINATOR_MARGINS, parts[1], np.nan)
    value = parts[0] / denominators
    return _quotients(value, np.hypot(margins[0], value * margins[1]) / np.abs(denominators), known, gap, typical)


def means(sides: Floats, margins: Floats, bounds: tuple[float, float], gap: tuple[float, float]) -> Figures:
    """`sides` and `margins` have a row for each of the two parts of a group's weight."""
    low, high = bounds
    known = sides.sum(axis=0) / np.hypot(*margins)
    weights = np.where(known > _DENOMINATOR_MARGINS, sides.sum(axis=0), np.nan)
    place = np.clip(sides[0] / weights, 0, 1)
    margin = (high - low) * np.hypot((1 - place) * margins[0], place * margins[1]) / weights
    # Between bounds of both signs, a mean near zero is as informative as any other.
    figures = _quotients(low + (high - low) * place, margin, known, gap, max(0, min(-low, high)) / 4)
    # A mean has the one sign that its bounds allow.
    least, most = 0 if low >= 0 else -np.inf, 0 if high <= 0 else np.inf
    return replace(figures, low=np.maximum(figures.low, least), high=np.minimum(figures.high, most))


def _quotients(value: Floats, margin: Floats, known: Floats, gap: tuple[float, float], typical: float) -> Figures:
    """`known` is each denominator in margins. The noise and the gap are independent, so their squares add up."""
    usable = _more_than_noise(known, _FALSE_QUOTIENTS) & np.isfinite(value) & _is_known(gap)
    size = np.maximum(np.abs(value), typical)
    negligible = _NEGLIGIBLE * np.average(size[usable], weights=known[usable]) if usable.any() else 0.0
    shown = usable.copy()
    shown[usable] = _more_than_noise((size / margin)[usable], _FALSE_QUOTIENTS) | (margin < negligible)[usable]
    below, above = (np.hypot(margin, end * size) + _ROUNDING * size for end in gap)
    return Figures(value, value - below, value + above, shown, margin)


def _is_known(gap: tuple[float, float]) -> bool:
    return max(-gap[0], gap[1]) < UNKNOWN_GAP


def _more_than_noise(margins_from_zero: Floats, risk: float, prior_odds: Floats | float = 1.0) -> Mask:
    """A figure must be a margin from zero at least, and further the more of the groups look empty.

    It is Benjamini and Hochberg's rule with a steeper threshold. The chances are Laplace's, whose tail is the longer.
    """
    chances = prior_odds * 0.5 * 0.1**margins_from_zero
    ordered, parts = np.sort(chances), np.arange(1, len(chances) + 1) / max(len(chances), 1)
    passing = ordered[ordered <= np.minimum(risk * parts**2, 0.05)]
    return np.asarray(chances <= passing.max(initial=-1))
