"""Drawing with a borrowed prior, and turning each draw into published figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from veilmark_engine.calibration.result import Calibration
from veilmark_engine.quantiles.borrowing import errors
from veilmark_engine.quantiles.borrowing.candidates import candidates
from veilmark_engine.quantiles.borrowing.guess import Guess, Known, guess_from
from veilmark_engine.quantiles.curve import USUAL_SPREAD, Curve, LogScale
from veilmark_engine.quantiles.intervals import value_intervals
from veilmark_engine.quantiles.joint import Candidates, Draw, JointQuantiles, Regions
from veilmark_engine.quantiles.limits import COUNT_SHARE, ROUGH_SHARE
from veilmark_engine.quantiles.margins import Margins
from veilmark_engine.quantiles.strays import USUAL_NATS
from veilmark_engine.weights import Floats

Flags = NDArray[np.bool_]

# With this many nats beyond its most central quantile, a region is drawn as well without candidates as with them.
_ALONE_NATS = 22.0
_UNGUIDED_ERROR = 3.0  # in normal scores, of the position of a region that has no parent and no past
_FURTHEST_STRAY = 1.35  # times as far from its neighbour as the other figures suggest
_NEARLY_ALL = 0.95  # a selection that is believed this much is left alone, so that it stays on a tie


class Estimate(NamedTuple):
    """One region's result, with one entry for each quantile. A value that is withheld is NaN."""

    values: Floats
    margins: Floats
    low: Floats
    high: Floats
    estimated: Flags  # where the value rests more on the prior than on the region's rows


@dataclass(frozen=True)
class BorrowedQuantiles:
    """The joint mechanism, in which a region with a small noisy count selects among candidates from its prior."""

    mechanism: JointQuantiles
    weighed: bool = True  # whether any row can weigh less than 1
    calibration: Calibration | None = None
    # Whether the range of the values was sought in the data. It may then be missing or wrong, so the grid's prior
    # alone is nothing to rest a figure on.
    sought_range: bool = False

    def draw(self, histograms: Regions, known: Sequence[Known]) -> list[Estimate]:
        joint = self.mechanism
        guess = cache(lambda region, count: guess_from(known[region], joint.grid, self._levels, count, self._spread))

        def is_alone(region: int, count: float) -> bool:
            return count >= self.alone_from or self._has_no_prior(guess(region, count))

        def offer(region: int, count: float) -> Candidates | None:
            if is_alone(region, count):
                return None
            return candidates(joint.grid, joint.likely, joint.quantiles, guess(region, count), count * self._rate)

        estimates = []
        for region, drawn in enumerate(joint.draw(histograms, offer)):
            if drawn.large or is_alone(region, drawn.count):
                estimates.append(self._drawn_alone(drawn, partial(guess, region, drawn.count)))
            else:
                estimates.append(self._selected(drawn, guess(region, drawn.count)))
        return estimates

    @cached_property
    def alone_from(self) -> float:
        """The noisy count from which a region is drawn as it would be without borrowing."""
        return _ALONE_NATS / float(self._to_nearer_end.max()) / self._rate

    def _has_no_prior(self, guess: Guess | None) -> bool:
        """Candidates would then lie anywhere within the widest bounds, and hardly ever near the data."""
        return guess is None and self.sought_range and self.mechanism.likely is None

    def _selected(self, drawn: Draw, guess: Guess | None) -> Estimate:
        grid, nats, scores = self.mechanism.grid, drawn.count * self._rate, ndtri(self._levels)
        values, error = grid.values(drawn.points.cells), guess.error if guess else _UNGUIDED_ERROR
        scale = guess.scale if guess else LogScale.for_values(values, grid)
        if guess and (believed := errors.believed_part(nats, error)) < _NEARLY_ALL:
            values = self._on_grid(scale, believed * scale.logs(values) + (1 - believed) * guess.curve.at(scores))
        below, above = np.hypot(errors.reach(self._levels, nats, error), self._gaps(drawn))
        curve = Curve(scores, scale.logs(values), self._spread)
        low, high = self._on_grid(scale, curve.at(scores - below)), self._on_grid(scale, curve.at(scores + above))
        margins, estimated = errors.margins(self._levels, nats, error), self._to_nearer_end * nats < USUAL_NATS
        estimated |= guess is None and self.sought_range
        return Estimate(values, margins, np.minimum(low, values), np.maximum(high, values), estimated)

    def _drawn_alone(self, drawn: Draw, guess: Callable[[], Guess | None]) -> Estimate:
        joint = self.mechanism
        values, (margins, doubtful) = joint.grid.values(drawn.points.cells), self._margins.of_draw(drawn)
        if doubtful.any() and self._has_no_prior(guess()):
            values = np.where(doubtful, np.nan, values)
        elif doubtful.any():
            values = self._pulled_in(values, doubtful, guess())
        gap_ranks = ndtr(ndtri(self._levels) + self._gaps(drawn) * [[-1], [1]]) - self._levels
        below, above = np.hypot(margins, 100 * gap_ranks)
        low, high = value_intervals(joint.grid, joint.quantiles, values, below, above, self._spread)
        return Estimate(values, margins, low, high, doubtful)

    def _pulled_in(self, values: Floats, doubtful: Flags, guess: Guess | None) -> Floats:
        """Bring values that may lie beyond the data near to where the region's other values and the guess put them."""
        scores, trusted = ndtri(self._levels), ~doubtful | (np.arange(len(values)) == self._to_nearer_end.argmax())
        scale = guess.scale if guess else LogScale.for_values(values[trusted], self.mechanism.grid)
        logs, anchors = scale.logs(values), np.clip(scores, scores[trusted].min(), scores[trusted].max())
        own = Curve(scores[trusted], logs[trusted], self._spread)
        curves = [*([own] if trusted.sum() > 1 or not guess else []), *([guess.curve] if guess else [])]
        furthest = _FURTHEST_STRAY * np.mean([np.abs(each.at(scores) - each.at(anchors)) for each in curves], axis=0)
        pulled = np.clip(logs, own.at(anchors) - furthest, own.at(anchors) + furthest)
        return np.sort(np.where(trusted, values, self._on_grid(scale, pulled)))

    def _on_grid(self, scale: LogScale, logs: Floats) -> Floats:
        grid = self.mechanism.grid
        return grid.values(grid.cells(scale.values(logs)))

    def _gaps(self, drawn: Draw) -> Floats:
        return errors.gaps(self._levels, drawn.count, self.calibration, weighed=self.weighed)

    @property
    def _spread(self) -> float:
        return (self.calibration and self.calibration.spread) or USUAL_SPREAD

    @cached_property
    def _margins(self) -> Margins:
        return Margins(self.mechanism)

    @cached_property
    def _levels(self) -> Floats:
        return np.array(self.mechanism.quantiles)

    @cached_property
    def _to_nearer_end(self) -> Floats:
        return np.minimum(self._levels, 1 - self._levels)

    @cached_property
    def _rate(self) -> float:
        return self.mechanism.rate(1 - ROUGH_SHARE - COUNT_SHARE)
