"""The limits on a quantile statistic's settings. The spec checks itself with this module, so it imports no NumPy."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from veilmark_engine.errors import BadInput

BOX_PLOT = (0.05, 0.25, 0.5, 0.75, 0.95)
FIVE_NUMBERS = (0.0, 0.25, 0.5, 0.75, 1.0)
# Of the joint mechanism's budget: a rough count finds the large regions, and the others then get a closer one.
ROUGH_SHARE, COUNT_SHARE = Fraction(1, 100), Fraction(15, 100)
MOST_QUANTILES = 99
MOST_AT_ONCE = 9  # more quantiles take two draws
MOST_DIGITS = 9
MOST_SIMULATED_ROWS = 100_000
LARGEST_BOUND = 1e50
NARROWEST = 1e-9  # the distance between the bounds, as a part of the larger one


def check_quantiles(quantiles: Sequence[float]) -> None:
    if not 1 <= len(quantiles) <= MOST_QUANTILES:
        raise BadInput(f"give from 1 to {MOST_QUANTILES} quantiles, not {len(quantiles)}")
    for quantile in quantiles:
        if quantile in (0, 1):
            raise BadInput(
                "quantiles 0 and 1 are refused: a minimum or maximum is one unit's own value, so no private estimate "
                "can follow it. Use 0.05 and 0.95 for whiskers"
            )
        if not 0 < quantile < 1:
            raise BadInput(f"quantiles lie between 0 and 1, such as 0.25 for 25%, and {quantile:g} does not")
    if len(set(quantiles)) < len(quantiles):
        raise BadInput("a quantile is listed twice")


def check_bounds(low: float, high: float, step: Fraction | None) -> None:
    if not (abs(low) <= LARGEST_BOUND and abs(high) <= LARGEST_BOUND):
        raise BadInput(f"bounds must be finite, and within ±{LARGEST_BOUND:g}")
    if low >= high:
        raise BadInput(f"bounds are [lowest, highest], and {low:g} is not below {high:g}")
    if high - low < max(NARROWEST * max(abs(low), abs(high)), 1 / LARGEST_BOUND):
        raise BadInput("bounds are too close together: shift or rescale the values")
    if step is None:
        return
    if not 1 / LARGEST_BOUND <= step <= LARGEST_BOUND:
        raise BadInput(f"step must be above 0, from {1 / LARGEST_BOUND:g} to {LARGEST_BOUND:g}")
    if math.ceil(Fraction(str(low)) / step) >= math.floor(Fraction(str(high)) / step):
        raise BadInput(f"bounds must hold at least two multiples of step = {float(step):g}")


def to_nearer_end(quantile: float) -> float:
    """The distance to 0 or 100 in percentile points, worked out in decimals so that 0.95 gives exactly 5."""
    typed = Decimal(str(quantile))
    return float(100 * min(typed, 1 - typed))
