"""From noisy marginals to a table of counts. All of this is post-processing."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from veilmark_engine.mwem.confidential import Measurement
from veilmark_engine.mwem.queries import Axes, Shape, aligned, marginal, sum_onto
from veilmark_engine.mwem.strategy import SMALL_TABLE
from veilmark_engine.mwem.workload import Workload
from veilmark_engine.weights import Floats

_PASSES = 5
_MOST_PASSES, _MOST_UPDATES = 20, 2 * 10**8  # of the last fit; the updates are of single cells
# A share that keeps every cell reachable by a multiplicative update.
_FLOOR = 1e-12


def project(values: Floats, total: float) -> Floats:
    """The nearest counts that are at least 0 and add up to `total`: subtract one amount from all, and cut at 0."""
    if total <= 0:
        return np.zeros(values.shape)
    falling = np.sort(values, axis=None)[::-1]
    cuts = (np.cumsum(falling) - total) / np.arange(1, falling.size + 1)
    return np.asarray(np.maximum(values - cuts.max(), 0))


def pooled(measurements: Iterable[Measurement], axes: Axes) -> tuple[Floats, float]:
    """A marginal and the variance of its cells, from all the measurements that hold it, weighed by precision."""
    sums, precision = np.zeros(()), 0.0
    for taken in measurements:
        if set(axes).issubset(taken.axes):
            values = sum_onto(taken.values, taken.axes, axes)
            weight = values.size / (taken.values.size * taken.deviation**2)
            sums, precision = sums + weight * values, precision + weight
    return sums / precision, 1 / precision


def fit_whole(measurements: Sequence[Measurement], workload: Workload) -> Floats:
    """Project the last measurement, which is of the whole table, onto counts of at least 0.

    The noise that survives in empty cells pulls sums of cells towards uniform, so the sums that matter are restored.
    """
    whole, total = measurements[-1], float(pooled(measurements, ())[0])
    counts = project(whole.values, total)
    if total <= 0 or whole.values.min() >= 0 or counts.size <= SMALL_TABLE:
        return counts
    targets = {}
    if 2 * np.count_nonzero(counts) < counts.size:
        small = [axes for axes in workload.candidates if len(axes) < min(3, counts.ndim)]
        for axes in sorted(small, key=len, reverse=True):
            targets[axes] = project(marginal(whole.values, axes) / total, 1.0)
    for axis in {axis for query in workload.queries for axis in query.ranges}:
        targets[(axis,)] = _nearest_running_sums(marginal(whole.values, (axis,)) / total)
    if not targets:
        return counts
    return _rake((counts + 1e-6 * whole.deviation) / total, whole.axes, targets, 2) * total


def _nearest_running_sums(shares: Floats) -> Floats:
    """The shares of at least 0 whose running sums are nearest to those of the noisy ones."""
    from scipy.optimize import isotonic_regression

    running = np.clip(isotonic_regression(np.cumsum(shares)).x[:-1], 0, 1)
    return np.asarray(np.diff(running, prepend=0, append=1))


def sub_marginals(axes: Axes) -> list[Axes]:
    """A marginal's parts of up to three columns, smallest first, and then itself."""
    return [*(part for width in range(1, min(len(axes), 4)) for part in combinations(axes, width)), axes]


def refit(shares: Floats, measurements: Sequence[Measurement]) -> Floats:
    """Make a distribution match the newest measurement. This rough fit only serves to select the next one."""
    axes = measurements[-1].axes
    return _rake(shares, tuple(range(shares.ndim)), {axes: _denoised(measurements, sub_marginals(axes))[axes]}, 1)


def fit_marginals(shape: Shape, measurements: Sequence[Measurement]) -> Floats:
    """The counts of greatest entropy that agree with all the measurements, once those are denoised."""
    measured = sorted({taken.axes for taken in measurements if taken.axes}, key=lambda axes: (len(axes), axes))
    targets = _denoised(measurements, sorted({part for axes in measured for part in sub_marginals(axes)}, key=len))
    # Where targets disagree the last one wins, and single columns are known best.
    order = [*reversed(measured), *(axes for axes in targets if len(axes) == 1 and axes not in measured)]
    passes = min(max(_MOST_UPDATES // (len(order) * math.prod(shape)), 3), _MOST_PASSES)
    shares = _rake(np.ones(shape), tuple(range(len(shape))), {axes: targets[axes] for axes in order}, passes)
    return shares * max(float(pooled(measurements, ())[0]), 0)


def _denoised(measurements: Sequence[Measurement], wanted: Sequence[Axes]) -> dict[Axes, Floats]:
    """Each marginal's shares, smallest marginals first, shrunk towards what its own parts predict."""
    total, variance = pooled(measurements, ())
    scale = max(float(total), math.sqrt(variance))
    targets: dict[Axes, Floats] = {}
    for axes in wanted:
        values, variance = pooled(measurements, axes)
        smaller = sub_marginals(axes)[:-1]
        known = {part: targets[part] for part in smaller if len(part) == len(smaller[-1])}
        predicted = _rake(np.full(values.shape, 1 / values.size), axes, known, _PASSES)
        shares = project(_shrink(values / scale, variance / scale**2, predicted), 1.0)
        targets[axes] = _rake(shares + _FLOOR * predicted, axes, known, _PASSES)
    return targets


def _shrink(values: Floats, variance: float, predicted: Floats) -> Floats:
    """Empirical Bayes: keep the part of each gap to `predicted` that noise does not explain; more in large cells."""
    surprise = values - predicted
    room = predicted + predicted.mean() / 10
    signal = room * max(float(np.sum(surprise**2)) - variance * values.size, 0) / room.sum()
    return np.asarray(predicted + surprise * signal / (signal + variance))


def _rake(shares: Floats, axes: Axes, targets: Mapping[Axes, Floats], passes: int) -> Floats:
    """Multiplicative weights with the step that matches each target marginal exactly."""
    shares = shares.copy()
    for _ in range(passes if sum(map(len, targets)) > len(set().union(*targets)) else 1):
        for part, target in targets.items():
            now = sum_onto(shares, axes, part)
            shares *= aligned((target + _FLOOR) / (now + _FLOOR), part, axes)
    return np.asarray(shares / shares.sum())
