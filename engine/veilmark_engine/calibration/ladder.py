"""The public ladder of caps, and the bands of units' sizes between its rungs."""

import numpy as np

from veilmark_engine.weights import TICKS, Ints

# 1, 2, 3, 4, 6, 8, 12 and so on. A unit's band is the first rung that its size does not pass, or else the last.
RUNGS = tuple(sorted({2**power for power in range(25)} | {3 * 2**power for power in range(23)}))
CAPS = tuple(rung for rung in RUNGS if rung <= 100_000)
# Units are counted by octave, which halves the noise that falls on them. Octave k ends at a size of 2^k.
OCTAVES = 25
OCTAVE_OF_BAND = np.array([(rung - 1).bit_length() for rung in RUNGS])

_SMALL_BANDS = np.searchsorted(RUNGS, np.arange(2**16 + 1)).astype(np.uint8)


def band_of(rows_of_unit: Ints) -> Ints:
    """Each size's band, in one byte. Most are looked up, which is many times faster than a search."""
    bands = _SMALL_BANDS.take(rows_of_unit, mode="clip")
    large = np.flatnonzero(rows_of_unit >= len(_SMALL_BANDS))
    bands[large] = np.searchsorted(RUNGS[:-1], rows_of_unit[large])
    return np.asarray(bands)


def unit_ticks(rows_of_unit: Ints) -> Ints:
    """Each row's part of its unit, 1 / m rounded down, so that a unit's rows add up to at most one whole weight."""
    return np.int64(TICKS) // rows_of_unit
