"""The first round for sums, means and ratios: their caps or bounds, and what those probably change.

Each function spends its curator's whole budget. `noise` is the mean absolute noise on a part at a cap of 1, added up
over the groups of the finest level. `earlier` is the choice of the period before, which is kept if it still fits.
"""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from veilmark_engine.calibration.choice import best_cap, scenario_generator
from veilmark_engine.calibration.effects import Effects, effects
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.result import Calibration, Leans
from veilmark_engine.calibration.sizes import Scenarios, scenarios
from veilmark_engine.calibration.totals import choose_for_totals
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.totals import first_round
from veilmark_engine.totals.figures import UNKNOWN_GAP
from veilmark_engine.totals.first_round import OCTAVES, SMALLEST
from veilmark_engine.weights import Floats

_SIGNS, _QUOTIENT, _DISTANCE = Fraction(8, 100), Fraction(22, 100), Fraction(12, 100)  # of the first round's budget
_VISIBLE = 4.0  # deviations of the noise, below which a count may be noise alone
_PLAIN, _SPARE_OCTAVES = 14.0, 7  # four octaves together plainly hold units at so many deviations
_ALL = slice(0, None)
_TIMES_THE_CLAMPED = 3.0  # large values gather in a few groups, which then lose this many times the average
_WIDEST_GAP = 0.9 * UNKNOWN_GAP
_SAME_QUOTIENT = 1.3
_TAIL = 0.04  # of the gap's scenarios, left out on each side
_DOMINATED_KEPT, _DOMINATED_GAP, _SURE = 0.8, 0.1, 0.85


def calibrate_sum(
    curator: Curator[Pooled], *, noise: float, groups: int, cap: float | None, earlier: Calibration | None
) -> Calibration:
    """`gap` is what the cap may take from the negative and from the positive values. `cap` is a stated one."""
    negative = _negative_part(curator)
    deviation, units = curator.deviation(1, curator.left), first_round.count_sizes(curator, curator.left)
    found = _choose(units, deviation, noise, earlier.cap if earlier else None, cap)
    # Where signs cancel, a sum is smaller than the amounts that the cap takes its part of.
    sizes = np.minimum(SMALLEST * 2.0 ** np.arange(OCTAVES) * 0.7, found.cap)
    cancelled = 2 * min(negative, 1 - negative) * float(_visible(units, deviation) @ sizes)
    leans: Leans = "low" if negative < 0.3 else "high" if negative > 0.7 else None
    gap = (-found.gap[1] * min(1, 2 * negative), found.gap[1] * min(1, 2 - 2 * negative))
    return replace(found, gap=gap, typical=cancelled / groups, leans=leans if found.dominated else None)


def with_bounds(
    curator: Curator[Pooled], rows: Calibration, grid: Grid, *, noise: float, cap: int, earlier: Calibration | None
) -> Calibration:
    """A mean's calibration, with bounds from zero that weigh what they clamp against the noise, at this cap on rows."""
    deviation, sides = (
        curator.deviation(1, curator.left),
        first_round.count_magnitudes(curator, curator.left, grid, cap),
    )
    seen = [float(_visible(side, deviation).sum()) for side in sides]
    flipped = seen[1] > seen[0]
    usual, rare = sides[::-1] if flipped else sides
    both = min(seen) > max(2 * _VISIBLE * deviation, 0.1 * max(seen))
    before = max(map(abs, earlier.bounds)) if earlier and earlier.bounds else None
    weights, deviation = (usual + rare, 1.2 * deviation) if both else (usual, deviation)
    found = _choose(weights, deviation, noise * (2 if both else 1), before)
    end, other_end = found.cap, found.cap if both else _end_of_the_rare_sign(rare, deviation, found.cap)
    clamped = (
        found.gap[1] if found.gap[1] > UNKNOWN_GAP else min(_TIMES_THE_CLAMPED * (1 / found.kept - 1), _WIDEST_GAP)
    )
    below, above = clamped * (both or flipped), clamped * (both or not flipped)
    gap = (-math.hypot(rows.gap[0], below), math.hypot(rows.gap[1], above))
    return replace(rows, gap=gap, bounds=(-end, other_end) if flipped else (0.0 - other_end, end))


