"""Numbers as whole multiples of a small step, so that their sums are exact.

Whole numbers add up the same in any order, so no other unit's rows can change a sum.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class FixedPoint:
    largest: float  # the largest size that a finished sum needs to keep
    least_decimals: int = 4

    @property
    def decimals(self) -> int:
        """The decimal places that sums keep: enough for fifteen digits of `largest`, and at least `least_decimals`."""
        return min(300, max(self.least_decimals, 15 - math.ceil(math.log10(self.largest))))

    def term(self, value: str) -> str:
        """SQL for one row's value. It is clamped far beyond `largest`, so that no sum can overflow."""
        cap, whole = ("1e18", "BIGINT") if self.largest <= 1e11 else ("1e26", "DECIMAL(38, 0)")
        scaled = f"{value} * 1e{self.decimals}"
        return f"(CASE WHEN {scaled} > {cap} THEN {cap} WHEN {scaled} < -{cap} THEN -{cap} ELSE {scaled} END)::{whole}"

    def number(self, total: str) -> str:
        """SQL for the number that a sum of terms stands for, rounded the same way whichever type held the sum."""
        return f"{total}::HUGEINT::DOUBLE / 1e{self.decimals}"
