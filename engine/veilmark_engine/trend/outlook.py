"""How much of a figure's margin its trend can be expected to remove."""

import numpy as np

from veilmark_engine.trend import Figures, trends
from veilmark_engine.trend.published import Z_90
from veilmark_engine.trend.quantile_noise import TYPICAL_SPREAD, rank_noise
from veilmark_engine.weights import Floats


def relative_margin(points: float) -> float:
    """A median's margin in percentile points, as a part of the median, for values that are spread as prices are."""
    return float(Z_90 * TYPICAL_SPREAD * rank_noise(np.array(0.5), np.array(points)))


def remaining_margin(margin: float, errors: Floats, months: int, window: float) -> float:
    """The part of a steady figure's margin that its trend's interval has in the last period.

    `margin` is a part of the figure. `errors` is sample noise in margins, with the axes (period, figure).
    """
    count = errors.shape[1]
    unknown, none = np.full(count, np.nan), np.zeros(count)
    runs = [
        Figures(
            numbers=np.arange(count),
            value=1 + each,
            estimated=none > 0,
            months=months,
            window=window,
            margin=none + margin,
            low=unknown,
            high=unknown,
            redefined=none,
        )
        for each in margin * errors
    ]
    found = trends(runs, count)
    return min(1.0, float(np.mean(found.trend_high[-1] - found.trend_low[-1]) / 2 / margin))
