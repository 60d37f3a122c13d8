"""What the first round decides for one statistic in one tier. The store reads this module, so it imports no NumPy."""

from dataclasses import dataclass
from typing import Literal

Leans = Literal["low", "high"] | None  # the side of the plain figure on which ours probably lies, if that is known


@dataclass(frozen=True)
class Calibration:
    """The cap, and an estimate of the gap between the weighted figure and the plain one.

    All of it is DP output, and the estimate is no bound. `gap` is the range that probably holds plain − weighted: for
    totals as a part of the weighted figure, and for quantiles in standard deviations on a normal scale.
    """

    cap: float
    gap: tuple[float, float] = (0.0, 0.0)
    kept: float = 1.0  # the estimated part of all rows' weight, or of their total, that the cap leaves
    dominated: bool = False  # large units hold so much that the gap probably matters
    leans: Leans = None
    likely: tuple[float, float] | None = None  # the range of values that `bounds = "auto"` found
    spread: float | None = None  # the standard deviation of the values' logarithms, where a lone quantile needs it
    bounds: tuple[float, float] | None = None  # to which a mean clamps its values
    over_cap: float | None = None  # of a ratio's denominator
    typical: float = 0.0  # where values have both signs, the least size that a figure's gap is a part of
