"""MWEM on whole marginals of a dense table."""

import math
from fractions import Fraction

from veilmark_engine.mwem.confidential import Candidate, Measurement, Table, TableSteps
from veilmark_engine.mwem.estimate import Estimate
from veilmark_engine.mwem.fitting import fit_marginals, fit_whole, pooled, refit
from veilmark_engine.mwem.queries import marginals
from veilmark_engine.mwem.required import measure_required
from veilmark_engine.mwem.strategy import count_share, required_shares, strategy, whole_table
from veilmark_engine.mwem.workload import Workload

SELECT_SHARE = Fraction(1, 10)


def fit_auto(steps: TableSteps[Table], workload: Workload, rounds: int | None) -> Estimate:
    """A small share of the budget buys the total weight, which decides how the rest is spent."""
    share = count_share(workload)
    taken = [steps.measure((), share)] if share else []
    total, rest = float(taken[0].values) if taken else 0, steps.curator.budget.share(1 - share)
    plan = strategy(workload, total, steps.max_weight, rest, rounds)
    shares = {} if steps.first_version else required_shares(workload, plan, total, steps.max_weight, rest)
    first, direct = measure_required(steps, shares)
    if plan.rounds:
        learner = _DenseLearner(workload, taken)
        for measurement in first:
            learner.learn(measurement)
        steps.select_and_measure(learner, plan.rounds, SELECT_SHARE)
    else:
        each = steps.curator.left / len(plan.fixed)
        taken += [*first, *(steps.measure(axes, each) for axes in plan.fixed)]

    total_deviation, possible = math.sqrt(pooled(taken, ())[1]), workload.possible(whole_table(workload).fixed[0])
    if plan == whole_table(workload):
        return Estimate(fit_whole(taken, workload), total_deviation, possible, tuple(taken), direct)
    # A whole table measured in one of several rounds is so noisy that its margins would say nothing of the model.
    kept = tuple(each for each in taken if len(each.axes) < len(workload.shape) or each in first)
    return Estimate(fit_marginals(workload.all_possible, taken), total_deviation, possible, kept, direct)


class _DenseLearner:
    """Keeps a rough fit of the whole table to select by, and appends each measurement to `taken`."""

    def __init__(self, workload: Workload, taken: list[Measurement]) -> None:
        self.shape, self._workload, self._taken = workload.shape, workload, taken
        self._cells = {axes: workload.possible_count(axes) for axes in workload.candidates}
        self._shares = workload.all_possible / workload.all_possible.sum()

    def candidates(self, deviation: float) -> list[Candidate]:
        """Each is penalised by the noise that would remain in it after fitting."""
        guesses = marginals(self._shares * max(float(pooled(self._taken, ())[0]), 0), self._workload.candidates)
        return [Candidate(axes, guess, deviation / 2 * self._cells[axes]) for axes, guess in guesses.items()]

    def learn(self, measurement: Measurement) -> bool:
        self._taken.append(measurement)
        self._shares = refit(self._shares, self._taken, self._workload.all_possible)
        return True