def in_parts_of_a_mean(rows: Calibration, bounds: tuple[float, float]) -> Calibration:
    """A median's calibration, with its gap turned from standard deviations into a part of a mean."""
    low, high = bounds
    nearest_zero = max(low, -high)
    spread = min(rows.spread or 1.0, (high - low) / 2 / nearest_zero if nearest_zero > 0 else math.inf)
    least, most = (math.expm1(min(end * spread, 5)) for end in rows.gap)
    return replace(rows, gap=(least, most), likely=None, spread=None)


def calibrate_ratio(
    curator: Curator[Pooled],
    *,
    noise: float,
    groups: int,
    weighed: bool,
    caps: list[float] | None,
    earlier: Calibration | None,
) -> Calibration:
    """A cap for each column. They are low where size says little about a unit's own ratio. `caps` are stated ones."""
    negative = _negative_part(curator)
    quotient = first_round.draw_quotient(curator, _QUOTIENT)
    spread = first_round.draw_distance(curator, _DISTANCE, quotient) * math.log(2) / 0.6745  # of the natural logarithm
    rate, before = caps[0] / caps[1] if caps else quotient, None
    if not caps and earlier and earlier.over_cap:
        earlier_rate = earlier.cap / earlier.over_cap
        if 1 / _SAME_QUOTIENT < earlier_rate / quotient < _SAME_QUOTIENT:
            rate, before = earlier_rate, earlier.over_cap
    deviation, random = curator.deviation(1, curator.left), scenario_generator()
    below, above = first_round.count_by_quotient(curator, curator.left, quotient, rate)
    octaves, smallest = _occupied(below + above, 1.2 * deviation)
    below, above = below[octaves], above[octaves]
    guesses = scenarios(below + above, 1.2 * deviation, random, whole=False)
    # A unit of the median size is taken to be one row.
    counted = np.cumsum(np.median(guesses.units, axis=0))
    rows = np.maximum(guesses.sizes / 2.0 ** np.searchsorted(counted, counted[-1] / 2), 1) if weighed else 1.0
    rows = np.broadcast_to(rows, guesses.sizes.shape)
    found = effects(below, above, deviation, Scenarios(guesses.units, rows), random)
    gaps = _RatioGaps(found, Scenarios(guesses.units, guesses.sizes * smallest), spread, groups)
    cap = caps[1] if caps else gaps.best_cap(noise, smallest, before)
    chosen = gaps.calibration(cap, random)
    if np.ptp(np.quantile(guesses.units.argmax(axis=1), [0.1, 0.9])) > _SPARE_OCTAVES:
        chosen = replace(chosen, gap=(-1.0, UNKNOWN_GAP))  # the noise hides where the units' sizes lie
    if negative > 0.5:
        flipped: dict[Leans, Leans] = {"low": "high", "high": "low"}
        chosen = replace(chosen, gap=(-chosen.gap[1], -chosen.gap[0]), leans=flipped.get(chosen.leans))
    typical = 2 * min(negative, 1 - negative) * quotient
    return replace(chosen, cap=caps[0] if caps else rate * cap, over_cap=cap, typical=typical)


