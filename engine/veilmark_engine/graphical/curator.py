"""The two steps that look at the data, and the budget that they draw on. All else is post-processing."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.graphical.counting import Counts
from veilmark_engine.graphical.estimation import Measurement
from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.workload import MAX_LISTED, Axes, Candidates, Shape
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

# Past this, selection is as good as exact, and using less ε than was paid for keeps the scores finite.
_LARGEST_EPSILON = Fraction(10**12)


@dataclass(frozen=True)
class Scores:
    """Confidential scores of all candidates, which only `Curator.select` may read."""

    values: Floats


class Curator:
    """Holds the data. Each step takes a share of the budget, and the shares cannot add up to more than 1.

    Both steps lose at most their share times the unit's part of `sensitivity` in this histogram. That is so whatever
    earlier answers chose the step and its share, so the losses add up over steps and over regions.
    """

    def __init__(self, histogram: Histogram, shape: Shape, candidates: Candidates, sensitivity: int, budget: Budget):
        self.left = Fraction(1)
        self.shape, self.candidates, self.zcdp = shape, candidates, budget.zcdp
        self._counts, self._sensitivity, self._budget = Counts(histogram, shape), sensitivity, budget
        self._tables: dict[Axes, Floats] = {}

    def deviation(self, share: Fraction) -> float:
        """The standard deviation, in weight, of each cell that is measured with this share."""
        return max(noise.deviation(self._sensitivity, self._budget.share(share)), 1.0) / TICKS

    def noise_errors(self, share: Fraction) -> Floats:
        """The expected L1 size of the noise in each candidate, were it measured with this share."""
        return self.candidates.cells * (self.deviation(share) * math.sqrt(2 / math.pi if self.zcdp else 1 / 2))

    def measure(self, axes: Axes, share: Fraction) -> Measurement:
        """Noise a marginal. Each row lies in one of its cells, so a unit moves it in L1 by the unit's own ticks."""
        noisy = noise.measure(self._counts.marginal(axes), self._sensitivity, self._spend(share))
        return Measurement(axes, noisy / TICKS, self.deviation(share))

    def score(self, model: Model, among: Ints, penalty: Floats) -> Scores:
        """Score the candidates `among` by importance × (the model's L1 error − a public penalty), in weight."""
        values = np.zeros(len(self.candidates.axes))
        error = self._pair_errors if len(values) > MAX_LISTED else self._errors
        values[among] = self.candidates.importance[among] * (error(model, among) - penalty[among])
        return Scores(values)

    def select(self, scores: Scores, among: Ints, share: Fraction) -> int:
        """Draw one of the public set `among` by the exponential mechanism.

        The model is public and no importance is above 1, so a unit of weight w moves each score by at most w, up or
        down. The log-ratios of the probabilities then span at most ε · w / sensitivity.
        """
        epsilon = min(self._spend(share).softmax_epsilon, _LARGEST_EPSILON)
        per_weight = float(epsilon * Fraction(TICKS, 2 * self._sensitivity))
        return int(among[noise.softmax_choice(per_weight * scores.values[among])])

    def _spend(self, share: Fraction) -> Budget:
        if not 0 < share <= self.left:
            raise AssertionError("a step asked for more of the budget than is left")
        self.left -= share
        return self._budget.share(share)

    def _errors(self, model: Model, among: Ints) -> Floats:
        marginals = [self.candidates.axes[index] for index in among]
        for axes in marginals:
            if axes not in self._tables:
                self._tables[axes] = self._counts.marginal(axes) / TICKS
        return np.array([np.abs(self._tables[axes] - model.marginal(axes).ravel()).sum() for axes in marginals])

    def _pair_errors(self, model: Model, among: Ints) -> Floats:
        starts = np.cumsum([0, *self.shape[:-1]])
        gaps = np.abs(self._pair_matrix - model.pair_counts)
        errors = np.add.reduceat(np.add.reduceat(gaps, starts, axis=1), starts, axis=0)
        first, second = self.candidates.columns[among].T
        return np.asarray(errors[first, second])

    @cached_property
    def _pair_matrix(self) -> Floats:
        return self._counts.pair_matrix() / TICKS
