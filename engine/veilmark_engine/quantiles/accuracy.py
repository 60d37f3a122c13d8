"""How far the joint mechanism's ranks stray. It is worked out from public figures and the noisy count alone."""

import math
from dataclasses import dataclass

import numpy as np

from veilmark_engine.quantiles.limits import to_nearer_end
from veilmark_engine.weights import Floats

# The parts of the 90th-percentile rank error, set by simulation with room for data that fill little of their bounds.
_SELECTION_NATS = 7.2
_MANY_QUANTILES = 25  # beyond which the gaps' errors add up to more
_HALF_A_ROW = 0.5
# The empty space beyond the data has much of the prior, and often captures a quantile this near to it.
_CAPTURE_NATS = 11.0
# The noisy count falls further than this many deviations short in at most 3% of draws.
RELIABLY = 2.0
# Distinct values need 2. Rounded ones need more, as the empty space between ties draws points aside.
_UNSTEERED_DEVIATIONS = 2.8


@dataclass(frozen=True)
class Accuracy:
    quantiles: tuple[float, ...]  # increasing
    rate: float
    count_deviation: float
    steered: bool = True  # by the count, which otherwise only turns errors in weight into points

    def margins(self, count: float) -> Floats:
        """The 90% bound on each rank error, in percentile points, rounded up to three digits."""
        points = 100 * self._error / max(count, self._error)
        scale = 10.0 ** (2 - math.floor(math.log10(points)))
        nearer = self._to_nearer_end
        at_least = np.where(nearer / 100 * count * self.rate < _CAPTURE_NATS, nearer, 0.0)
        margins: Floats = np.clip(math.ceil(points * scale) / scale, at_least, 100 - nearer)
        return margins

    def weight_for(self, margin: float, *, reliably: bool = False) -> float:
        """The total weight beyond which margins are below this many points: typically, or in nearly every draw."""
        uncaptured = [_CAPTURE_NATS / self.rate / nearer for nearer in self._to_nearer_end.tolist() if nearer >= margin]
        weight: float = 100 * max([self._error / margin, *uncaptured])
        return weight + (RELIABLY * self.count_deviation if reliably else 0)

    @property
    def _to_nearer_end(self) -> Floats:
        return np.array([to_nearer_end(quantile) for quantile in self.quantiles])

    @property
    def _error(self) -> float:
        """In weight. An error in the count is shared out among the gaps, and the widest can take most of it."""
        if not self.steered:
            return _UNSTEERED_DEVIATIONS * self._unsteered_deviation + _HALF_A_ROW
        selection = _SELECTION_NATS / self.rate * max(1, len(self.quantiles) / _MANY_QUANTILES) ** 0.25
        widest = float(np.diff([0, *self.quantiles, 1]).max())
        return math.hypot(selection, max(0.5, 0.8 * widest) * self.count_deviation) + _HALF_A_ROW

    @property
    def _unsteered_deviation(self) -> float:
        """Of the worst point, if each gap had Laplace noise of scale 2 / rate. The true law is a little tighter."""
        levels, gaps_below = np.array(self.quantiles), np.arange(1, len(self.quantiles) + 1)
        terms = (1 - levels) ** 2 * gaps_below + levels**2 * gaps_below[::-1]
        return math.sqrt(8 * terms.max()) / self.rate