class _RatioGaps:
    """What a cap does to the logarithm of a ratio, in each scenario. `found` has the units' rows for their sizes."""

    def __init__(self, found: Effects, guesses: Scenarios, spread: float, groups: int) -> None:
        self._guesses, self._shifts = guesses, spread * found.shifts
        self._variances = spread**2 * (found.own[:, None] ** 2 * math.sqrt(groups) + groups / found.scenarios.sizes)

    def best_cap(self, noise: float, smallest: float, earlier: float | None) -> float:
        def error(cap: float) -> float:
            means, variances = self._gaps(cap)
            # Each column has about half of the weight, and both are noised.
            of_noise = 3 * noise * cap / np.maximum(self._guesses.weights(cap).sum(axis=1), cap)
            return float(np.minimum(np.sqrt(of_noise**2 + means**2 + 2 / math.pi * variances), 1).mean())

        occupied = np.flatnonzero(np.quantile(self._guesses.units, 0.7, axis=0))
        octaves = np.arange(occupied[0], occupied[-1] + 2) if len(occupied) else np.zeros(1)
        caps = smallest * np.outer(2.0**octaves, [1, 1.5]).ravel()
        return best_cap(caps, np.array([error(cap) for cap in caps]), earlier)

    def calibration(self, cap: float, random: np.random.Generator) -> Calibration:
        means, variances = self._gaps(cap)
        gaps = means + np.sqrt(variances) * random.normal(size=(8, len(means)))
        least, most = np.expm1(np.minimum(np.quantile(gaps, [_TAIL, 1 - _TAIL]), 5)).tolist()
        kept = float(np.median(self._guesses.kept(cap)))
        dominated = kept < _DOMINATED_KEPT and max(most, -least) > _DOMINATED_GAP
        leans: Leans = "low" if np.mean(means > 0) > _SURE else "high" if np.mean(means < 0) > _SURE else None
        return Calibration(cap, (min(least, 0.0), max(most, 0.0)), kept, dominated, leans if dominated else None)

    def _gaps(self, cap: float) -> tuple[Floats, Floats]:
        """The mean of plain − weighted over the groups, and its variance from group to group."""
        units, sizes = self._guesses.units, self._guesses.sizes
        plain, weighted = (
            each / np.maximum((units * each).sum(axis=1, keepdims=True), SMALLEST)
            for each in (sizes, np.minimum(sizes, cap))
        )
        moved = plain - weighted
        return (units * moved * self._shifts).sum(axis=1), (units * moved**2 * self._variances).sum(axis=1)


def _negative_part(curator: Curator[Pooled]) -> float:
    """The part of the rows that is negative, with each unit weighing 1. It is 0 unless the noise lets it be seen."""
    deviation = curator.deviation(1, _SIGNS)
    others, negative = _visible(first_round.count_signs(curator, _SIGNS), 0.75 * deviation).tolist()
    return float(negative / (others + negative)) if negative else 0.0


def _end_of_the_rare_sign(weights: Floats, deviation: float, most: float) -> float:
    """One octave beyond the last that is seen to hold values, up to `most`. It is 0 if none is."""
    ends = SMALLEST * 2.0 ** np.arange(1, OCTAVES + 1)
    seen = ends[(_visible(weights, deviation) > 0) & (ends <= 4 * most)]
    return min(float(seen.max(initial=0)), most)


def _choose(
    counts: Floats, deviation: float, noise: float, earlier: float | None, cap: float | None = None
) -> Calibration:
    """The cap for these noisy octaves. If they plainly show the data, wild amounts do not withhold every figure."""
    octaves, smallest = _occupied(counts, deviation)
    found = choose_for_totals(counts[octaves], deviation, noise=noise, cap=cap, earlier=earlier, smallest=smallest)
    return found if octaves == _ALL else replace(found, gap=(0.0, min(found.gap[1], _WIDEST_GAP)))


def _occupied(counts: Floats, deviation: float) -> tuple[slice, float]:
    """The octaves that are worth modelling, and where the first ends. They are all, unless some plainly hold units."""
    near = np.convolve(counts, np.ones(4), "same")
    seen = np.flatnonzero(near > _PLAIN * deviation)
    octaves = slice(max(0, seen[0] - _SPARE_OCTAVES), seen[-1] + 2 * _SPARE_OCTAVES) if len(seen) else _ALL
    return octaves, SMALLEST * 2.0**octaves.start


def _visible(counts: Floats, deviation: float) -> Floats:
    return np.where(counts > _VISIBLE * deviation, counts, 0.0)
