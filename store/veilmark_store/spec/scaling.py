"""What `large_units = "scale"` means, in the words that the ledger, the statement and the report all use."""

from fractions import Fraction


def scaling_words(max_weight: int | None, delta: Fraction) -> str:
    """`max_weight` is the least of the statistics', if any is known."""
    size = "max_weight rows" if max_weight is None else f"{max_weight:,} row{'s' * (max_weight > 1)}"
    growth = "ten times the ε or more (a hundred times the ρ)" if delta else "ten times the ε"
    return (
        f"The stated ε holds only for a unit with up to {size}. A unit ten times that size has {growth}, "
        "so the largest units are the least protected."
    )
