"""The ε at which a curve of accuracy reaches a target."""

import math
from collections.abc import Sequence
from typing import Any


def epsilon_reaching(curve: Sequence[tuple[str, float]], target: float) -> dict[str, Any]:
    """The first ε of the grid from which accuracy stays at the target, and an estimate of where it crosses.

    Error falls about as a power of ε, so the estimate is interpolated in logarithms. It never leaves the grid.
    """
    first = max((place + 1 for place, (_, accuracy) in enumerate(curve) if not accuracy >= target), default=0)
    if first in (0, len(curve)):
        return {"epsilon": None if first else curve[0][0], "crossing": None}
    (low, short), (high, enough) = curve[first - 1], curve[first]
    part = math.log((1 - short) / (1 - target)) / math.log((1 - short) / (1 - enough)) if enough < 1 else 1
    return {"epsilon": high, "crossing": float(low) * (float(high) / float(low)) ** part}
