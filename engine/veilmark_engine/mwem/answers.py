"""The answers to queries, with their 90% margins. All of this is post-processing.

Cutting counts at 0 raises every sum over empty cells, so sums and means are read from a raw measurement, where noise
has mean 0. Plain counts are read from the fitted table, so that they agree with it and are never negative.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from veilmark_engine.mwem.confidential import Measurement
from veilmark_engine.mwem.queries import Query, sum_onto
from veilmark_engine.weights import Floats

MISS = 0.09
# So many standard deviations hold 91% of Laplace noise and of Gaussian noise alike, and over 90% of sums of either.
DEVIATIONS = math.log(1 / MISS) / math.sqrt(2)
# A mean is withheld unless its group's noisy count is this many standard deviations above 0.
_DEVIATIONS_TO_PUBLISH = 3.5


@dataclass(frozen=True, eq=False)
class Reading:
    """Noisy `values` of which `query` gives unbiased sums, and the `variances` of their independent noise."""

    query: Query
    values: Floats
    variances: Floats
    step: float

    @classmethod
    def of(cls, query: Query, taken: Measurement) -> "Reading":
        values, cells = (sum_onto(each, taken.axes, query.axes) for each in (taken.values, 1.0 * taken.noisy))
        return cls(query, values, cells * taken.deviation**2, taken.step)

    def radius(self, weights: Floats | None) -> Floats:
        """How far noise may move each sum of the values times `weights`."""
        squares = np.ones(self.values.shape) if weights is None else weights**2
        return self._radius(self.query.sums(self.variances, squares))

    def _radius(self, variances: Floats) -> Floats:
        # Noise in whole steps can overshoot continuous noise by half a step.
        spread = DEVIATIONS * math.sqrt(self.variances.max()) or 1.0
        return np.asarray(DEVIATIONS * np.sqrt(np.maximum(variances, 0)) * (1 + min(1, self.step / 2 / spread)))

    def means(self) -> tuple[Floats, Floats]:
        """Each mean and its margin, both NaN where the group's count is lost in the noise.

        The margin is Fieller's interval, widened to a closed form: at the true mean μ, Σ (coefficient − μ) × value is
        noise alone.
        """
        query, (low, high) = self.query, self.query.extremes()
        weights = np.ones(self.values.shape) if query.weights is None else query.weights
        totals, sums = (query.sums(self.values, each) for each in (query.counted, weights))
        of_totals, mixed, of_sums = (query.sums(self.variances, each) for each in (query.counted, weights, weights**2))
        least = totals - self._radius(of_totals)
        totals[(totals <= _DEVIATIONS_TO_PUBLISH * np.sqrt(np.maximum(of_totals, 0))) | (least <= 0)] = np.nan
        means = np.clip(sums / totals, low, high)
        slack = np.abs(sums - means * totals) + self._radius(of_sums - 2 * means * mixed + means**2 * of_totals)
        return means, np.minimum(slack / least, np.maximum(means - low, high - means))


def answer(
    query: Query, fitted: Floats, measurements: Iterable[Measurement], direct: Reading | None
) -> tuple[Floats, Floats]:
    """A query's answers and margins, given the `fitted` marginal on its axes and its own measurement, if it has one.

    With no measurement that holds its axes, a count or a sum comes from the model and its margin is NaN. A mean is
    then NaN too: the model would give every group much the same one.
    """
    readings = [Reading.of(query, taken) for taken in measurements if set(query.axes).issubset(taken.axes)]
    readings += [direct] if direct else []
    if not readings:
        unknown = np.full(query.sums(fitted, None).shape, np.nan)
        return (unknown if query.mean else query.answers(fitted)), unknown
    best = min(readings, key=lambda reading: reading.query.noise_variance(reading.variances))
    if query.mean:
        return best.means()
    measured = best.query.sums(best.values, best.query.weights)
    answers = query.answers(fitted) if query.coefficients is None else measured
    return answers, np.abs(answers - measured) + best.radius(best.query.weights)
