"""From noisy marginals to a table of counts. All of this is post-processing."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from veilmark_engine.mwem.confidential import Measurement
from veilmark_engine.mwem.queries import Axes, Query, aligned, marginal, sum_onto
from veilmark_engine.mwem.rules import Mask
from veilmark_engine.mwem.sparse import is_sparse, shrink, thresholded
from veilmark_engine.mwem.strategy import SMALL_TABLE
from veilmark_engine.mwem.workload import Workload
from veilmark_engine.weights import Floats

_PASSES = 5
_MOST_PASSES, _MOST_UPDATES = 20, 2 * 10**8  # of the last fit; the updates are of single cells
# A share that keeps every cell reachable by a multiplicative update.
_FLOOR = 1e-12


def project(values: Floats, total: float, possible: Mask | None = None) -> Floats:
    """The nearest counts that are at least 0 and add up to `total`: subtract one amount from all, and cut at 0."""
    if total <= 0:
        return np.zeros(values.shape)
    values = values if possible is None else np.where(possible, values, -np.inf)
    falling = np.sort(values, axis=None)[::-1]
    cuts = (np.cumsum(falling) - total) / np.arange(1, falling.size + 1)
    return np.asarray(np.maximum(values - cuts.max(), 0))


def pooled(measurements: Iterable[Measurement], axes: Axes) -> tuple[Floats, float]:
    """A marginal and the variance of its cells, from all the measurements that hold it, weighed by precision."""
    sums, precision = np.zeros(()), 0.0
    for taken in measurements:
        if set(axes).issubset(taken.axes):
            values = sum_onto(taken.values, taken.axes, axes)
            summed = taken.values.size / values.size
            if taken.possible is not None:
                summed = taken.possible.sum() / sum_onto(taken.possible, taken.axes, axes).sum()
            weight = 1 / (summed * taken.deviation**2)
            sums, precision = sums + weight * values, precision + weight
    return sums / precision, 1 / precision


def fit_whole(measurements: Sequence[Measurement], workload: Workload) -> Floats:
    """Project the last measurement, which is of the whole table, onto counts of at least 0.

    The noise that survives in empty cells pulls sums of cells towards uniform, so the sums that matter are restored.
    """
    whole, total = measurements[-1], float(pooled(measurements, ())[0])
    counts = project(whole.values, total, whole.possible)
    wanted = [taken.axes for taken in measurements[:-1] if taken.axes]
    was_cut = whole.values.min() < 0 and counts.size > SMALL_TABLE
    if total <= 0 or not (was_cut or wanted):
        return counts
    if was_cut and 2 * np.count_nonzero(counts) < whole.noisy.sum():
        small = [axes for axes in workload.candidates if len(axes) < min(3, counts.ndim)]
        wanted = sorted(small, key=len, reverse=True) + wanted
    shares = (counts + 1e-6 * whole.deviation * whole.noisy) / total
    targets = {axes: project(pooled(measurements, axes)[0] / total, 1.0, workload.possible(axes)) for axes in wanted}
    for query in workload.queries:
        if query.ranges:
            targets |= {
                (axis,): _nearest_running_sums(pooled(measurements, (axis,))[0] / total) for axis in query.ranges
            }
        elif query.axes and query.coefficients is None:
            now = targets.get(query.axes, marginal(shares, query.axes)) + _FLOOR
            targets[query.axes] = _with_measured_counts(now, pooled(measurements, query.axes)[0] / total, query)
    return _rake(shares, whole.axes, targets, 2) * total if targets else counts


def _with_measured_counts(shares: Floats, measured: Floats, query: Query) -> Floats:
    """Scale each of a count query's groups, and the cells that it leaves out, to their measured shares."""
    counted = np.ones(shares.shape, dtype=bool) if query.counted is None else query.counted > 0
    groups = np.arange(query.sums(shares, None).size).reshape(sum_onto(shares, query.axes, query.by).shape)
    group = np.where(counted, aligned(groups, query.by, query.axes), groups.size)
    now, wanted = (np.bincount(group.ravel(), each.ravel()).astype(float) for each in (shares, measured))
    return np.asarray(np.multiply(shares, project(wanted, 1.0, now > 0)[group]) / now[group])


