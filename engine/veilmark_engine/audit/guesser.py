"""Learning to tell two datasets apart by their draws. A poor guesser gives a weak bound, never a false one."""

from dataclasses import dataclass

import numpy as np

from veilmark_engine.audit.bounds import Counts, chances, loss
from veilmark_engine.weights import Floats, Ints

# One array for each published table, of shape (draws, regions, features). A table's regions are treated alike.
Draws = list[Floats]

_MOST_PIECES = 24
_FIRST_RIDGE, _RIDGES = 50.0, (1.0, 1e9)
_REFITS = 20
_THRESHOLDS = 60


@dataclass(frozen=True)
class Guesser:
    """Guesses which dataset a draw came from, by whether the draw's score passes a threshold.

    The score should rank draws as their likelihood ratio does. It is a sum of piecewise linear functions, one for each
    feature, fitted by ridge regression to which dataset each draw came from.
    """

    knots: list[list[Floats]]  # by table and feature
    coefficients: Floats
    threshold: float
    suspects_unit: bool  # the event is the likelier with the unit, or else without it

    @classmethod
    def learn(cls, without: Draws, with_unit: Draws, draws: int, risk: float, *, zcdp: bool = False) -> "Guesser":
        """Fit the score, and choose the threshold that should prove most at this `risk` from `draws` new draws."""
        both = [np.concatenate(pair) for pair in zip(without, with_unit, strict=True)]
        knots = [[_knots(table[..., feature]) for feature in range(table.shape[-1])] for table in both]
        widths = [len(edges) - 1 for table in knots for edges in table]
        labels = np.repeat([-1.0, 1.0], len(without[0]))
        coefficients, scores = _fit(_ramps(both, knots), labels, np.repeat(np.arange(len(widths)), widths))
        absent, present = np.split(scores, 2)
        upper_gain, upper = _best_threshold(present, absent, draws, risk, zcdp)
        lower_gain, lower = _best_threshold(-absent, -present, draws, risk, zcdp)
        if upper_gain >= lower_gain:
            return cls(knots, coefficients, upper, suspects_unit=True)
        return cls(knots, -coefficients, lower, suspects_unit=False)

    def count(self, without: Draws, with_unit: Draws) -> Counts:
        """How often the event happens in as many fresh draws from each dataset."""
        absent, present = (
            int(np.count_nonzero(_ramps(draws, self.knots) @ self.coefficients > self.threshold))
            for draws in (without, with_unit)
        )
        hits, false_alarms = (present, absent) if self.suspects_unit else (absent, present)
        return Counts(hits, false_alarms, len(without[0]))


def _knots(values: Floats) -> Floats:
    pieces = int(np.clip(values.size ** (1 / 3), 2, _MOST_PIECES))
    return np.unique(np.quantile(values, np.linspace(0, 1, pieces + 1), method="nearest"))


def _ramps(draws: Draws, knots: list[list[Floats]]) -> Floats:
    """For each draw, how far each feature has risen between each two knots, summed over the regions."""
    columns = [
        np.clip((table[..., feature, None] - edges[:-1]) / np.diff(edges), 0, 1).sum(axis=1)
        for table, table_knots in zip(draws, knots, strict=True)
        for feature, edges in enumerate(table_knots)
    ]
    return np.concatenate(columns, axis=1)


def _fit(ramps: Floats, labels: Floats, feature_of: Ints) -> tuple[Floats, Floats]:
    """The coefficients, and each draw's score as it would be had that draw been left out of the fit.

    Each feature has its own ridge, set by MacKay's rule, which silences the features that tell nothing.
    """
    centred = ramps - ramps.mean(axis=0)
    gram, ridges = centred.T @ centred, np.full(ramps.shape[1], _FIRST_RIDGE)
    for _ in range(_REFITS):
        inverse = np.linalg.inv(gram + np.diag(ridges))
        coefficients = inverse @ (centred.T @ labels)
        freedom, size = (np.bincount(feature_of, each) for each in (1 - ridges * np.diag(inverse), coefficients**2))
        ridges = np.clip(freedom / np.maximum(size, 1e-30), *_RIDGES)[feature_of]
    leverage = ((centred @ inverse) * centred).sum(axis=1)
    return coefficients, ramps @ coefficients - (labels - centred @ coefficients) * leverage / (1 - leverage)


def _best_threshold(higher: Floats, lower: Floats, draws: int, risk: float, zcdp: bool) -> tuple[float, float]:
    """The largest bound that these scores promise at any threshold, and that threshold."""
    scores = np.unique(np.quantile(np.concatenate([higher, lower]), np.linspace(0, 1, _THRESHOLDS), method="nearest"))
    thresholds = np.append((scores[:-1] + scores[1:]) / 2, scores[-1])
    hits, false_alarms = (
        1 - np.searchsorted(np.sort(side), thresholds, "right") / len(side) for side in (higher, lower)
    )
    losses = loss(*chances(hits * draws, false_alarms * draws, draws, risk), zcdp=zcdp)
    if losses.max() <= 0:  # too few draws to prove anything yet, so take the widest lead, and rank it below any proof
        losses = hits - false_alarms - 2
    return float(losses.max()), float(thresholds[losses.argmax()])
