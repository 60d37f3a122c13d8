"""What the trend takes from one run: its published figures, and how they follow on from the run before."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.weights import Floats, Ints

Z_90 = 1.6449  # a 90% margin in standard deviations. For Laplace noise it is 1.63.


@dataclass(frozen=True)
class Quantiles:
    """Rows of quantiles, whose margins are in percentile points. Each region's rows are together and in order."""

    levels: Floats
    peers: Ints  # for each region, a number that it shares with those of the same level and breakdown
    bounds: tuple[float, float] | None = None  # that no value passes
    # Of a part of a run: the columns of the whole run's `CrossSection` for these rows, as they are and in logarithms.
    sections: tuple[Floats, Floats] | None = None


@dataclass(frozen=True, kw_only=True)
class Figures:
    """One run's rows. NaN stands for what a row lacks."""

    numbers: Ints  # which figure each row is, in every period; -1 for a row whose trend is not wanted
    value: Floats
    margin: Floats
    low: Floats
    high: Floats
    estimated: NDArray[np.bool_]  # the value rests mostly on a prior, so its error does not average out
    redefined: Floats  # how much of the figure's definition is new, from 0 to 1
    quantiles: Quantiles | None = None
    recapped: bool = False  # the run chose another cap than the one before
    periods: int = 1  # since the run before
    months: int = 1  # in a period
    window: float = 1  # the periods that the run read
