"""Hidden causes: something that no column holds, and that hundreds of columns follow.

A model of limited size has a few links for each column, and a relation fades along a path of links, so it cannot tie
all pairs of so many columns together. One more column can: an `Index` that estimates the cause from a row's own
categories. Its points are public or noisy, so each row still falls in one cell of a marginal that holds it.
"""

import math
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np

from veilmark_engine.graphical.counting import Codes, Index, SparseTable, add_points
from veilmark_engine.graphical.estimation import Estimator, surprise
from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.structure import SizeLimit
from veilmark_engine.mwem.confidential import Measurement, TableSteps
from veilmark_engine.weights import TICKS, Floats

Steps = TableSteps[SparseTable]

_MOST_CAUSES, _LEAST_COLUMNS, _MOST_CATEGORIES = 3, 64, 8_000
_SAMPLED_ROWS, _TAILS = 20_000, 0.2
_BINS, _LEVELS = 128, 6
# Shares of what is left: to look for a cause, to learn which categories follow it, and to link the columns to it.
_LOOK, _LEARN, _LINK = Fraction(1, 200), Fraction(1, 10), Fraction(1, 4)
_FIT_STEPS = 50


def add_hidden_causes(steps: Steps, estimator: Estimator, limit: SizeLimit) -> Steps:
    """Add a column to the model for each cause that shows. The steps that come back hold what is left to spend."""
    columns = len(estimator.shape)
    for _ in range(_MOST_CAUSES if columns >= _LEAST_COLUMNS and sum(estimator.shape) <= _MOST_CATEGORIES else 0):
        if 4 * _LEVELS * steps.deviation(steps.curator.left * _LINK / columns) > estimator.total()[0]:
            break  # the links would be lost in their noise
        model = Model.fitted(estimator, _FIT_STEPS)
        sampled = model.sample(_SAMPLED_ROWS).T
        if (trial := _trial_that_spreads(steps, model, sampled)) is None:
            break
        steps = _with_index(steps, _refined(steps, model, trial, sampled), steps.curator.left)
        _link(steps, estimator, model, limit)
    return steps


def _with_index(steps: Steps, index: Index, share: Fraction) -> Steps:
    return replace(steps, curator=steps.curator.delegate(lambda table: table.with_index(index), share))


def _trial_that_spreads(steps: Steps, model: Model, sampled: Codes) -> Index | None:
    """Of some random indexes, one that puts clearly more rows in its tails than the model does, as a cause would.

    The points have random signs, so that relations within small groups of columns cancel out.
    """
    random = np.random.default_rng()  # it chooses what to ask, and hides nothing
    # One trial in ten shows a cause among few columns, and one in four among many, where each takes longer.
    trials = min(max(24_000 // model.columns, 24), 128)
    points = [random.integers(-100, 101, (size, trials), dtype=np.int32) for size in model.shape[: model.columns]]
    sums = add_points(points, sampled)
    low, high = np.quantile(sums, [_TAILS / 2, 1 - _TAILS / 2], axis=0)
    in_model = (sums < low) | (sums > high)
    expected = np.rint(in_model.mean(axis=0) * min(model.total, 1e9) * TICKS).astype(np.int64)
    excess = cache(lambda table: table.ticks_outside(points, low, high) - expected)
    share = steps.curator.left * _LOOK
    best = steps.curator.select(excess, steps.sensitivity, share, monotone=True)
    found = float(steps.curator.measure(lambda table: excess(table)[best], steps.sensitivity, share)) / TICKS
    # Links among a few neighbours move the tails too, by less the more columns there are.
    if found < 4 * steps.deviation(share) + model.total * _TAILS * 8 / math.sqrt(model.columns):
        return None
    return Index([each[:, best] for each in points], np.array([low[best], np.median(sums[:, best]), high[best]]))


def _refined(steps: Steps, model: Model, trial: Index, sampled: Codes) -> Index:
    """Give each category points for how far it goes with the trial, beyond what the model expects."""
    learning, new = _with_index(steps, trial, steps.curator.left * _LEARN), len(model.shape)
    levels, in_sample = np.array([-2.0, -0.5, 0.5, 2.0]), trial.codes(sampled)
    centred, effects, spread = levels[in_sample] - levels[in_sample].mean(), [], 0.0
    for axis in range(model.columns):
        counts, shares = learning.measure((axis, new), Fraction(1, model.columns)).values, model.marginal((axis,))
        shares /= model.total
        moments = counts @ levels / model.total - np.bincount(sampled[axis], centred, len(shares)) / len(centred)
        effect = (moments - shares * moments.sum()) / (shares + 0.02)
        effects.append(effect - shares @ effect)
        spread += math.sqrt(shares @ effects[-1] ** 2)
    scale = 10**6 / max(spread, 1e-9)
    points = [np.rint(effect * scale).clip(-1e6, 1e6).astype(np.int32) for effect in effects]
    # The points' standard deviations add up to a million, so that of their sum is at most a million.
    fine = Index(points, np.linspace(-3e6, 3e6, _BINS - 1))
    histogram = _with_index(steps, fine, steps.curator.left * _LOOK).measure((new,), Fraction(1))
    return Index(points, _cuts(np.linspace(-3e6, 3e6, _BINS), histogram))


def _cuts(places: Floats, histogram: Measurement) -> Floats:
    """Cut points that split a noisy histogram into tight groups, by Lloyd's method."""
    counts = np.maximum(histogram.values - 2 * histogram.deviation, 1e-9 * histogram.deviation)
    centres = np.interp((np.arange(_LEVELS) + 0.5) / _LEVELS, counts.cumsum() / counts.sum(), places)
    for _ in range(20):
        group = np.searchsorted((centres[1:] + centres[:-1]) / 2, places)
        weights = np.bincount(group, counts, _LEVELS)
        centres = np.divide(np.bincount(group, counts * places, _LEVELS), weights, out=centres, where=weights > 0)
    return np.asarray((centres[1:] + centres[:-1]) / 2)


def _link(steps: Steps, estimator: Estimator, model: Model, limit: SizeLimit) -> None:
    """Measure the new column with every other, and keep the pairs that are clearly related while the limit allows."""
    new, each = len(model.shape), _LINK / len(model.shape)
    estimator.add_column(steps.measure((new,), _LOOK))
    related = []
    for axis in range(new):
        pair = steps.measure((axis, new), each)
        unrelated = np.outer(model.marginal((axis,)) / model.total, np.maximum(pair.values, 0).sum(axis=0))
        if surprise(pair, unrelated) > 5:
            related.append((pair, unrelated))
    # A cause multiplies the cells of a clique whose columns follow it, so the columns of cliques come last.
    tied = {axis for link in estimator.links if max(link) < estimator.columns for axis in link}
    related.sort(key=lambda each: (each[0].axes[0] in tied, -surprise(*each)))
    for pair, unrelated in related[: limit.room_for(estimator.shape, estimator.links, [m.axes for m, _ in related])]:
        estimator.add(pair, unrelated)
