"""The ways in which a figure may move. The filter weighs them, for each figure, by how well they predict it.

A figure is a level plus a wobble, which is the chance of which rows fall in its window. The level moves by a slope.
The state is (level, slope, wobble), and every size here is a standard deviation, as a part of the figure.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from veilmark_engine.weights import Floats

# A month's move, how much of it the next month repeats, and the prior probability.
_DRIFTS = ((0.004, 0.0, 0.45), (0.025, 0.0, 0.35), (0.01, 0.97, 0.17), (0.04, 0.97, 0.03))
# The wobble of a figure that reads one period, and the prior probability.
_WOBBLES = ((0.003, 0.1), (0.02, 0.25), (0.05, 0.3), (0.12, 0.25), (0.28, 0.1))
# Where only an upper limit on the noise is known: the part of it that is noise, and the prior probability.
_NOISE_PARTS = ((1.0, 0.5), (0.3, 0.3), (0.08, 0.2))


@dataclass(frozen=True)
class Motion:
    """What one period does to the state. The last axis of each array is the model's."""

    transition: Floats  # (3, 3, models)
    covariance: Floats  # (3, 3, models), of what is new in the state
    settled: Floats  # (3, 3, models), of the slope and the wobble in the long run
    overlap: float  # the part of a window that the next one reads too


@dataclass(frozen=True)
class Models:
    drift: Floats
    persistence: Floats
    wobble: Floats
    noise_part: Floats
    log_prior: Floats

    @classmethod
    def every(cls, *, learns_noise: bool) -> Self:
        parts = _NOISE_PARTS if learns_noise else ((1.0, 1.0),)
        rows = [
            (drift, persistence, wobble, part, np.log(first * second * third))
            for (drift, persistence, first), (wobble, second), (part, third) in product(_DRIFTS, _WOBBLES, parts)
        ]
        return cls(*np.array(rows).T)

    def motion(self, months: int, window: float) -> Motion:
        """For periods of so many months, and figures that each read `window` periods.

        Such a figure is about the mean of its periods. So a move in one period reaches it in `window` equal parts,
        which makes its slope last, and each period replaces one part in `window` of its wobble.
        """
        overlap = 1 - 1 / window
        lasting = np.maximum(self.persistence**months, overlap)
        slope = np.where(self.persistence > 0, (self.drift * months) ** 2, self.drift**2 * months / window)
        wobble = self.wobble**2 / window
        transition, covariance, settled = np.zeros((3, 3, 3, len(self.drift)))
        transition[0, 0], transition[:2, 1], transition[2, 2] = 1, lasting, overlap
        covariance[:2, :2], covariance[2, 2] = slope * (1 - lasting**2), wobble * (1 - overlap**2)
        settled[1, 1], settled[2, 2] = slope, wobble
        return Motion(transition, covariance, settled, overlap)
