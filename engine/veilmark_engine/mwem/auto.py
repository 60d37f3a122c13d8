"""MWEM on whole marginals."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.mwem.confidential import MAX_TICKS, Measurement, Table, choose, distance
from veilmark_engine.mwem.estimate import Estimate
from veilmark_engine.mwem.fitting import fit_marginals, fit_whole, pooled, refit
from veilmark_engine.mwem.queries import marginals
from veilmark_engine.mwem.strategy import count_share, strategy, whole_table
from veilmark_engine.mwem.workload import Workload
from veilmark_engine.noise import deviation

SELECT_SHARE = Fraction(1, 10)


def fit_auto(table: Table, workload: Workload, budget: Budget, rounds: int | None) -> Estimate:
    """A small share of the budget buys the total weight, which decides how the rest is spent.

    Every strategy spends exactly the rest, so regions may differ in theirs and a unit's losses still add up.
    """
    share = count_share(workload)
    rest = budget.share(1 - share)
    taken = [table.measure((), budget.share(share))] if share else []
    plan = strategy(workload, float(taken[0].values) if taken else 0, table.max_weight, rest, rounds)
    if plan.rounds:
        taken = select_and_measure(table, workload, rest, plan.rounds, taken)
    else:
        taken += [table.measure(axes, rest.share(Fraction(1, len(plan.fixed)))) for axes in plan.fixed]

    total_deviation = math.sqrt(pooled(taken, ())[1])
    if plan == whole_table(workload):
        return Estimate(fit_whole(taken, workload), total_deviation, tuple(taken))
    # A whole table measured in one of several rounds is so noisy that its margins would say nothing of the model.
    marginals_only = tuple(each for each in taken if len(each.axes) < len(workload.shape))
    return Estimate(fit_marginals(workload.shape, taken), total_deviation, marginals_only)


def select_and_measure(
    table: Table, workload: Workload, budget: Budget, rounds: int, earlier: Sequence[Measurement]
) -> list[Measurement]:
    """In each round, measure the marginal whose error most exceeds the noise that measuring it would leave.

    That noise and the model are public, so a unit moves a score no further than it moves the distance.
    """
    selecting, measuring = budget.share(SELECT_SHARE / rounds), budget.share((1 - SELECT_SHARE) / rounds)
    candidates, noise_left = workload.candidates, deviation(table.sensitivity, measuring) / 2
    truths = marginals(table.ticks, candidates)
    taken, shares = list(earlier), np.full(workload.shape, 1 / table.ticks.size)
    for _ in range(rounds):
        total = min(max(float(pooled(taken, ())[0]), 0) * table.per_count, MAX_TICKS)
        guesses = marginals(shares * total, candidates)
        scores = [distance(truths[axes], guesses[axes]) - int(noise_left * truths[axes].size) for axes in candidates]
        taken.append(table.measure(candidates[choose(scores, table.sensitivity, selecting)], measuring))
        shares = refit(shares, taken)
    return taken
