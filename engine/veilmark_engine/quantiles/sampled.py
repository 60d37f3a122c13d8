"""Minimum, quartiles and maximum, with noise set by Rubinstein and Aldà's sensitivity sampler (2017). Not ε-DP."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.limits import FIVE_NUMBERS, MOST_SIMULATED_ROWS
from veilmark_engine.weights import Floats

Oracle = Callable[[int], Floats]  # simulates that many rows

_MEDIAN_ORACLE_SHAPE = 3.0  # as in Eads, Tran and Wong (2020)
_STEPS_PER_SENSITIVITY = 2**20


@dataclass(frozen=True)
class SampledQuantiles:
    """Noise for the change that replacing one row makes on all but a share `risk` of simulated datasets.

    A unit may weigh `max_weight` rows, so the noise is that many times wider. Data unlike the oracle's are unprotected.
    """

    bounds: tuple[float, float]
    max_weight: int
    budget: Budget  # Gaussian noise in zCDP, otherwise Laplace
    risk: float
    oracle: str
    stated: tuple[float, float, int] | None = None  # the "gamma" oracle's shape, scale and rows

    def draw(self, values: Floats, weights: Floats, sensitivities: Floats | None = None) -> Floats:
        """Five ordered numbers within the bounds, from increasing values. A study may reuse its `sensitivities`."""
        if sensitivities is None:
            sensitivities = self.sensitivities(values, weights)
        truth = five_numbers(values, weights) if weights.sum() > 0 else np.full(len(FIVE_NUMBERS), self.bounds[0])
        curator, share = Curator(np.split(truth, len(sensitivities)), self.budget), Fraction(1, len(sensitivities))
        noisy = [self._measure(curator, part, sensitivity, share) for part, sensitivity in enumerate(sensitivities)]
        return np.clip(np.sort(np.concatenate(noisy)), *self.bounds)

    def sensitivities(self, values: Floats, weights: Floats) -> Floats:
        """Estimate one sensitivity for the five numbers together or, when the data are resampled, one for each."""
        rows = self.stated[2] if self.stated else int(np.clip(round(weights.sum()), 1, MOST_SIMULATED_ROWS))
        oracle, (pairs, rank) = self._oracle(values, weights), sampler_size(self.risk)
        changes = np.array([_change(oracle(rows + 1)) for _ in range(pairs)])
        if self.oracle != "resampled":
            changes = np.linalg.norm(changes, ord=2 if self.budget.zcdp else 1, axis=1, keepdims=True)
        return np.asarray(np.sort(changes, axis=0)[rank - 1])

    def _oracle(self, values: Floats, weights: Floats) -> Oracle:
        simulation = np.random.default_rng()  # it simulates datasets, and adds no privacy noise
        if self.stated:
            shape, scale = self.stated[:2]
        elif weights.sum() == 0:
            return np.zeros
        elif self.oracle == "median":
            shape, scale = _MEDIAN_ORACLE_SHAPE, abs(five_numbers(values, weights)[2]) ** 0.75
        elif self.oracle == "fitted":
            shape, scale = fitted_gamma(values, weights)
        else:
            return lambda rows: simulation.choice(values, rows, p=weights / weights.sum())
        return lambda rows: simulation.gamma(shape, scale, rows)

    def _measure(self, curator: Curator[list[Floats]], part: int, sensitivity: float, share: Fraction) -> Floats:
        """Round one part of the five numbers to small steps, and add noise. Rounding can move each by one more step.

        The sensitivity is an estimate and no bound, which is why this method falls short of the curator's guarantee.
        """
        step = max(sensitivity / _STEPS_PER_SENSITIVITY, max(map(abs, self.bounds)) * 2.0**-50)
        steps = (math.ceil(sensitivity / step) + int(share * len(FIVE_NUMBERS))) * self.max_weight
        noisy = curator.measure(lambda parts: np.rint(parts[part] / step).astype(np.int64), steps, share)
        return noisy.astype(np.float64) * step


def _change(sample: Floats) -> Floats:
    """How far the five numbers move when the sample's last row takes the place of its first."""
    ordered = np.sort([sample[:-1], sample[1:]])
    positions = np.array(FIVE_NUMBERS) * (len(sample) - 2)
    moves: Floats = np.interp(positions, np.arange(len(sample) - 1), ordered[0] - ordered[1])
    return np.abs(moves)


def five_numbers(values: Floats, weights: Floats) -> Floats:
    """The mean of one row's worth of weight at each quantile. With whole weights, that is `numpy.quantile`.

    A light row among others moves the minimum and maximum little. Alone in its region, it is all five numbers.
    """
    ranks = np.concatenate([[0.0], np.cumsum(weights)])
    width = min(1.0, ranks[-1])
    starts = np.array(FIVE_NUMBERS) * (ranks[-1] - width)
    return np.array([np.diff(np.clip(ranks, start, start + width)) @ values / width for start in starts])


def fitted_gamma(values: Floats, weights: Floats) -> tuple[float, float]:
    """The shape and scale with the mean and variance of the values' sizes."""
    mean = float(np.average(np.abs(values), weights=weights))
    variance = float(np.average((np.abs(values) - mean) ** 2, weights=weights))
    return (mean**2 / variance, variance / mean) if variance > 0 and mean > 0 else (1.0, 0.0)


@lru_cache(maxsize=64)
def sampler_size(risk: float) -> tuple[int, int]:
    """The fewest simulated pairs that bound the sensitivity at this risk, and which of their sorted changes does."""
    from scipy.special import lambertw

    slack = math.exp(lambertw(-risk / (2 * math.sqrt(math.e)), k=-1).real + 0.5)
    pairs = math.ceil(math.log(1 / slack) / (2 * (risk - slack) ** 2))
    return pairs, min(pairs, math.ceil(pairs * (1 - risk + slack + math.sqrt(math.log(1 / slack) / (2 * pairs)))))
