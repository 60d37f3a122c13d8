"""A synthetic table with its margins. All of this is post-processing.

A margin is the distance from the published figure to the far end of a confidence interval around the raw measurement.
So it holds for each figure on its own, whatever fitting and projection did to that figure.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from veilmark_engine.mwem.confidential import Measurement
from veilmark_engine.mwem.queries import Axes, Query, marginal, sum_onto
from veilmark_engine.weights import Floats

_MISS = 0.09
# So many standard deviations hold 91% of Laplace noise and of Gaussian noise alike, and over 90% of sums of either.
DEVIATIONS = math.log(1 / _MISS) / math.sqrt(2)


@dataclass(frozen=True, eq=False)
class Estimate:
    counts: Floats
    total_deviation: float
    measurements: tuple[Measurement, ...] = ()

    @property
    def margins(self) -> Floats:
        """The 90% margin of each count; NaN where the counts come from the model alone."""
        if (whole := least_noisy(self.measurements, tuple(range(self.counts.ndim)))) is None:
            return np.full(self.counts.shape, np.nan)
        radius = _radius(whole)
        above = np.maximum(whole.values + radius - self.counts, radius)
        return np.maximum(above, self.counts - np.maximum(whole.values - radius, 0))

    def answer(self, query: Query) -> tuple[Floats, Floats]:
        """A query's answers and their 90% margins, which are NaN unless one measurement holds all of its axes."""
        answers = query.answers(marginal(self.counts, query.axes))
        if (best := least_noisy(self.measurements, query.axes)) is None:
            return answers, np.full(answers.shape, np.nan)
        radius = DEVIATIONS * best.deviation
        # Noise in whole steps can overshoot continuous noise by half a step.
        radius += min(radius, best.step / 2)
        return answers, (_mean_margins if query.mean else _sum_margins)(query, answers, best.values, radius)


def least_noisy(measurements: Iterable[Measurement], axes: Axes) -> Measurement | None:
    """The marginal on `axes` from the one measurement that gives it the least noise; None if none holds it."""
    holders = (taken for taken in measurements if set(axes).issubset(taken.axes))
    if (best := min(holders, key=lambda taken: taken.deviation**2 * taken.values.size, default=None)) is None:
        return None
    values = sum_onto(best.values, best.axes, axes)
    return replace(best, axes=axes, values=values, deviation=best.deviation * math.sqrt(best.values.size / values.size))


def _radius(taken: Measurement) -> float:
    """A whole number of steps that the noise on one cell exceeds with a chance of about `_MISS`."""
    deviation = taken.deviation / taken.step
    if taken.gaussian:
        return math.floor(DEVIATIONS * deviation + 0.5) * taken.step
    scale = deviation / math.sqrt(2)
    return math.floor(scale * math.log(2 / (_MISS * (1 + math.exp(-1 / scale))))) * taken.step


def _sum_margins(query: Query, answers: Floats, raw: Floats, radius: float) -> Floats:
    squares = query.sums(np.ones(raw.shape), None if query.weights is None else query.weights**2)
    return np.asarray(np.abs(answers - query.sums(raw, query.weights)) + radius * np.sqrt(np.maximum(squares, 0)))


def _mean_margins(query: Query, means: Floats, raw: Floats, radius: float) -> Floats:
    """Fieller's interval, widened to a closed form: at the true mean μ, Σ (coefficient − μ) × raw count is noise."""
    weights = np.ones(raw.shape) if query.weights is None else query.weights
    cells, first, second = (query.sums(np.ones(raw.shape), w) for w in (query.counted, weights, weights**2))
    spread = np.sqrt(np.maximum(second - 2 * means * first + means**2 * cells, 0))
    totals = query.sums(raw, query.counted)
    slack = np.abs(query.sums(raw, weights) - means * totals) + radius * spread
    least_total = totals - radius * np.sqrt(cells)
    margins = np.divide(slack, least_total, out=np.full(means.shape, np.inf), where=least_total > 0)
    low, high = query.extremes()
    return np.asarray(np.minimum(margins, np.maximum(means - low, high - means)))
