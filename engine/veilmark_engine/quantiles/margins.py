"""How far the joint mechanism's ranks may be off. It uses only the spec and what was drawn."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veilmark_engine import noise
from veilmark_engine.quantiles.joint import Draw, JointQuantiles
from veilmark_engine.quantiles.limits import COUNT_SHARE, MOST_AT_ONCE, ROUGH_SHARE, to_nearer_end
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.quantiles.strays import USUAL_NATS, strays
from veilmark_engine.weights import Floats

# The parts of the 90th-percentile rank error, set by simulation with room for data that fill little of their bounds.
_SELECTION_NATS = 7.2
_MANY_QUANTILES = 25  # beyond which the gaps' errors add up to more
_HALF_A_ROW = 0.5
# No gap shows when all of a region's points have strayed to one side of its data, so that must cost this much.
_ALL_STRAY_NATS = 28.0
_BESIDE_A_STRAY = 1.5  # times as wide are the other margins, since a stray point pulls its neighbours outwards
# A noisy count falls short by more than this many standard deviations in at most 3% of draws.
RELIABLE_DEVIATIONS = 2.0
# Just above the size at which a quantile is believed, a wide gap beside it often has it taken for a stray.
_ROOM_FOR_WIDE_GAPS = 1.3
# In a large region. Distinct values need 2; rounded ones need more, as the empty cells between ties attract points.
_LARGE_DEVIATIONS = 2.8


@dataclass(frozen=True)
class _Noise:
    """The noise in one kind of region, large or small."""

    rate: float
    count_deviation: float
    error: float  # the 90th percentile of the rank error, in weight


@dataclass(frozen=True)
class Margins:
    """90% bounds on the rank errors, in percentile points."""

    mechanism: JointQuantiles

    def of_draw(self, drawn: Draw) -> tuple[Floats, NDArray[np.bool_]]:
        """Each quantile's margin, and whether it may lie beyond the data. The margin then reaches 0 or 100."""
        joint, kind = self.mechanism, self._large if drawn.large else self._small
        prior, levels = prior_for(joint.grid, joint.likely), np.array(joint.quantiles)
        strayed = strays(joint.grid, prior, levels, drawn.points.cells, drawn.count * kind.rate)
        too_near = drawn.count * kind.rate < self._nats_needed
        widening = _BESIDE_A_STRAY if (strayed & ~too_near).any() else 1.0
        return self._margins(widening * kind.error, drawn.count, strayed | too_near), strayed | too_near

    def of(self, count: float, *, large: bool) -> Floats:
        """The margins for a noisy count, if no value looks stray."""
        kind = self._large if large else self._small
        return self._margins(kind.error, count, count * kind.rate < self._nats_needed)

    def _margins(self, error: float, count: float, beyond_the_data: NDArray[np.bool_]) -> Floats:
        """Rounded up to three digits."""
        points, nearer = 100 * error / max(count, error), self._to_nearer_end
        scale = 10.0 ** (2 - math.floor(math.log10(points)))
        at_least = np.where(beyond_the_data, nearer, 0.0)
        return np.asarray(np.clip(math.ceil(points * scale) / scale, at_least, 100 - nearer))

    def expected(self, weight: float) -> Floats:
        """The margins of a region whose counts both come out at its true weight."""
        return self.of(weight, large=weight >= self.mechanism.large_from)

    def weight_for(self, margin: float, *, reliably: bool = False) -> float:
        """The total weight beyond which margins are below this many points: typically, or in nearly every draw."""
        large_from = self.mechanism.large_from + (RELIABLE_DEVIATIONS * self._large.count_deviation if reliably else 0)
        if (large := self._weight_for(margin, self._large, reliably)) > large_from:
            return large
        return min(large_from, self._weight_for(margin, self._small, reliably))

    def _weight_for(self, margin: float, kind: _Noise, reliably: bool) -> float:
        deviations, room = (RELIABLE_DEVIATIONS, _ROOM_FOR_WIDE_GAPS) if reliably else (0, 1)
        staying_inside = room * self._nats_needed[self._to_nearer_end >= margin] / kind.rate
        return float(staying_inside.max(initial=100 * kind.error / margin) + deviations * kind.count_deviation)

    @cached_property
    def _nats_needed(self) -> Floats:
        """For each quantile, the size of region below which it often strays beyond the data, whatever its value."""
        levels = self.mechanism.quantiles
        return np.maximum(100 * USUAL_NATS / self._to_nearer_end, _ALL_STRAY_NATS / min(1 - levels[0], levels[-1]))

    @cached_property
    def _to_nearer_end(self) -> Floats:
        return np.array([to_nearer_end(quantile) for quantile in self.mechanism.quantiles])

    @cached_property
    def _small(self) -> _Noise:
        """An error in the count is shared out among the gaps, and the widest can take most of it."""
        mechanism, points = self.mechanism, len(self.mechanism.quantiles)
        rate = mechanism.rate((1 - ROUGH_SHARE - COUNT_SHARE) / (1 if points <= MOST_AT_ONCE else 2))
        deviation = noise.deviation(mechanism.max_weight, mechanism.budget.share(COUNT_SHARE))
        selection = _SELECTION_NATS / rate * max(1, points / _MANY_QUANTILES) ** 0.25
        of_the_count = max(0.5, 0.8 * float(mechanism.shares.max())) * deviation
        return _Noise(rate, deviation, math.hypot(selection, of_the_count) + _HALF_A_ROW)

    @cached_property
    def _large(self) -> _Noise:
        """The worst point's error if each gap had Laplace noise of scale 2 / rate. The true law is a little tighter."""
        mechanism, rate = self.mechanism, self.mechanism.rate(1 - ROUGH_SHARE)
        levels, gaps_below = np.array(mechanism.quantiles), np.arange(1, len(mechanism.quantiles) + 1)
        terms = (1 - levels) ** 2 * gaps_below + levels**2 * gaps_below[::-1]
        deviation = noise.deviation(mechanism.max_weight, mechanism.budget.share(ROUGH_SHARE))
        return _Noise(rate, deviation, _LARGE_DEVIATIONS * math.sqrt(8 * terms.max()) / rate + _HALF_A_ROW)
