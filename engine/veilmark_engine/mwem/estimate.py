"""A synthetic table with its margins. All of this is post-processing.

A margin is the distance from the published figure to the far end of a confidence interval around the raw measurement.
So it holds for each figure on its own, whatever fitting and projection did to that figure.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from veilmark_engine.mwem.answers import DEVIATIONS, MISS, Reading, answer
from veilmark_engine.mwem.confidential import Measurement
from veilmark_engine.mwem.queries import Axes, Query, marginal, sum_onto
from veilmark_engine.mwem.rules import Mask
from veilmark_engine.weights import Floats


@dataclass(frozen=True, eq=False)
class Estimate:
    counts: Floats
    total_deviation: float
    possible: Mask | None = None
    measurements: tuple[Measurement, ...] | None = None  # None where the method keeps none
    direct: Mapping[Query, Reading] = field(default_factory=dict)

    @property
    def margins(self) -> Floats:
        """The 90% margin of each count: NaN where it comes from the model alone, and 0 where it cannot occur."""
        margins = np.full(self.counts.shape, np.nan)
        if whole := least_noisy(self.measurements or (), tuple(range(self.counts.ndim))):
            radius = _radius(whole)
            above = np.maximum(whole.values + radius - self.counts, radius)
            margins = np.maximum(above, self.counts - np.maximum(whole.values - radius, 0))
        return margins if self.possible is None else np.where(self.possible, margins, 0)

    def answer(self, query: Query) -> tuple[Floats, Floats]:
        """A query's answers, NaN where withheld, and their 90% margins, NaN where they come from the model alone."""
        fitted = marginal(self.counts, query.axes)
        if self.measurements is None:
            return (answers := query.answers(fitted)), np.full(answers.shape, np.nan)
        return answer(query, fitted, self.measurements, self.direct.get(query))


def least_noisy(measurements: Iterable[Measurement], axes: Axes) -> Measurement | None:
    """The marginal on `axes` from the one measurement that gives it the least noise; None if none holds it."""
    holders = (taken for taken in measurements if set(axes).issubset(taken.axes))
    if (best := min(holders, key=lambda taken: taken.deviation**2 * taken.values.size, default=None)) is None:
        return None
    values = sum_onto(best.values, best.axes, axes)
    deviation = best.deviation * math.sqrt(best.values.size / values.size)
    return replace(best, axes=axes, values=values, deviation=deviation, possible=None)


def _radius(taken: Measurement) -> float:
    """A whole number of steps that the noise on one cell exceeds with a chance of about `MISS`."""
    deviation = taken.deviation / taken.step
    if taken.gaussian:
        return math.floor(DEVIATIONS * deviation + 0.5) * taken.step
    scale = deviation / math.sqrt(2)
    return math.floor(scale * math.log(2 / (MISS * (1 + math.exp(-1 / scale))))) * taken.step
