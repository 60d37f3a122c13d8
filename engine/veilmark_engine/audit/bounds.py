"""What one event's frequency on two neighbouring datasets proves about a mechanism."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainccinv, betaincinv

from veilmark_engine.weights import Floats

_ORDERS = 1 + np.geomspace(1e-3, 1e3, 61)  # of Rényi divergence; any of them gives a valid bound


@dataclass(frozen=True)
class Counts:
    """An event happened `hits` times in `draws` on one dataset, and `false_alarms` times in as many on the other."""

    hits: int
    false_alarms: int
    draws: int


def least_loss(counts: Counts, risk: float, *, zcdp: bool = False) -> float:
    """A lower bound on the mechanism's true ε, or ρ, that is wrong with a chance of at most `risk`.

    The event must have been fixed before these draws were made.
    """
    often, seldom = chances(counts.hits, counts.false_alarms, counts.draws, risk)
    return max(0.0, float(loss(often, seldom, zcdp=zcdp)))


def chances(hits: ArrayLike, false_alarms: ArrayLike, draws: int, risk: float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's exact limits: a lower one for the chance of a hit, an upper one for a false alarm."""
    hits, false_alarms = np.asarray(hits), np.asarray(false_alarms)
    often = np.where(hits > 0, betaincinv(hits, draws - hits + 1, risk / 2), 0.0)
    seldom = np.where(false_alarms < draws, betainccinv(false_alarms + 1, draws - false_alarms, risk / 2), 1.0)
    return often, seldom


def loss(often: Floats, seldom: Floats, *, zcdp: bool) -> Floats:
    """The least ε or ρ that lets one event have these two chances. It is negative where `often` is the smaller.

    Pure DP bounds their ratio by exp(ε). zCDP bounds the Rényi divergence of order α by αρ, and reducing a draw to
    whether the event happened cannot raise a divergence.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.log(often) - np.log(seldom)
        if not zcdp:
            return np.asarray(ratio)
        happens = np.log(often)[..., None] + (_ORDERS - 1) * ratio[..., None]
        does_not = _ORDERS * np.log1p(-often)[..., None] - (_ORDERS - 1) * np.log1p(-seldom)[..., None]
        rho = (np.logaddexp(happens, does_not) / (_ORDERS * (_ORDERS - 1))).max(axis=-1)
    return np.where(often > seldom, rho, often - seldom)
