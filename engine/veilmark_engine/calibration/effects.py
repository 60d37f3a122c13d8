"""How the values of large units differ from those of small ones, and what a cap then does to a quantile.

It is all post-processing of one noisy table: the units in each octave of size, below and above one cut. Values are on a
normal scale, so an effect is a shift in standard deviations. A priori the octaves' effects are a trend in the logarithm
of size plus a random walk, and each unit has an effect of its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from veilmark_engine.calibration.sizes import Scenarios
from veilmark_engine.weights import Floats

# Size may say nothing about values, or a little, or much. The noisy table decides among these, by their evidence.
_TRENDS = np.array([0.012, 0.07, 0.25])  # the standard deviation of the shift for each doubling in size
_TREND_CHANCES = np.array([0.4, 0.4, 0.2])
_WALK = 0.7  # the random walk's step, as a part of the trend's deviation
_OWN_EFFECTS = np.array([0.2, 0.35, 0.45])  # the standard deviation of a unit's own effect, with each trend
_ROW_VARIANCE = 2.2  # times 1 / rows: the variance of a sample quantile, averaged over a box plot


@dataclass(frozen=True)
class Effects:
    """For each of the scenarios, a shift for each octave and the standard deviation of a unit's own shift."""

    scenarios: Scenarios
    shifts: Floats
    own: Floats

    def gaps(self, cap: float, regions: int) -> tuple[Floats, Floats]:
        """For each scenario, the mean of plain − weighted over the regions, and its variance from region to region."""
        units, sizes = self.scenarios.units, self.scenarios.sizes
        plain, weighted = (_parts(units, np.minimum(sizes, most)) for most in (np.inf, cap))
        moved = plain - weighted  # what one unit's part of the whole falls by
        # A unit is more of the regions where it works than of the whole, and its rows there are only a sample.
        variances = self.own[:, None] ** 2 * np.sqrt(regions) + _ROW_VARIANCE * regions / sizes
        return (units * moved * self.shifts).sum(axis=1), (units * moved**2 * variances).sum(axis=1)


def effects(below: Floats, above: Floats, deviation: float, guesses: Scenarios, random: np.random.Generator) -> Effects:
    """Draw from the posterior, given the noisy units below and above the cut in each octave."""
    units, octaves = guesses.units, np.arange(len(below))
    typical = np.median(units, axis=0)
    rate = float(np.clip((typical @ above) / max(float(typical @ (below + above)), 1e-9), 0.01, 0.99))
    excess = (1 - rate) * above - rate * below  # 0 where an octave is like the rest
    gains = units * np.exp(-(ndtri(rate) ** 2) / 2) / np.sqrt(2 * np.pi)  # in `excess`, for a shift of 1
    # The cut's own place is a shift of all octaves, which changes no gap.
    centred = octaves - typical @ octaves / max(typical.sum(), 1)
    shape = np.outer(centred, centred) + _WALK**2 * np.minimum.outer(octaves, octaves)
    priors = _TRENDS[:, None, None] ** 2 * shape + 1 + 1e-9 * np.eye(len(octaves))
    noises = deviation**2 * ((1 - rate) ** 2 + rate**2) + 1e-6 + units * rate * (1 - rate) * (0.2 + 0.8 / guesses.sizes)
    seen = np.flatnonzero(units.any(axis=0))
    gains, noises, excess = gains[:, seen], noises[:, seen], excess[seen]

    covariances = gains[:, None, :, None] * priors[:, seen[:, None], seen] * gains[:, None, None, :]
    covariances += noises[:, None, :, None] * np.eye(len(seen))
    misfits = np.linalg.solve(covariances, excess) @ excess + np.linalg.slogdet(covariances)[1]
    chosen = np.argmax(np.log(_TREND_CHANCES) - misfits / 2 + random.gumbel(size=misfits.shape), axis=1)
    # Matheron's rule: draw from the prior, then correct the draw by what it would have measured.
    drawn = np.einsum("sij,sj->si", np.linalg.cholesky(priors)[chosen], random.normal(size=units.shape))
    missed = excess - gains * drawn[:, seen] - np.sqrt(noises) * random.normal(size=gains.shape)
    pulls = gains * np.linalg.solve(covariances[np.arange(len(units)), chosen], missed[..., None])[..., 0]
    return Effects(guesses, drawn + np.einsum("sij,sj->si", priors[chosen][:, :, seen], pulls), _OWN_EFFECTS[chosen])


def _parts(units: Floats, weights: Floats) -> Floats:
    """One unit's part of its scenario's whole weight, in each octave."""
    return np.asarray(weights / np.maximum((units * weights).sum(axis=1, keepdims=True), 1))
