"""What `large_units = "scale"` means, in the words that the ledger, the statement and the report all use."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from veilmark_engine.accounting import epsilon_for, rho_for


@dataclass(frozen=True)
class UnitGuarantees:
    """What the units of one statistic keep of an ε. These are true counts, for the steward alone."""

    units: int
    whole: int  # that have at most `max_weight` rows
    largest_rows: int
    largest_times: float  # `max_weight`, and at least 1
    largest_epsilon: float

    @classmethod
    def of(cls, units_by_rows: Mapping[int, int], max_weight: int, epsilon: Fraction, delta: Fraction) -> Self:
        rows = max(units_by_rows)
        whole = sum(units for size, units in units_by_rows.items() if size <= max_weight)
        times = max(Fraction(rows, max_weight), Fraction(1))
        return cls(sum(units_by_rows.values()), whole, rows, float(times), scaled_epsilon(epsilon, times, delta))


def scaled_epsilon(epsilon: Fraction, times: Fraction, delta: Fraction) -> float:
    """The ε of a unit with so many times `max_weight` rows. With δ, it is ρ that grows, by the square."""
    return epsilon_for(times**2 * rho_for(epsilon, delta), delta) if delta and times > 1 else float(times * epsilon)


def scaling_words(max_weight: int | None, delta: Fraction) -> str:
    """`max_weight` is the least of the statistics', if any is known."""
    size = "max_weight rows" if max_weight is None else f"{max_weight:,} row{'s' * (max_weight > 1)}"
    growth = "ten times the ε or more (a hundred times the ρ)" if delta else "ten times the ε"
    return (
        f"The stated ε holds only for a unit with up to {size}. A unit ten times that size has {growth}, "
        "so the largest units are the least protected."
    )
