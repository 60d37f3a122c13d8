"""A smooth distribution through a few published quantiles."""

from dataclasses import dataclass

import numpy as np

from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.weights import Floats

# The standard deviation of the values' logarithms, assumed where no quantiles show the spread.
USUAL_SPREAD = 0.7
_LARGEST_LOG = 500.0  # keeps sinh finite; it is far beyond any bounds


@dataclass(frozen=True)
class LogScale:
    """asinh(value / knee): a logarithm for sizes well above the knee, which passes smoothly through zero."""

    knee: float

    @classmethod
    def for_values(cls, values: Floats, grid: Grid) -> "LogScale":
        """Logarithmic across values of one sign, and nearly linear across those that reach zero."""
        one_sign = (values > 0).all() or (values < 0).all()
        return cls(float(np.abs(values).min() / 10 if one_sign else np.abs(values).max(initial=float(grid.unit))))

    def logs(self, values: Floats) -> Floats:
        return np.asarray(np.arcsinh(values / self.knee))

    def values(self, logs: Floats) -> Floats:
        return np.asarray(self.knee * np.sinh(np.clip(logs, -_LARGEST_LOG, _LARGEST_LOG)))


@dataclass(frozen=True)
class Curve:
    """Log values against normal scores, which are Φ⁻¹ of ranks. A lognormal distribution is a straight line."""

    scores: Floats  # increasing
    logs: Floats
    lone_slope: float = USUAL_SPREAD  # used if there is only one point

    def at(self, scores: Floats) -> Floats:
        """Interpolate between the points. Past each end, continue at the slope of the half of them on that side."""
        x, y, inner = self.scores, self.logs, len(self.scores) // 2
        if len(x) == 1:
            return np.asarray(y[0] + self.lone_slope * (scores - x[0]))
        first, last = (y[inner] - y[0]) / (x[inner] - x[0]), (y[-1] - y[-1 - inner]) / (x[-1] - x[-1 - inner])
        beyond = first * np.minimum(scores - x[0], 0) + last * np.maximum(scores - x[-1], 0)
        return np.asarray(np.interp(scores, x, y) + beyond)

    @property
    def spread(self) -> float:
        """The slope across the middle two thirds, which for a lognormal distribution is the deviation of the logs."""
        return float(np.diff(self.at(np.array([-1.0, 1.0])))[0] / 2)