def _nearest_running_sums(shares: Floats) -> Floats:
    """The shares of at least 0 whose running sums are nearest to those of the noisy ones."""
    from scipy.optimize import isotonic_regression

    running = np.clip(isotonic_regression(np.cumsum(shares)).x[:-1], 0, 1)
    return np.asarray(np.diff(running, prepend=0, append=1))


def sub_marginals(axes: Axes) -> list[Axes]:
    """A marginal's parts of up to three columns, smallest first, and then itself."""
    return [*(part for width in range(1, min(len(axes), 4)) for part in combinations(axes, width)), axes]


def refit(shares: Floats, measurements: Sequence[Measurement], possible: Mask) -> Floats:
    """Make a distribution match the newest measurement. This rough fit only serves to select the next one."""
    axes = measurements[-1].axes
    target = _denoised(measurements, sub_marginals(axes), possible)[0][axes]
    return _rake(shares, tuple(range(shares.ndim)), {axes: target}, 1)


def fit_marginals(possible: Mask, measurements: Sequence[Measurement]) -> Floats:
    """The counts of greatest entropy in the `possible` cells that agree with the measurements, once denoised."""
    measured = sorted({taken.axes for taken in measurements if taken.axes}, key=lambda axes: (len(axes), axes))
    wanted = sorted({part for axes in measured for part in sub_marginals(axes)}, key=len)
    targets, occupied = _denoised(measurements, wanted, possible)
    # Where targets disagree the last one wins, and single columns are known best.
    order = [*reversed(measured), *(axes for axes in targets if len(axes) == 1 and axes not in measured)]
    passes = min(max(_MOST_UPDATES // (len(order) * possible.size), 3), _MOST_PASSES)
    shares = _rake(occupied.astype(float), tuple(range(possible.ndim)), {axes: targets[axes] for axes in order}, passes)
    return shares * max(float(pooled(measurements, ())[0]), 0)


def _denoised(
    measurements: Sequence[Measurement], wanted: Sequence[Axes], possible: Mask
) -> tuple[dict[Axes, Floats], Mask]:
    """Each marginal's shares, shrunk towards what its smaller parts predict, and the cells that may be occupied."""
    total, variance = pooled(measurements, ())
    scale = max(float(total), math.sqrt(variance))
    targets: dict[Axes, Floats] = {}
    for axes in wanted:
        values, variance = pooled(measurements, axes)
        smaller, allowed = sub_marginals(axes)[:-1], marginal(possible, axes)
        known = {part: targets[part] for part in smaller if len(part) == len(smaller[-1])}
        predicted = _rake(allowed / allowed.sum(), axes, known, _PASSES)
        if len(axes) > 1 and is_sparse(values.size, math.sqrt(variance), scale):
            shares, occupied = thresholded(
                values / scale, math.sqrt(variance) / scale, measurements[-1].gaussian, predicted
            )
            if (allowed & occupied).any():
                possible, allowed = possible & aligned(occupied, axes, tuple(range(possible.ndim))), allowed & occupied
        else:
            shares = shrink(values / scale, variance / scale**2, predicted)
        targets[axes] = _rake((project(shares, 1.0, allowed) + _FLOOR * predicted) * allowed, axes, known, _PASSES)
    return targets, possible


def _rake(shares: Floats, axes: Axes, targets: Mapping[Axes, Floats], passes: int) -> Floats:
    """Multiplicative weights with the step that matches each target marginal exactly."""
    shares = shares.copy()
    for _ in range(passes if sum(map(len, targets)) > len(set().union(*targets)) else 1):
        for part, target in targets.items():
            now = sum_onto(shares, axes, part)
            shares *= aligned((target + _FLOOR) / (now + _FLOOR), part, axes)
    return np.asarray(shares / shares.sum())
