"""What `auto` measures. It is decided from the workload, the budget and a noisy total weight alone.

An error here is the mean L1 error of the workload's marginals. The constants affect accuracy, never privacy.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from statistics import fmean

from veilmark_engine.accounting import Budget
from veilmark_engine.mwem.answers import DEVIATIONS
from veilmark_engine.mwem.queries import Axes
from veilmark_engine.mwem.required import Target
from veilmark_engine.mwem.workload import Method, Workload
from veilmark_engine.noise import deviation

# A table of so few cells is always measured whole, and no budget goes to its total.
SMALL_TABLE = 128
MOST_ROUNDS = 64
# As shares of the total: an error that is not worth giving up measured cells for, and one that calls for a model.
_NEGLIGIBLE, _TOO_NOISY = 0.001, 0.1
# Separate marginals leave the cells without margins, so they must bring the error down to this part.
_CLEAR_GAIN = 0.8
# When selecting: the part of the noise that fitting leaves, and the model's error once each column is measured once.
_NOISE_LEFT, _MODEL_ERROR = 0.1, 0.06
_MEAN_ABSOLUTE = math.sqrt(2 / math.pi)


@dataclass(frozen=True)
class Strategy:
    """Measure the `fixed` marginals, or select one in each of `rounds`."""

    fixed: tuple[Axes, ...] = ()
    rounds: int = 0


def whole_table(workload: Workload) -> Strategy:
    return Strategy(fixed=(tuple(range(len(workload.shape))),))


def count_share(workload: Workload) -> Fraction:
    """The share that buys the total: just enough to tell on which side of `_TOO_NOISY` a table lies."""
    if math.prod(workload.shape) <= SMALL_TABLE or len(workload.shape) == 1 or not workload.candidates:
        return Fraction(0)
    return Fraction(1, min(max(round(_expected_error(workload, whole_table(workload)) / 1.5), 20), 200))


def strategy(workload: Workload, total: float, max_weight: float, budget: Budget, rounds: int | None) -> Strategy:
    whole, separate = whole_table(workload), Strategy(fixed=workload.widest)
    whole_error = deviation(max_weight, budget) * _expected_error(workload, whole)
    if not count_share(workload) or whole_error <= _NEGLIGIBLE * total:
        return whole
    separate_error = deviation(max_weight, budget.share(Fraction(1, len(separate.fixed)))) * _expected_error(
        workload, separate
    )
    best, error = (separate, separate_error) if separate_error < _CLEAR_GAIN * whole_error else (whole, whole_error)
    if error <= _TOO_NOISY * total or max(map(len, workload.widest)) == 1:
        return best
    return Strategy(rounds=rounds or _rounds(workload, total, max_weight, budget))


def expected_margin(
    workload: Workload, total: float, max_weight: float, budget: Budget, method: Method
) -> float | None:
    """The 90% margin of a count in a table of this total weight; None where the counts would be modelled."""
    rest = budget.share(1 - count_share(workload))
    if method.name == "paper" or strategy(workload, total, max_weight, rest, method.rounds) != whole_table(workload):
        return None
    first = required_shares(workload, whole_table(workload), total, max_weight, rest)
    return DEVIATIONS * deviation(max_weight, rest.share(1 - sum(first.values(), Fraction(0))))


def required_shares(
    workload: Workload, plan: Strategy, total: float, max_weight: float, budget: Budget
) -> dict[Target, Fraction]:
    """What is measured before the plan, each with its share of `budget`."""
    return workload.required.shares(
        lambda share: deviation(max_weight, budget.share(share)), budget.zcdp, total, plan.fixed
    )


@lru_cache(maxsize=16)
def _expected_error(workload: Workload, plan: Strategy) -> float:
    """The error to expect when each measured cell has noise of deviation 1."""
    measured = [(set(axes), workload.possible_count(axes)) for axes in plan.fixed]
    errors = []
    for axes in workload.supports:
        cells = workload.possible_count(axes)
        precision = sum(cells / holder_cells for holder, holder_cells in measured if holder.issuperset(axes))
        errors.append(cells * _MEAN_ABSOLUTE / math.sqrt(precision))
    return fmean(errors)


def _rounds(workload: Workload, total: float, max_weight: float, budget: Budget) -> int:
    """Balance the noise, which grows with the rounds, against what the model has not been told, which falls."""
    to_cover = len(set().union(*workload.widest)) / max(map(len, workload.widest))
    cells = fmean(workload.possible_count(axes) for axes in workload.supports)

    def error(rounds: int) -> float:
        noise = cells * deviation(max_weight, budget.share(Fraction(1, rounds)))
        return _NOISE_LEFT * noise + _MODEL_ERROR * total * to_cover / rounds

    return min(range(math.ceil(to_cover) + 1, MOST_ROUNDS + 1), key=error)
