"""The rank of a reader's own figure among published quantiles, with a 90% range. It is post-processing.

The report's `ranks.js` is the same method for a browser, and a test holds the two to the same answers.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from veilmark_engine.quantiles.curve import USUAL_SPREAD
from veilmark_engine.weights import Floats, Ints

_OUTERMOST = 0.001  # the rank at which a published minimum stands, since 0 has no normal score
# The error of the curve's shape, as a part of the distance in normal scores that it has to bridge: where the curve
# is straight, what a full bend at an end of the gap adds, and past the last quantile.
_STRAIGHT, _BENT, _BEYOND = 0.06, 0.4, 0.5
_UNKNOWN_BEND = 0.4  # where too few quantiles are published to show one
# Many may share a figure that equals a quantile. Its error is this part of the span of the quantiles that it equals,
# and at least what a bend there suggests.
_TIED = 0.625
_ROUNDING = 1.0  # points, for values that many share between the quantiles, such as round prices


class Ranks(NamedTuple):
    """In percentile points. All are NaN where nothing is published, and the range is where there is no margin."""

    rank: Floats
    rank_low: Floats
    rank_high: Floats


@dataclass(frozen=True)
class BoxPlots:
    """The arrays have a row for each group and a column for each of `quantiles`, with NaN for what is unknown."""

    quantiles: Floats
    values: Floats
    margins: Floats
    lows: Floats
    highs: Floats


class _Located(NamedTuple):
    score: Floats
    shape_error: Floats  # in normal scores
    # The published quantiles on either side, which are one and the same past an end, and the way from one to the other.
    left: Ints
    right: Ints
    part: Floats


def place(plots: BoxPlots, groups: Ints, figures: Floats) -> Ranks:
    """Each figure's rank in its group. The range joins the noise, the gap to the plain figure and the curve's error."""
    with np.errstate(all="ignore"):
        curves = _Curves(plots)
        score, shape_error, left, right, part = curves.locate(groups, figures)
        rank, ends = 100 * ndtr(score), []
        for sign, other_end in ((-1, plots.highs), (1, plots.lows)):
            allowances = curves.allowances(plots.margins, other_end)
            noise = (1 - part) * allowances[groups, left] + part * allowances[groups, right]
            of_shape = 100 * ndtr(score + sign * shape_error) - rank
            ends.append(rank + sign * np.sqrt(noise**2 + of_shape**2 + _ROUNDING**2))
    low, high = np.round(ends, 1).clip(0, 100)
    return Ranks(np.round(rank, 1), low, high)


class _Curves:
    """For each group, straight lines through its published log values against their normal scores.

    A lognormal distribution is one straight line. Each group's published quantiles are moved to the front of its row.
    """

    def __init__(self, plots: BoxPlots) -> None:
        known = np.isfinite(plots.values)
        self._order = np.argsort(~known, axis=1, kind="stable")
        self._last = np.maximum(known.sum(axis=1) - 1, 0)
        self._values = np.sort(np.where(known, plots.values, np.nan), axis=1)
        self._scores = ndtri(plots.quantiles.clip(_OUTERMOST, 1 - _OUTERMOST))[self._order]
        # Logarithmic across values of one sign, and nearly linear across those that reach zero.
        one_sign = (self._values[:, 0] > 0) | (np.fmax.reduce(self._values, axis=1) < 0)
        least, most = np.fmin.reduce(abs(self._values), axis=1), np.fmax.reduce(abs(self._values), axis=1)
        self._knees = np.where(one_sign, least / 10, np.where(most > 0, most, 1))
        self._logs = np.arcsinh(self._values / self._knees[:, None])

    def locate(self, groups: Ints, figures: Floats) -> _Located:
        values, last = self._values[groups], self._last[groups]
        below, up_to = (values < figures[:, None]).sum(axis=1), (values <= figures[:, None]).sum(axis=1)
        is_equal, is_beyond = up_to > below, (up_to == 0) | (below > last)
        left = np.where(is_equal, below, below - 1).clip(0, last)
        right = np.where(is_equal, up_to - 1, below).clip(0, last)
        start, gap = self._scores[groups, left], self._scores[groups, right] - self._scores[groups, left]
        rise = np.arcsinh(figures / self._knees[groups]) - self._logs[groups, left]
        height = self._logs[groups, right] - self._logs[groups, left]
        part = np.where(height > 0, rise / height, 0.5)

        bend = np.maximum(self._bends[groups, left], self._bends[groups, right])
        doubt = _STRAIGHT + _BENT * bend
        inside = np.where(is_equal, np.maximum(_TIED * gap, doubt * bend), gap * doubt * 2 * np.sqrt(part * (1 - part)))
        past = np.where(is_beyond, rise / self._outer_slopes(groups, below > last), 0)
        score = np.where(np.isnan(rise), np.nan, start + part * gap + past)
        return _Located(
            score, np.where(is_beyond, abs(past) * np.minimum(_BEYOND + doubt, 1), inside), left, right, part
        )

    def allowances(self, margins: Floats, ends: Floats) -> Floats:
        """How far each published value's plain rank may lie to one side, in points, given its interval's other end.

        If the plain quantile may be as high as `high`, the published value's rank may be as far below its own.
        """
        margins, ends = (np.take_along_axis(each, self._order, axis=1) for each in (margins, ends))
        groups = np.repeat(np.arange(len(ends)), ends.shape[1])
        mirrored = 2 * self._scores - self.locate(groups, ends.ravel()).score.reshape(ends.shape)
        of_interval = np.where(ends == self._values, 0, 100 * abs(ndtr(mirrored) - ndtr(self._scores)))
        return np.asarray(np.maximum(margins, np.nan_to_num(of_interval)))

    @cached_property
    def _bends(self) -> Floats:
        """How much the slope changes at each quantile, from 0 to 1. An outer quantile takes its neighbour's."""
        slopes = np.diff(self._logs) / np.diff(self._scores)
        before, after = slopes[:, :-1], slopes[:, 1:]
        inner = np.where(before + after > 0, abs(after - before) / (before + after), 1)
        padded = np.pad(inner, ((0, 0), (1, 1)))
        nearest = np.minimum(np.maximum(np.arange(self._logs.shape[1]), 1), self._last[:, None] - 1).clip(0)
        return np.where(self._last[:, None] < 2, _UNKNOWN_BEND, np.take_along_axis(padded, nearest, axis=1))

    def _outer_slopes(self, groups: Ints, is_above: np.ndarray) -> Floats:
        """Past each end, the curve goes on at the slope of the half of the quantiles on that side."""
        last = self._last[groups]
        half = (last + 1) // 2
        first, second = np.where(is_above, last - half, 0), np.where(is_above, last, half)
        rise, run = (each[groups, second] - each[groups, first] for each in (self._logs, self._scores))
        return np.where(rise > 0, rise / run, USUAL_SPREAD)
