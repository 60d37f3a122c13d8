"""MWEM on whole marginals of a dense table."""

import math
from fractions import Fraction

import numpy as np

from veilmark_engine.mwem.confidential import Candidate, Measurement, Table, TableSteps
from veilmark_engine.mwem.estimate import Estimate
from veilmark_engine.mwem.fitting import fit_marginals, fit_whole, pooled, refit
from veilmark_engine.mwem.queries import marginals
from veilmark_engine.mwem.strategy import count_share, strategy, whole_table
from veilmark_engine.mwem.workload import Workload

SELECT_SHARE = Fraction(1, 10)


def fit_auto(steps: TableSteps[Table], workload: Workload, rounds: int | None) -> Estimate:
    """A small share of the budget buys the total weight, which decides how the rest is spent."""
    share = count_share(workload)
    taken = [steps.measure((), share)] if share else []
    total, rest = float(taken[0].values) if taken else 0, steps.curator.budget.share(1 - share)
    plan = strategy(workload, total, steps.max_weight, rest, rounds)
    taken += [steps.measure(axes, (1 - share) / len(plan.fixed)) for axes in plan.fixed]
    if plan.rounds:
        steps.select_and_measure(_DenseLearner(workload, taken), plan.rounds, SELECT_SHARE)

    total_deviation = math.sqrt(pooled(taken, ())[1])
    if plan == whole_table(workload):
        return Estimate(fit_whole(taken, workload), total_deviation, tuple(taken))
    # A whole table measured in one of several rounds is so noisy that its margins would say nothing of the model.
    marginals_only = tuple(each for each in taken if len(each.axes) < len(workload.shape))
    return Estimate(fit_marginals(workload.shape, taken), total_deviation, marginals_only)


class _DenseLearner:
    """Keeps a rough fit of the whole table to select by, and appends each measurement to `taken`."""

    def __init__(self, workload: Workload, taken: list[Measurement]) -> None:
        self._workload, self._taken = workload, taken
        self._shares = np.full(workload.shape, 1 / math.prod(workload.shape))

    def candidates(self, deviation: float) -> list[Candidate]:
        """Each is penalised by the noise that would remain in it after fitting."""
        guesses = marginals(self._shares * max(float(pooled(self._taken, ())[0]), 0), self._workload.candidates)
        return [Candidate(axes, guess, deviation / 2 * guess.size) for axes, guess in guesses.items()]

    def learn(self, measurement: Measurement) -> bool:
        self._taken.append(measurement)
        self._shares = refit(self._shares, self._taken)
        return True
