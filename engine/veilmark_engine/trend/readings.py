"""From published figures to what the filter reads: values and standard deviations, in logarithms or as they are."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from veilmark_engine.trend import quantile_noise
from veilmark_engine.trend.filtering import Reading
from veilmark_engine.trend.published import Z_90, Figures
from veilmark_engine.weights import Floats, Ints

_LEAST_WILD_CHANCE = 0.002
_REDEFINITION = 0.5  # how far a wholly new definition moves a figure, as a part of it
_DOWN_TO_ZERO = 7  # in logarithms, for an interval that reaches zero: a thousandth of the value
_UNKNOWN_START = 30  # in standard deviations of the noise
_LEAST_BETWEEN_PEERS = 0.4  # in standard deviations of the values within a region


@dataclass(frozen=True)
class Readings:
    """Every array has the axes (period, figure)."""

    reading: Reading
    # From each value to the ends of its interval for the plain figure, in standard deviations; 0 if it has none.
    below: Floats
    above: Floats


def laid_out(runs: Sequence[Figures], columns: Iterable[Floats], count: int) -> Floats:
    """Each run's column as one row, with a place for every figure. NaN where the run lacks the figure."""
    table = np.full((len(runs), count + 1), np.nan)  # the rows that are not wanted go to the last place
    for row, run, column in zip(table, runs, columns, strict=True):
        row[run.numbers] = column
    return table[:, :count]


def readings(runs: Sequence[Figures], count: int, *, in_logs: bool) -> Readings:
    scaled = partial(_scaled, in_logs=in_logs)

    def table(columns: Iterable[Floats]) -> Floats:
        return laid_out(runs, columns, count)

    value, margin = table(scaled(run.value) for run in runs), table(run.margin for run in runs)
    low = table(run.low for run in runs)
    below = np.where(in_logs & (low <= 0), _DOWN_TO_ZERO, np.fmax(value - scaled(low), 0)) / Z_90
    above = np.fmax(table(scaled(run.high) for run in runs) - value, 0) / Z_90
    # Noise goes both ways, so the nearer end limits it, unless that end was cut off at zero or is on the wrong side.
    nearer, mean = np.minimum(below, above), (below + above) / 2
    width = np.where((nearer > mean / 20) & (low != 0), nearer, np.where(mean > 0, mean, np.nan))

    levels = table(_levels(run) for run in runs)
    ranked = np.isfinite(levels)
    sections = [_cross_section(run, in_logs=in_logs) for run in runs]
    own_spread, peers_spread, peers_value, between_peers = map(table, zip(*sections, strict=True))
    wild = np.fmax(quantile_noise.wild_chance(levels, margin), _LEAST_WILD_CHANCE)
    spread = quantile_noise.steady_spread(own_spread, peers_spread, wild)
    guessed = ranked & np.isnan(spread)
    spread = np.where(guessed, quantile_noise.TYPICAL_SPREAD * (1 if in_logs else np.abs(value)), spread)

    stated = np.where(ranked, spread * quantile_noise.rank_noise(levels, margin), margin / Z_90)
    size = np.ones_like(value) if in_logs else np.abs(value)
    noise = np.maximum(np.fmin(stated, width), 1e-6 * size + 1e-12)
    least_size = np.fmax(spread, noise)
    # Another cap moves a figure by about as much as the interval allows for the weights.
    recapped = np.array([[run.recapped] for run in runs]) * np.fmin(np.fmax(below, above), np.fmax(size, noise))
    redefined = _REDEFINITION * np.nan_to_num(table(run.redefined for run in runs) * size)
    pooled = np.isfinite(peers_value)
    reading = Reading(
        value=np.where(np.isfinite(noise), value, np.nan),
        noise=noise,
        noise_is_a_limit=guessed | (np.isfinite(noise) & np.isnan(stated)),
        wild_chance=wild,
        shift=np.hypot(recapped, redefined),
        start=np.where(pooled, peers_value, value),
        start_spread=np.where(pooled, np.fmax(between_peers, _LEAST_BETWEEN_PEERS * spread), _UNKNOWN_START * noise),
        least_size=least_size,
    )
    return Readings(reading, below, above)


def _levels(run: Figures) -> Floats:
    return np.resize(run.quantiles.levels if run.quantiles else np.nan, len(run.value))


def parts(run: Figures, selections: Iterable[Ints]) -> Iterator[Figures]:
    """Each selection of rows as a run of its own, whose figures get the trends that they would in the whole run.

    A selection has all of a region's quantiles or none, in order.
    """
    sections = run.quantiles and [np.array(_cross_section(run, in_logs=logs)) for logs in (False, True)]
    for rows in selections:
        columns: dict[str, Any] = {name: each[rows] for name, each in vars(run).items() if isinstance(each, np.ndarray)}
        quantiles = run.quantiles
        if quantiles and sections:
            count = len(quantiles.levels)
            own = (sections[0][:, rows], sections[1][:, rows])
            quantiles = replace(quantiles, peers=quantiles.peers[rows[::count] // count], sections=own)
        yield replace(run, **columns, quantiles=quantiles)


def _scaled(values: Floats, *, in_logs: bool) -> Floats:
    return np.log(np.where(values > 0, values, np.nan)) if in_logs else values


def _cross_section(run: Figures, *, in_logs: bool) -> tuple[Floats, ...]:
    if run.quantiles is None:
        return (np.full(len(run.value), np.nan),) * 4
    if run.quantiles.sections:
        return tuple(run.quantiles.sections[in_logs])
    return astuple(quantile_noise.cross_section(_scaled(run.value, in_logs=in_logs), run.margin, run.quantiles))
