"""MWEM on whole marginals."""

from veilmark_engine.accounting import Budget
from veilmark_engine.mwem.confidential import Table
from veilmark_engine.mwem.estimate import Estimate
from veilmark_engine.mwem.fitting import project
from veilmark_engine.mwem.workload import Workload


def fit_auto(table: Table, workload: Workload, budget: Budget, rounds: int | None) -> Estimate:
    whole = table.measure(tuple(range(table.ticks.ndim)), budget)
    return Estimate(project(whole.values, float(whole.values.sum())), (whole,))
