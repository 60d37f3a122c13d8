"""The noise of published quantiles in their own units, where their margins give it in ranks."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.special import ndtri

from veilmark_engine.trend.published import Z_90, Quantiles
from veilmark_engine.weights import Floats, Ints

TYPICAL_SPREAD = 0.7  # of the logarithms of prices and incomes; assumed where a lone quantile shows no spread
_LEAST_PEERS = 3
_MAD_TO_DEVIATION = 1.4826
_SPREAD_PERIODS = 6
_DOUBTFUL = 0.29  # a chance of a wild draw that is reached where the margin nears the end of the data


@dataclass(frozen=True)
class CrossSection:
    """What one run shows of each row and of the same quantile in its peers. NaN where it shows nothing."""

    spread: Floats  # how far the value moves for one standard deviation of rank
    peers_spread: Floats
    peers_value: Floats
    between_peers: Floats  # the standard deviation of their values


def cross_section(values: Floats, margins: Floats, quantiles: Quantiles) -> CrossSection:
    count = len(quantiles.levels)
    groups = (quantiles.peers[:, None] * count + np.arange(count)).ravel()
    sound = np.where(wild_chance(np.resize(quantiles.levels, len(values)), margins) < _DOUBTFUL, values, np.nan)
    slopes = np.diff(sound.reshape(-1, count)) / np.diff(ndtri(np.clip(quantiles.levels, 1e-9, 1 - 1e-9)))
    slopes = np.pad(slopes, [(0, 0), (1, 1)], constant_values=np.nan)
    spread = _median([slopes[:, :-1], slopes[:, 1:]]).ravel()
    # Peers whose draws may well be wild count only where there are too few others.
    values = np.where(np.isnan(_group_medians(sound, groups, _LEAST_PEERS)), values, sound)
    usual = _group_medians(values, groups, _LEAST_PEERS)
    between = _MAD_TO_DEVIATION * _group_medians(np.abs(values - usual), groups, _LEAST_PEERS)
    return CrossSection(spread, _group_medians(spread, groups, _LEAST_PEERS), usual, between)


def steady_spread(own: Floats, peers: Floats, wild: Floats) -> Floats:
    """The median of each figure's last few spreads, where one that may well be wild gives way to its peers'.

    The first axis is the period's.
    """
    spreads = np.where(np.isnan(own) | (np.isfinite(peers) & (wild > 0.05)), peers, own)
    return np.array([_median(spreads[max(0, end - _SPREAD_PERIODS) : end]) for end in range(1, len(spreads) + 1)])


def rank_noise(levels: Floats, margins: Floats) -> Floats:
    """The noise's standard deviation, for values that are normal with a standard deviation of 1."""
    low, high = (np.clip(levels + side * margins / 100, levels / 20, 1 - (1 - levels) / 20) for side in (-1, 1))
    return np.asarray((ndtri(high) - ndtri(low)) / 2 / Z_90)


def wild_chance(levels: Floats, margins: Floats) -> Floats:
    """About how often a draw lands outside the data, where its value says nothing.

    Rank errors have exponential tails: one in ten passes the margin, and one in a hundred passes twice the margin.
    """
    to_nearer_end = 100 * np.minimum(levels, 1 - levels)
    return np.asarray(np.minimum(3 * 10 ** -(to_nearer_end / np.maximum(margins, 1e-9)), 0.4))


def _median(rows: Floats | list[Floats]) -> Floats:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # where all are NaN
        return np.asarray(np.nanmedian(rows, axis=0))


def _group_medians(values: Floats, groups: Ints, least: int) -> Floats:
    """For each row, the median of its group, if that has at least so many values."""
    known, medians = np.isfinite(values), np.full(groups.max() + 1, np.nan)
    if len(filled := np.flatnonzero(np.bincount(groups[known]) >= least)):
        medians[filled] = ndimage.median(values[known], groups[known], filled)
    return medians[groups]
