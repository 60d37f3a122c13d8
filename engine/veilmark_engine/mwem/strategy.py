"""What `auto` measures, from the workload, the budget and a noisy total weight alone."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from veilmark_engine.accounting import Budget
from veilmark_engine.mwem.estimate import DEVIATIONS
from veilmark_engine.mwem.queries import Axes, size
from veilmark_engine.mwem.workload import Method, Workload
from veilmark_engine.noise import deviation

SMALL_TABLE = 128


@dataclass(frozen=True)
class Strategy:
    """Measure the `fixed` marginals, or select one in each of `rounds`."""

    fixed: tuple[Axes, ...] = ()
    rounds: int = 0


def count_share(workload: Workload, budget: Budget) -> Fraction:
    return Fraction(0)


def strategy(workload: Workload, total: float, max_weight: float, budget: Budget, rounds: int | None) -> Strategy:
    return Strategy(fixed=(tuple(range(len(workload.shape))),))


def expected_margin(
    workload: Workload, total: float, max_weight: float, budget: Budget, method: Method
) -> float | None:
    """The 90% margin of a count in a table of this total weight; None where the counts would be modelled."""
    rest = budget.share(1 - count_share(workload, budget))
    whole = Strategy(fixed=(tuple(range(len(workload.shape))),))
    if method.name == "paper" or strategy(workload, total, max_weight, rest, method.rounds) != whole:
        return None
    return DEVIATIONS * deviation(max_weight, rest)
