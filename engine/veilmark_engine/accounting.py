"""Exact privacy budgets, in pure ε or in zCDP."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from veilmark_engine.errors import BadInput

Number = int | float | str | Decimal | Fraction

_RHO_DIGITS = 12


def exact(number: Number, name: str) -> Fraction:
    """The number as it was typed: the float 0.1 is one tenth."""
    try:
        return Fraction(str(number))
    except (ValueError, ZeroDivisionError):
        raise BadInput(f"{name} must be a finite number, not {number!r}") from None


@dataclass(frozen=True)
class Budget:
    """What a mechanism may spend on a unit at its full weight: ε, or ρ when `zcdp` is set. Both add up."""

    amount: Fraction
    zcdp: bool = False

    @classmethod
    def of(cls, epsilon: Number, delta: Number = 0) -> "Budget":
        epsilon, delta = exact(epsilon, "epsilon"), exact(delta, "delta")
        if not Fraction(1, 10**30) <= epsilon <= 10**30:
            raise BadInput("epsilon must be above 0, and within 30 powers of ten of 1")
        if not 0 <= delta < 1:
            raise BadInput("delta must be at least 0 and below 1")
        return cls(rho_for(epsilon, delta), zcdp=True) if delta else cls(epsilon)

    def share(self, fraction: Fraction) -> "Budget":
        return Budget(self.amount * fraction, self.zcdp)

    def for_one_of(self, rows: int) -> "Budget":
        """What each of so many rows may lose, if they are to lose this budget together: ε / k, or ρ / k²."""
        return self.share(Fraction(1, rows**2 if self.zcdp else rows))

    @property
    def pure_epsilon(self) -> Fraction:
        """The largest ε that any pure mechanism may have: in zCDP it costs ε²/2."""
        return _sqrt_down(2 * self.amount) if self.zcdp else self.amount

    @property
    def softmax_epsilon(self) -> Fraction:
        """The largest range of log-probability ratios that a softmax selection may have: in zCDP it costs ε²/8."""
        return _sqrt_down(8 * self.amount) if self.zcdp else self.amount


@lru_cache(maxsize=1024)
def rho_for(epsilon: Fraction, delta: Fraction) -> Fraction:
    """The ρ that gives (ε, δ), rounded up to twelve significant digits."""
    low, high = 0.0, 2 * float(epsilon) + 50
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if epsilon_for(middle, delta) <= float(epsilon) * (1 - 1e-10) else (low, middle)
    # The search stops just short of ε, so that rounding up cannot carry the run past it.
    last_digit = Fraction(10) ** (math.floor(math.log10(low)) + 1 - _RHO_DIGITS)
    return math.ceil(Fraction(low) / last_digit) * last_digit


def epsilon_for(rho: float | Fraction, delta: Fraction) -> float:
    """The ε at which ρ-zCDP gives (ε, δ): Canonne, Kamath and Steinke (2020), at the best Rényi order α."""
    if rho <= 0:
        return 0.0
    rho, log_inverse_delta = float(rho), -math.log(delta)
    # The bound holds at every order, and its slope has the sign of ρ·(α − 1)² + ln α − ln(1/δ).
    low, high = 0.0, math.sqrt(log_inverse_delta / rho)
    for _ in range(70):
        middle = (low + high) / 2
        low, high = (middle, high) if rho * middle**2 + math.log1p(middle) < log_inverse_delta else (low, middle)
    return max(0.0, rho * (1 + high) + (log_inverse_delta - math.log1p(high)) / high - math.log1p(1 / high))


def _sqrt_down(square: Fraction) -> Fraction:
    return Fraction(math.isqrt(math.floor(square * 2**128)), 2**64)
