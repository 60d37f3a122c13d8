"""A bank of Kalman filters, one for each model, that follows many figures at once.

Each new value has several explanations: ordinary noise, a wild draw, or a real step. A filter weighs them, and keeps
the mean and the variance of the mixture. A value that could be either leaves a wide variance, so the next one decides.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.trend.models import Models, Motion
from veilmark_engine.weights import Floats

# Two normal laws that together resemble Laplace noise of variance 1: each one's variance and probability.
_NOISE = ((0.36, 0.7), (2.5, 0.3))
_WILD_VARIANCE = 50.0  # in the same units
_STEP, _STEP_CHANCE = 0.3, 0.04  # in one period's rows, as a part of the figure
# A leap of the whole figure. It also lets a filter leave a bad start, and a region differ from the others.
_LEAP, _LEAP_CHANCE, _FIRST_LEAP_CHANCE = 1.5, 0.0005, 0.05
_WOBBLE_ALLOWANCE = 1.5  # on its variance, since a few periods cannot tell all of it from drift
_MOST_WOBBLE_GROWTH = 3  # of its variance in one period, or a step would pass for a sign of a large wobble
_MEMORY = 0.95  # the part of the evidence for a model that is kept from one period to the next


@dataclass(frozen=True)
class Reading:
    """One period's figures. Sizes are standard deviations, on the scale that is filtered."""

    value: Floats  # NaN where there is none
    noise: Floats
    noise_is_a_limit: NDArray[np.bool_]  # the noise may be much smaller than stated
    wild_chance: Floats
    shift: Floats  # how far a change of method may have moved the figure
    start: Floats  # the prior of a figure's first value
    start_spread: Floats
    least_size: Floats  # a figure that is nearer to zero moves as if it were this large


class Estimate(NamedTuple):
    figure: Floats  # NaN until the figure's first value
    variance: Floats
    change_variance: Floats  # of the move since the last estimate, taken for the real one
    noise_variance: Floats  # of this period's value, as far as it has been learnt


