"""What published figures suggest about a region, before its own rows are used.

Errors are in normal scores: an error of 1 moves a median to the region's 84th percentile.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from veilmark_engine.quantiles.curve import Curve, LogScale
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.weights import Floats

NORMAL_90 = 1.645
# A parent's spread holds both the spread within its regions and the differences between them.
_SPREAD_WITHIN = 0.75  # of the parent's
BETWEEN_REGIONS = 0.85  # the deviation of a region's median from its parent's
_DRIFT = 0.08  # of a region's median in a month, as a random walk, apart from its parent's movement
# A parent's margin follows its count, which is very noisy at a small share. It is seldom really this far off.
_WORST_PARENT = 0.5
_FEWEST_ROWS = 4.0
_WIDEST_MARGIN = 0.998  # of the room that a quantile has


@dataclass(frozen=True)
class Figures:
    """The quantiles that one run published for one region. None of the values is missing."""

    quantiles: Floats
    values: Floats
    margins: Floats

    def curve(self, scale: LogScale, spread: float) -> Curve:
        return Curve(ndtri(self.quantiles), scale.logs(self.values), spread)

    @property
    def error(self) -> float:
        """The standard deviation that the most central quantile's margin stands for."""
        central = int(np.abs(self.quantiles - 0.5).argmin())
        level = min(self.quantiles[central], 1 - self.quantiles[central])
        reach = level + min(self.margins[central] / 100, _WIDEST_MARGIN * (1 - level))
        return max(float(ndtri(reach) - ndtri(level)) / NORMAL_90, 1e-9)


@dataclass(frozen=True)
class Past:
    months_ago: int
    own: Figures
    parent: Figures | None


@dataclass(frozen=True)
class Known:
    """The noisy output that a region may borrow from. All of it comes from the same tier."""

    parent: Figures | None = None
    past: Sequence[Past] = ()


@dataclass(frozen=True)
class Guess:
    scale: LogScale
    curve: Curve
    error: float  # of the curve's position


def guess_from(known: Known, grid: Grid, quantiles: Floats, count: float, spread: float) -> Guess | None:
    """The parent's figures and the region's earlier ones, averaged by their precision. None if there are neither.

    `spread` is the deviation of the values' logarithms, for figures that hold only one quantile.
    """
    sources = [*([known.parent] if known.parent else []), *(past.own for past in known.past)]
    if not sources:
        return None
    scale = LogScale.for_values(np.concatenate([each.values for each in sources]), grid)
    scores = np.union1d(ndtri(quantiles), [-1.0, 0.0, 1.0])
    # The variance of a median of this many rows about the level that they come from.
    sampling = math.pi / 2 / max(count, _FEWEST_ROWS)
    curves, precisions = [], []
    if known.parent:
        curves.append(known.parent.curve(scale, spread).at(_SPREAD_WITHIN * scores))
        precisions.append(1 / (BETWEEN_REGIONS**2 + (min(known.parent.error, _WORST_PARENT) / _SPREAD_WITHIN) ** 2))
    for past in known.past:
        # Only the part of an earlier figure's precision that its own rows gave it is new; the rest was its prior's.
        own_precision = max(1 / past.own.error**2 - 1 / (2 * BETWEEN_REGIONS**2), 0.01)
        curves.append(
            past.own.curve(scale, spread).at(scores) + _parent_movement(past.parent, known.parent, scale, spread)
        )
        precisions.append(1 / (1 / own_precision + sampling + _DRIFT**2 * past.months_ago))
    error = math.sqrt(1 / sum(precisions) + (sampling + _DRIFT**2 if known.past else 0))
    return Guess(scale, Curve(scores, np.average(curves, axis=0, weights=precisions)), error)


def _parent_movement(then: Figures | None, now: Figures | None, scale: LogScale, spread: float) -> float:
    """How far the parent's middle has moved, in logs, less what its noise could explain."""
    if then is None or now is None:
        return 0.0
    middle, curve = np.array([-0.5, 0.0, 0.5]), now.curve(scale, spread)
    movement = float((curve.at(middle) - then.curve(scale, spread).at(middle)).mean())
    noise = curve.spread * math.hypot(then.error, now.error)
    return movement * (1 - (noise / movement) ** 2) if abs(movement) > noise else 0.0
