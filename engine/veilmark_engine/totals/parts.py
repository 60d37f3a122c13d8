"""The one private step of a sum, a mean or a ratio: noise on each group's parts, from which its figure follows."""

from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.totals.amounts import SENSITIVITY, capped_totals, exact_dot
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints

Groups = Curator[Sequence[Histogram]]


def measure_amounts(curator: Groups, caps: Sequence[float], times: int = 1) -> Floats:
    """For each group, each column's noisy total as a multiple of its cap. The noise is for `times` the caps."""
    totals = _for_each_group(lambda histogram: capped_totals(histogram, caps))
    return curator.measure(totals, times * SENSITIVITY, Fraction(1)) / TICKS


def measure_sides(curator: Groups, grid: Grid, bounds: tuple[float, float], max_weight: int) -> Floats:
    """For each group, its weight split in two: the part by which values lie above the lower bound, and the rest.

    A row's weight is shared between the two, so together they cost what a count does (Kulesza, Suresh and Wang 2024).
    The first is rounded once, by less than a tick, and so still moves by between none and all of a unit's whole ticks.
    """
    low, high = bounds

    def sides(histogram: Histogram) -> list[int]:
        upper = exact_dot(histogram.ticks, np.clip((grid.near_values(histogram.cells) - low) / (high - low), 0, 1))
        return [upper, int(histogram.ticks.sum()) - upper]

    return curator.measure(_for_each_group(sides), max_weight * TICKS, Fraction(1)) / TICKS


def _for_each_group(parts: Callable[[Histogram], list[int]]) -> Callable[[Sequence[Histogram]], Ints]:
    """A study and the audit list one histogram many times, and it is added up once."""

    def query(histograms: Sequence[Histogram]) -> Ints:
        distinct = {id(histogram): histogram for histogram in histograms}
        found = {key: parts(histogram) for key, histogram in distinct.items()}
        return np.array([found[id(histogram)] for histogram in histograms], dtype=np.int64)

    return query
