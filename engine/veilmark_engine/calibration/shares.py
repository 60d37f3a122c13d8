"""What the first round spends of a statistic's budget. The spec reads this module, so it imports no NumPy."""

from dataclasses import dataclass
from fractions import Fraction

CALIBRATION = "calibration/v1"  # the name of its private steps in the ledger
# The best cap for totals is passed by about as many units as there are noisy figures, divided by ε. A table has many
# figures, so those units are many, and cheaper to count.
FOR_COUNTS, FOR_TABLES = Fraction(25, 100), Fraction(10, 100)
WIDEST = 1e18  # the size of the public bounds that stand behind `bounds = "auto"`


@dataclass(frozen=True)
class QuantileSteps:
    """Which private steps a quantile statistic takes in the first round."""

    range: bool  # find where the values lie
    gap: bool  # count the units by size, below and above a cut
    spread: bool  # measure the spread, which a lone quantile's interval cannot take from its neighbours

    @property
    def shares(self) -> dict[str, Fraction]:
        percents = {"range": 3 * self.range, "cut": 2 * self.gap, "sizes": 11 * self.gap, "spread": 3 * self.spread}
        return {step: Fraction(percent, 100) for step, percent in percents.items() if percent}

    @property
    def total(self) -> Fraction:
        return sum(self.shares.values(), Fraction(0))
