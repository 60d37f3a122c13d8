"""Counts per place from noisy ones, where most places are empty. This is post-processing, and costs nothing."""

import math

import numpy as np

from veilmark_engine.regions.geometry import Points, renumber
from veilmark_engine.weights import Floats, Ints

_RARITY = 30  # at each level, noise alone passes in fewer than one draw out of this many
_TAIL = 2.5  # deviations added to each threshold, for the long tail of Laplace noise in small blocks
_HELD_BACK = 1.5  # deviations taken off a block that passes, since lucky noise helped to pick it


def denoise(points: Points, noisy: Floats, deviation: float) -> Floats:
    """Estimate counts of at least 0, given independent noise of that standard deviation on each.

    Clipping at 0 would credit each empty place with a third of a deviation. Instead, places are pooled in ever larger
    blocks of neighbours, and a block is credited once its signed sum stands clear of the noise in it. What is not
    credited passes up to the next block, so thinly spread counts are found as well as dense ones.
    """
    estimate, left = np.zeros(len(noisy)), noisy.astype(float)
    for blocks in reversed(_nested_blocks(points)):
        sizes, totals = np.bincount(blocks), np.bincount(blocks, left)
        spread = deviation * np.sqrt(sizes)
        clear = totals > math.sqrt(2 * math.log(_RARITY * len(sizes))) * spread + _TAIL * deviation
        credit = np.where(clear, totals - _HELD_BACK * spread, 0.0)
        # Within a block, the credit is shared in proportion to each place's positive count.
        signs = np.maximum(left, 0) + estimate
        shares = credit[blocks] * signs / np.maximum(np.bincount(blocks, signs), 1e-300)[blocks]
        estimate += shares
        left -= (credit / sizes)[blocks]
    return estimate


def _nested_blocks(points: Points) -> list[Ints]:
    """Each place's block at every level: whole zones, then halves along the longest side, down to single places."""
    xyz, levels = points.xyz(), [renumber(points.zone)]
    while (sizes := np.bincount(blocks := levels[-1])).max() > 1:
        starts = np.cumsum(sizes) - sizes
        grouped = xyz[np.argsort(blocks, kind="stable")]
        longest = np.argmax(np.maximum.reduceat(grouped, starts) - np.minimum.reduceat(grouped, starts), axis=1)
        rank = np.empty(len(blocks), dtype=np.int64)
        rank[np.lexsort((xyz[np.arange(len(blocks)), longest[blocks]], blocks))] = np.arange(len(blocks))
        levels.append(renumber(2 * blocks + (2 * (rank - starts[blocks]) >= sizes[blocks])))
    return levels
