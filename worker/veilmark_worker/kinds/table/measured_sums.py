"""What a dense table's noisy measurements say of its two-column sums, so that the report can give each a margin.

The cells of a small table are often modelled, and have no margins to add up. This is post-processing.
"""

import math
from collections.abc import Sequence
from itertools import combinations, islice

import numpy as np
import pyarrow as pa

from veilmark_engine.mwem.answers import DEVIATIONS
from veilmark_engine.mwem.estimate import Estimate, least_noisy
from veilmark_engine.mwem.queries import Axes, aligned
from veilmark_engine.weights import Floats

MOST_PAIRS = 45

# A sum lies within the radius of the centre nine times in ten. Both are NaN where the method keeps no measurements.
Ranges = tuple[Floats, Floats]


def column_pairs(shape: Sequence[int]) -> list[Axes]:
    return list(islice(combinations(range(len(shape)), 2), MOST_PAIRS)) if len(shape) > 2 else []


def pair_ranges(estimate: Estimate) -> Ranges:
    """The centre and half-width of the range for each cell of each pair of columns, in turn."""
    found = [_ranges(estimate, pair) for pair in column_pairs(estimate.counts.shape)]
    centres, radii = (np.concatenate([np.empty(0), *(each[part].ravel() for each in found)]) for part in (0, 1))
    return centres, radii


def ranges_table(regions: Sequence[Ranges], scale: float) -> pa.Table:
    centres, radii = (scale * np.concatenate(part) for part in zip(*regions, strict=True))
    region = np.repeat(np.arange(len(regions)), len(regions[0][0]))
    return pa.table({"region": region, "centre": centres, "radius": radii})


def _ranges(estimate: Estimate, pair: Axes) -> Ranges:
    """One pair's ranges, from its least noisy measurement. With none, from 0 to its row's or column's total."""
    shape, measurements = [estimate.counts.shape[axis] for axis in pair], estimate.measurements or ()
    if taken := least_noisy(measurements, pair):
        return taken.values, np.full(shape, DEVIATIONS * taken.deviation)
    most = np.full(shape, math.nan)
    for axes in ((), pair[:1], pair[1:]):
        if taken := least_noisy(measurements, axes):
            most = np.fmin(most, aligned(np.maximum(taken.values, 0) + DEVIATIONS * taken.deviation, axes, pair))
    return most / 2, most / 2
