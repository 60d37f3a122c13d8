"""Estimating many counts from their noisy measurements, by empirical Bayes. This is post-processing."""

import numpy as np

from veilmark_engine.weights import Floats

_RATIOS = 48
_ROUNDS = 40
_FITTED = 20_000  # counts that the prior is fitted to
_AT_ONCE = 50_000


def shrink_counts(noisy: Floats, deviation: float, guess: Floats | float = 1.0) -> Floats:
    """Each count's posterior mean, which is above 0. `guess` gives the counts' expected sizes, up to a factor.

    A count is taken to be its guess times a ratio, and the distribution of the ratios is fitted to the measurements.
    So a good guess is trusted, and a bad one is overruled wherever the noise allows.
    """
    values = np.ravel(noisy)
    if not len(values):
        return np.zeros(np.shape(noisy))
    sizes = np.maximum(np.broadcast_to(guess, np.shape(noisy)).ravel(), 0)
    sizes = sizes + (1e-3 * sizes.mean() or 1.0)
    sizes *= max(values.sum(), deviation * np.sqrt(len(values)), 1e-9) / sizes.sum()
    ratios = np.geomspace(0.01, max(10.0, (values / sizes).max()), _RATIOS)

    def laws(part: slice) -> tuple[Floats, Floats]:
        """For each count and ratio, the likelihood and the posterior mean."""
        means = sizes[part, None] * ratios
        spread = means + (means * np.log(ratios[1] / ratios[0]) / 2) ** 2  # Poisson, and the step between ratios
        gaps, variance = values[part, None] - means, spread + deviation**2
        logs = -np.abs(gaps) * np.sqrt(2 / variance) - np.log(variance) / 2
        return np.exp(logs - logs.max(axis=1, keepdims=True)), np.maximum(means + gaps * spread / variance, 1e-9)

    likelihood, prior = laws(slice(None, None, 1 + len(values) // _FITTED))[0], np.full(_RATIOS, 1 / _RATIOS)
    for _ in range(_ROUNDS):
        prior = prior * ((1 / (likelihood @ prior)) @ likelihood) / len(likelihood) + 1e-7
    estimates = []
    for start in range(0, len(values), _AT_ONCE):
        likelihood, means = laws(slice(start, start + _AT_ONCE))
        estimates.append((likelihood * means) @ prior / (likelihood @ prior))
    return np.concatenate(estimates).reshape(np.shape(noisy))


def with_total(counts: Floats, total: float) -> Floats:
    """The counts, scaled to add up to `total`, or to 0 if that is negative."""
    return counts / max(float(counts.sum()), 1e-300) * max(total, 0.0)