class Filter:
    """Arrays of the state have the axes (state, [state,] model, figure)."""

    def __init__(self, figures: int, models: Models, *, in_logs: bool) -> None:
        self._models, self._in_logs = models, in_logs
        self._mean = np.zeros((3, len(models.drift), figures))
        self._covariance = np.zeros((3, *self._mean.shape))
        self._evidence = np.zeros(self._mean.shape[1:])
        self._figure, self._variance = np.full((2, figures), np.nan)

    def advance(self, reading: Reading, motion: Motion, periods: int) -> Estimate:
        """Move on by so many periods, and take in the values of the last."""
        seen = np.isfinite(reading.value)
        first = seen & np.isnan(self._figure)
        size = self._size(np.where(first, reading.start, self._figure), reading)
        drift = self._predict(motion, periods, size)
        self._covariance[0, 0] += reading.shift**2
        self._start(first, reading, motion, size)
        noise = (np.where(reading.noise_is_a_limit, self._models.noise_part[:, None], 1) * reading.noise) ** 2
        noise = np.where(seen, noise, 1.0)
        wobble = 2 * motion.settled[2, 2, :, None] * (1 - motion.overlap**periods) * size**2
        wobble = np.minimum(wobble, _MOST_WOBBLE_GROWTH * (self._weights() * wobble).sum(0))
        # The wobble counts as error, so that a move which the luck of the rows explains is not called a change.
        chance = np.nan_to_num(self._variance) + noise + _WOBBLE_ALLOWANCE * wobble
        error = self._update(reading, motion, first, noise=noise, drift=drift, chance=chance)

        weights = self._weights()
        figures = self._mean[0] + self._mean[2]
        figure = (weights * figures).sum(0)
        disagreement = (weights * (figures - figure) ** 2).sum(0)
        self._figure = np.where(seen | np.isfinite(self._figure), figure, np.nan)
        self._variance = (weights * _figure_variance(self._covariance)).sum(0) + disagreement
        change_variance = (weights * error).sum(0) + disagreement + reading.shift**2
        return Estimate(self._figure, self._variance, change_variance, (weights * noise).sum(0) * seen)

    def _weights(self) -> Floats:
        return _normalised(self._evidence + self._models.log_prior[:, None])[0]

    def _size(self, figure: Floats, reading: Reading) -> Floats:
        if self._in_logs:
            return np.ones(len(figure))
        return np.asarray(np.nan_to_num(np.fmax(np.abs(figure), reading.least_size)))

    def _predict(self, motion: Motion, periods: int, size: Floats) -> Floats:
        """Apply the motion, and return the variance of the level's move."""
        transition, added = np.eye(3)[:, :, None] * np.ones(len(self._models.drift)), np.zeros_like(motion.covariance)
        for _ in range(periods):
            transition = np.einsum("ijm,jkm->ikm", motion.transition, transition)
            added = np.einsum("ijm,jkm,lkm->ilm", motion.transition, added, motion.transition) + motion.covariance
        drift = transition[0, 1, :, None] ** 2 * self._covariance[1, 1] + added[0, 0, :, None] * size**2
        self._mean = np.einsum("ijm,jmn->imn", transition, self._mean)
        half = np.einsum("ijm,jkmn->ikmn", transition, self._covariance)
        self._covariance = np.einsum("ikmn,lkm->ilmn", half, transition) + added[..., None] * size**2
        self._evidence *= _MEMORY**periods
        return np.asarray(drift)

    def _start(self, first: NDArray[np.bool_], reading: Reading, motion: Motion, size: Floats) -> None:
        self._mean[0][:, first] = reading.start[first]
        self._covariance[..., first] = motion.settled[..., None] * size[first] ** 2
        self._covariance[0, 0][:, first] = reading.start_spread[first] ** 2

    def _update(
        self,
        reading: Reading,
        motion: Motion,
        first: NDArray[np.bool_],
        *,
        noise: Floats,
        drift: Floats,
        chance: Floats,
    ) -> Floats:
        """Take in the values. Return, for each model, the squared error to expect in the figure's move.

        That is the part of the real `drift` that the filter misses, and the part of a `chance` move that it follows.
        """
        seen = np.isfinite(reading.value)
        size = np.maximum(self._size(self._figure, reading), self._size(reading.value, reading))
        surprise = np.where(seen, reading.value - self._mean[0] - self._mean[2], 0)
        before, link = _figure_variance(self._covariance), self._covariance[:, 0] + self._covariance[:, 2]
        none, step = np.zeros(len(size)), (_STEP * (1 - motion.overlap) * size) ** 2
        # Each explanation: its probability, its noise, the variance of its jump, and the slope that a jump leaves.
        explanations = [
            *((share + none, part * noise, none, 0.0) for part, share in _NOISE),
            (np.where(seen, reading.wild_chance, 1), _WILD_VARIANCE * np.where(seen, reading.noise, 1) ** 2, none, 0.0),
            (_STEP_CHANCE + none, noise, step, motion.overlap),
            (np.where(first, _FIRST_LEAP_CHANCE, _LEAP_CHANCE), noise, (_LEAP * size) ** 2, 0.0),
        ]
        totals = np.array([before + jump + variance for _, variance, jump, _ in explanations])
        priors = np.array([prior for prior, *_ in explanations])[:, None]
        weights, evidence = _normalised(np.log(priors) - (np.log(totals) + surprise**2 / totals) / 2)
        self._evidence += np.where(seen & ~first, evidence, 0)

        move, error = np.zeros_like(self._mean), np.zeros_like(before)
        for (_, _, jump, slope), total, weight in zip(explanations, totals, weights * seen, strict=True):
            direction = np.array([1, slope, 0])[:, None, None]
            gains = (link + direction * jump) / total
            move += weight * surprise * gains
            self._covariance += (weight * (surprise**2 - total) * gains)[:, None] * gains
            if jump is not none:
                self._covariance += (direction[:, None] * direction) * (weight * jump)
            gain = gains[0] + gains[2]
            missed = (1 - gain) ** 2 * (drift + jump)
            error += weight * (missed + gain**2 * (chance + surprise**2))
        self._mean += move
        self._covariance -= move[:, None] * move
        return np.asarray(np.where(seen, error - (move[0] + move[2]) ** 2, drift))


def _figure_variance(covariance: Floats) -> Floats:
    return np.asarray(np.maximum(covariance[0, 0] + 2 * covariance[0, 2] + covariance[2, 2], 0))


def _normalised(logs: Floats) -> tuple[Floats, Floats]:
    """Probabilities along the first axis from their logarithms, and the logarithm of their sum."""
    largest = logs.max(0)
    weights = np.exp(logs - largest)
    total = weights.sum(0)
    return weights / total, largest + np.log(total)
