"""Synthetic tables on domains small enough to hold as one array."""

from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.mwem.auto import fit_auto
from veilmark_engine.mwem.confidential import Table, TableSteps
from veilmark_engine.mwem.estimate import Estimate
from veilmark_engine.mwem.paper import error_bound, fit_paper
from veilmark_engine.mwem.queries import Query
from veilmark_engine.mwem.rows import row_count, synthetic_rows
from veilmark_engine.mwem.strategy import expected_margin
from veilmark_engine.mwem.workload import DEFAULT_ROUNDS, Method, Workload

__all__ = [
    "DEFAULT_ROUNDS",
    "Estimate",
    "Method",
    "Query",
    "Table",
    "Workload",
    "error_bound",
    "expected_margin",
    "fit",
    "row_count",
    "synthetic_rows",
]


def fit(table: Table, workload: Workload, budget: Budget, method: Method, *, first_version: bool = False) -> Estimate:
    """Spend `budget` on one table. A unit that weighs part of the sensitivity loses at most that part of it."""
    steps = TableSteps(Curator(table, budget), table.sensitivity, table.per_count, workload.possible, first_version)
    if method.name == "paper":
        return fit_paper(steps, workload, method.rounds or DEFAULT_ROUNDS, method.replay)
    return fit_auto(steps, workload, method.rounds)
