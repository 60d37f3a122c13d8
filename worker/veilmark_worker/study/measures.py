"""How each measure is named and written on a page."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Measure:
    title: str
    percent: bool = False

    def text(self, value: float | None) -> str:
        if value is None:
            return "–"
        return f"{number(100 * value, 4 if 0.99 < value < 1 else 3)}%" if self.percent else number(value)


_MEASURES = {
    "rows": Measure("Rows"),
    "weight": Measure("Weight"),
    "true_median": Measure("True median"),
    "mad": Measure("MAD"),
    "accuracy": Measure("Accuracy", percent=True),
    "reaching_target": Measure("Regions at target", percent=True),
    "rank_error": Measure("Rank error"),
    "noise_rank_error": Measure("From noise"),
    "weighting_rank_error": Measure("From weighting"),
    "weighting_median_shift": Measure("Shift of the median", percent=True),
    "withheld": Measure("Withheld", percent=True),
    "max_error": Measure("Maximum error", percent=True),
    "error_bound": Measure("Theorem's bound", percent=True),
    "l1_error": Measure("L1 error", percent=True),
    "outside_l1_error": Measure("L1 error outside the workload", percent=True),
    "weighting_l1_error": Measure("L1 from weighting", percent=True),
    "kl_divergence": Measure("KL divergence"),
    "true_value": Measure("True figure"),
    "relative_error": Measure("Error", percent=True),
    "noise_relative_error": Measure("From noise", percent=True),
    "weighting_shift": Measure("Shift from weighting", percent=True),
    "held": Measure("Within low and high", percent=True),
    "whole_guarantee": Measure("Units with the whole guarantee", percent=True),
    "largest_epsilon": Measure("The largest unit's ε"),
    "count_error": Measure("Error"),
    "noise_count_error": Measure("From noise"),
    "weighting_count_error": Measure("From weighting"),
}


def measure(name: str) -> Measure:
    return _MEASURES.get(name) or Measure(f"RMS error of {name.removeprefix('query.')}")


def number(value: float, digits: int = 3) -> str:
    """With at least this many significant digits, and with all of the whole part."""
    if abs(value) < 1e-12:
        return "0"
    if not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}".rstrip("0").rstrip(".") if decimals else f"{value:,.0f}"


def cell(case: dict[str, Any], name: str) -> str:
    value = case.get(name)
    return "below 0" if name == "accuracy" and value is not None and value < 0 else measure(name).text(value)
