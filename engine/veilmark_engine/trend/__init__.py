"""A figure's trend over a release's runs. It reads only what was published, so it costs no ε.

Each period's trend uses that period and the ones before it, so a later run does not move it.
"""

from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.trend.filtering import Filter, Reading
from veilmark_engine.trend.models import Models
from veilmark_engine.trend.published import Z_90, Figures, Quantiles
from veilmark_engine.trend.readings import laid_out, parts, readings
from veilmark_engine.weights import Floats, Ints

__all__ = ["Figures", "Quantiles", "Trend", "parts", "trends"]

_AT_ONCE = 512  # figures, whose filters then fit in a processor's cache


class Trend(NamedTuple):
    """With 90% intervals. `change` is the move since the trend of the run before, in the figure's own units."""

    trend: Floats
    trend_low: Floats
    trend_high: Floats
    change: Floats
    change_low: Floats
    change_high: Floats


def trends(runs: Sequence[Figures], count: int) -> Trend:
    """The trends of `count` figures over these runs, oldest first. Each array has the axes (run, figure).

    A region's quantiles are followed in logarithms for as long as all of them have been above zero.
    """
    positive = laid_out(runs, map(_are_positive_quantiles, runs), count)
    in_logs = np.logical_and.accumulate(positive != 0)
    found = np.full((4, len(runs), count), np.nan)
    for logs, used in ((True, in_logs), (False, ~in_logs)):
        if (wanted := np.any(used & np.isfinite(positive), axis=0)).any():
            found = np.where(used, _on_one_scale(runs, wanted, in_logs=logs), found)
    bounds = np.array([(run.quantiles and run.quantiles.bounds) or (-np.inf, np.inf) for run in runs])
    lowest, highest = bounds.T[:, :, None]
    trend, low, high = np.clip(found[:3], lowest, highest)
    before = np.vstack([np.full((1, count), np.nan), trend[:-1]])
    # Figures of different definitions cannot be compared.
    change = np.where(laid_out(runs, (run.redefined for run in runs), count) > 0, np.nan, trend - before)
    margin = np.minimum(found[3] * np.where(in_logs, np.maximum(trend, before), 1), highest - lowest)
    return Trend(trend, low, high, change, change - margin, change + margin)


def _are_positive_quantiles(run: Figures) -> Floats:
    if run.quantiles is None:
        return np.zeros(len(run.value))
    count = len(run.quantiles.levels)
    return np.repeat(~(run.value <= 0).reshape(-1, count).any(1), count).astype(float)


def _on_one_scale(runs: Sequence[Figures], wanted: NDArray[np.bool_], *, in_logs: bool) -> Floats:
    """The trend and the ends of its interval, in the figure's units, and the margin of its change, on this scale."""
    read = readings(runs, len(wanted), in_logs=in_logs)
    filtered, figures = np.full((4, len(runs), len(wanted)), np.nan), np.flatnonzero(wanted)
    for part in np.array_split(figures, -(-len(figures) // _AT_ONCE)):
        filtered[..., part] = _filtered(runs, read.reading, part, in_logs=in_logs)
    figure, variance, change_variance, noise_variance = filtered
    # What an interval allows beyond the noise is for the weights, which are much the same in every period.
    averaged = np.where(laid_out(runs, (run.estimated.astype(float) for run in runs), len(wanted)), 0, noise_variance)
    below, above = (
        Z_90 * np.sqrt(variance + _carried_on(np.maximum(side**2 - averaged, 0), np.isfinite(read.reading.value)))
        for side in (read.below, read.above)
    )
    ends = np.array([figure, figure - below, figure + above])
    return np.array([*(np.exp(np.minimum(ends, 700)) if in_logs else ends), Z_90 * np.sqrt(change_variance)])


def _carried_on(values: Floats, seen: NDArray[np.bool_]) -> Floats:
    """Each figure's value in the last run in which it was seen."""
    last = np.maximum.accumulate(seen * np.arange(len(values))[:, None])
    return np.take_along_axis(values, last, axis=0)


def _filtered(runs: Sequence[Figures], readings: Reading, figures: Ints, *, in_logs: bool) -> Floats:
    models = Models.every(learns_noise=bool(readings.noise_is_a_limit[:, figures].any()))
    bank, estimates = Filter(len(figures), models, in_logs=in_logs), []
    for number, run in enumerate(runs):
        reading = Reading(*(getattr(readings, field.name)[number, figures] for field in fields(Reading)))
        estimates.append(bank.advance(reading, models.motion(run.months, run.window), run.periods))
    return np.array(estimates).swapaxes(0, 1)
