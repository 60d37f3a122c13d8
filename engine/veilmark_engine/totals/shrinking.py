"""Moving noisy means and ratios towards a prior, as far as their noise warrants. It is all post-processing.

How much regions really differ from their priors is estimated from all of them together (empirical Bayes). Both those
differences and the noise are mixtures of normal laws with long tails, so a figure that is clearly far from its prior
stays where it is.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from veilmark_engine.weights import Floats, Ints

_NORMAL_90 = 1.645
# The usual difference between a figure and its prior, as a part of the prior's size: the values tried, and their odds.
_DIFFERENCES = np.geomspace(0.003, 3, 16)
_DIFFERENCE_ODDS = -0.5 * (np.log(_DIFFERENCES / 0.2) / 1.2) ** 2
# One region's own difference, and one figure's own noise, as multiples of the usual deviation; and their chances.
_OWN_DIFFERENCE, _OWN_DIFFERENCE_CHANCES = np.array([0.8, 1.8, 5.0, 20.0]), np.array([0.8, 0.17, 0.025, 0.005])
_OWN_NOISE, _OWN_NOISE_CHANCES = np.array([0.5, 1.1, 2.1]), np.array([0.45, 0.45, 0.1])
# A figure that leans on its prior has few rows, and so differs by this part more than those that show the differences.
_FEW_ROWS = 0.55
_MOST_TO_LEARN_FROM = 2000
_COMMON_MOVEMENT, _OWN_MOVEMENT = 0.15, 0.1  # from one run to the next, as parts of a figure's size


@dataclass(frozen=True)
class Noisy:
    """Figures and their 90% margins. Both are NaN where nothing is known."""

    value: Floats
    margin: Floats

    def __getitem__(self, rows: np.ndarray | slice) -> "Noisy":
        return Noisy(self.value[rows], self.margin[rows])

    @property
    def variance(self) -> Floats:
        return np.asarray((self.margin / _NORMAL_90) ** 2)


def shrink(own: Noisy, parents: Noisy, past: Noisy, families: Ints) -> tuple[Noisy, Floats]:
    """The estimates, and the part of each that comes from its prior.

    A figure's prior is its `past`, moved as its family has moved, or else its parent. `families` numbers the sets of
    figures that share a parent. A figure with no prior, or with a parent that is little surer than itself, is kept.
    """
    value, margin, from_prior = own.value.copy(), own.margin.copy(), np.zeros(len(own.value))
    has_past = np.isfinite(past.value)
    by_parent = ~has_past & np.isfinite(parents.value) & ~(own.margin < 2 * parents.margin)
    for rows, prior in ((has_past, _moved(past, own, families)), (by_parent, parents)):
        if rows.any():
            value[rows], margin[rows], from_prior[rows] = _posterior(own[rows], prior[rows])
    return Noisy(value, margin), from_prior


def _moved(past: Noisy, own: Noisy, families: Ints) -> Noisy:
    """The past, plus the mean change of the others in each family. That mean is drawn towards no change."""
    size = _sizes(past, own)
    precision = np.nan_to_num(1 / ((own.variance + past.variance) / size**2 + _OWN_MOVEMENT**2))
    weighted = np.nan_to_num(precision * np.clip((own.value - past.value) / size, -1, 1))
    change, of_others = (np.bincount(families, each)[families] - each for each in (weighted, precision))
    of_others += _COMMON_MOVEMENT**-2
    return Noisy(past.value + size * change / of_others, np.hypot(past.margin, _NORMAL_90 * size / np.sqrt(of_others)))


def _sizes(prior: Noisy, own: Noisy) -> Floats:
    """What differences are parts of. Near zero that is the figures' usual size, and never 0."""
    known = np.abs(own.value[np.isfinite(own.value)])
    return np.asarray(np.maximum(np.abs(prior.value), max(float(np.median(known)) / 2 if len(known) else 0.0, 1e-100)))


def _posterior(own: Noisy, prior: Noisy) -> tuple[Floats, Floats, Floats]:
    """Each figure's mean, its 90% margin, and the weight that its prior has in that mean."""
    size, measured = _sizes(prior, own), np.isfinite(own.value)
    offsets = np.where(measured, own.value - prior.value, 0.0) / size
    noise, doubt = np.where(measured, own.variance / size**2, 1e12) + 1e-30, prior.variance / size**2
    some = slice(None, None, 1 + len(size) // _MOST_TO_LEARN_FROM)
    fits = [
        logsumexp(_mixture(offsets[some], noise[some], doubt[some], each)[0], axis=1).sum() for each in _DIFFERENCES
    ]
    moments = np.zeros((3, len(size)))
    for difference, chance in zip(_DIFFERENCES, softmax(fits + _DIFFERENCE_ODDS), strict=True):
        log_chances, believed, variances = _mixture(offsets, noise, doubt, difference)
        # The widest laws say when to believe a figure. Left in the variance, they would widen every unmeasured one.
        typical = np.minimum(
            variances, (doubt + (_OWN_DIFFERENCE[1] * difference) ** 2)[:, None] + noise[:, None] * measured[:, None]
        )
        moments += chance * (softmax(log_chances, axis=1) * np.array([believed, believed**2, typical])).sum(axis=2)
    believed, squared, variance = moments
    deviation = np.sqrt(variance + np.maximum(squared - believed**2, 0) * offsets**2)
    return (
        prior.value + size * believed * offsets,
        _NORMAL_90 * size * deviation * (1 + _FEW_ROWS * (1 - believed)),
        1 - believed,
    )


def _mixture(offsets: Floats, noise: Floats, doubt: Floats, difference: float) -> tuple[Floats, Floats, Floats]:
    """For each figure and pair of normal laws: its log chance, the part of the offset believed, and the variance."""
    of_truth = doubt[:, None] + np.repeat(_OWN_DIFFERENCE * difference, len(_OWN_NOISE)) ** 2
    of_noise = noise[:, None] * np.tile(_OWN_NOISE, len(_OWN_DIFFERENCE)) ** 2
    total, chances = of_truth + of_noise, np.outer(_OWN_DIFFERENCE_CHANCES, _OWN_NOISE_CHANCES).ravel()
    return (
        np.log(chances) - (np.log(total) + offsets[:, None] ** 2 / total) / 2,
        of_truth / total,
        of_truth / total * of_noise,
    )
