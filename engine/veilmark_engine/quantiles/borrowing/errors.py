"""How far a selected candidate may be off, in normal scores. The constants were set by simulation."""

import numpy as np
from scipy.special import ndtr, ndtri

from veilmark_engine.calibration.result import Calibration
from veilmark_engine.quantiles.borrowing.guess import BETWEEN_REGIONS, NORMAL_90
from veilmark_engine.weights import Floats

_SELECTION_ERROR = 4.6  # divided by a region's nats, the error in position that its rows alone would leave
_SHAPE_ERROR = 0.37  # for each unit of a quantile's normal score
_EXTRA_NATS = 3.0  # a count that came out near zero must not throw the region's rows away
_NATS_IN_DOUBT = 5.0  # a count that came out high may hide a region of very few rows, whose ranks move in large steps
_FEWEST_ROWS = 4.0
# A plain quantile falls between two rows, which adds this variance divided by the count squared.
_BETWEEN_ROWS = 3.0
# Very uneven weights move a quantile by chance, with this variance divided by the count.
_UNEVEN_WEIGHTS = 1.0


def reach(quantiles: Floats, nats: float, prior_error: float) -> Floats:
    """For each quantile, a 90% bound on the distance to the weighted one."""
    # The selection is a sample from the posterior, which doubles the posterior's variance.
    position = 2 / (1 / prior_error**2 + (max(nats, 0.0) / _SELECTION_ERROR) ** 2)
    scores = ndtri(quantiles)
    from_the_centre = scores - np.average(scores, weights=np.minimum(quantiles, 1 - quantiles))
    return np.asarray(NORMAL_90 * np.sqrt(position + (_SHAPE_ERROR * from_the_centre) ** 2))


def margins(quantiles: Floats, nats: float, prior_error: float = BETWEEN_REGIONS) -> Floats:
    """Such bounds in percentile points, towards the middle where ranks move most, rounded up to a hundredth.

    They give no credit for a region's past, so that later runs can read from them what this run's rows were worth.
    """
    reaches = reach(quantiles, nats - _NATS_IN_DOUBT, max(prior_error, BETWEEN_REGIONS))
    to_nearer_end = np.minimum(quantiles, 1 - quantiles)
    return np.asarray(np.ceil(10_000 * (ndtr(ndtri(to_nearer_end) + reaches) - to_nearer_end)) / 100)


def believed_part(nats: float, prior_error: float) -> float:
    """The part of a selection's departure from its guess that is real, if both errors were normal."""
    noise = (_SELECTION_ERROR / (max(nats, 0.0) + _EXTRA_NATS) / prior_error) ** 2
    return (1 + noise) / (1 + noise + noise**2)


def gaps(quantiles: Floats, count: float, calibration: Calibration | None, *, weighed: bool) -> Floats:
    """Two rows, for below and above: a bound on the distance from each weighted quantile to the plain one."""
    uneven = min(1.0, 1 / max(calibration.kept, 0.5) - 1) if calibration else float(weighed)
    rows = max(count, _FEWEST_ROWS)
    variance = (uneven * _UNEVEN_WEIGHTS / rows + _BETWEEN_ROWS / rows**2) * (1 + ndtri(quantiles) ** 2 / 2)
    steady = np.abs(calibration.gap if calibration else (0.0, 0.0))[:, None]
    return np.asarray(np.hypot(NORMAL_90 * np.sqrt(variance), steady))
