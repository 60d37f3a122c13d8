"""From a panel's rows to its mechanisms, and on to the published tables."""

import math

import numpy as np
import pyarrow as pa

from veilmark_engine.accounting import Budget
from veilmark_engine.panels.effects import estimate_effects
from veilmark_engine.panels.employer_moves import Payrolls, measure_moves
from veilmark_engine.panels.histories import synthesize
from veilmark_engine.panels.job_years import JobYears
from veilmark_engine.shrinkage import with_total
from veilmark_engine.weights import Floats, Ints
from veilmark_store.spec.panels import (
    EmployerEffectsStatistic,
    EmployerMovesStatistic,
    HistoriesStatistic,
    PanelStatistic,
)

Columns = dict[str, pa.Array]


def employer_effects(statistic: EmployerEffectsStatistic, cells: Ints, budget: Budget) -> dict[str, Columns]:
    count = statistic.employers.size
    found = estimate_effects(_job_years(cells), count, _years(statistic), budget)
    employers = {
        "employer": pa.array(statistic.employers.codes, pa.string()),
        "value": found.employer_effects,
        "class": found.classes,
        "employment": found.employment,
        "margin": pa.nulls(count, pa.float64()),
        "status": pa.repeat("modelled", count),
    }
    return {"": employers, "years": {"year": found.years, "value": found.year_effects}}


def histories(statistic: HistoriesStatistic, cells: Ints, budget: Budget) -> dict[str, Columns]:
    drawn = synthesize(_job_years(cells), statistic.classes, _years(statistic), budget)
    rows = {
        "worker": drawn.rows.worker + 1,
        "year": drawn.years[drawn.rows.year],
        "job": drawn.rows.employer + 1,
        "employer_class": drawn.rows.place + 1,
        "log_wage": drawn.rows.wage.round(4),
    }
    moves = _by_classes(drawn.moves, drawn.moves_deviation, budget, drawn.years, wage_change=drawn.wage_changes)
    return {"": moves, "rows": rows if len(drawn.years) > 1 else {name: each[:0] for name, each in rows.items()}}


def employer_moves(statistic: EmployerMovesStatistic, cells: Ints, budget: Budget) -> dict[str, Columns]:
    employer, worker, _, year, wage = cells.T
    payrolls = Payrolls.of(employer, worker, year, wage.view(np.float64))
    found = measure_moves(payrolls, _years(statistic), statistic.max_weight, budget)
    shares = with_total(np.maximum(found.counts, 0), 1)
    return {
        "": _by_classes(found.counts, found.deviation, budget, found.years, share=shares),
        "cuts": {"class": np.arange(1, len(found.cuts) + 1), "highest_log_wage": found.cuts},
        "years": {"year": found.years},
    }


def _job_years(cells: Ints) -> JobYears:
    worker, employer, place, year, wage = cells.T
    return JobYears.of(worker, year, employer, place, wage.view(np.float64))


def _years(statistic: PanelStatistic) -> Ints | None:
    return np.array(statistic.years) if statistic.years else None


def _by_classes(counts: Floats, deviation: float, budget: Budget, years: Ints, **others: Floats) -> Columns:
    """A row for each class of origin and of destination, which are text, as a table's categories are.

    If only one year was found, no move was counted however many there are, so the figures are withheld.
    """
    origin, destination = (pa.array(each + 1).cast(pa.string()) for each in np.indices(counts.shape).reshape(2, -1))
    margin = deviation * (1.6449 if budget.zcdp else math.log(10) / math.sqrt(2))
    withheld = len(years) < 2

    def shown(figures: Floats) -> pa.Array:
        return pa.nulls(counts.size, pa.float64()) if withheld else pa.array(figures.ravel())

    return {
        "origin": origin,
        "destination": destination,
        "count": shown(counts),
        "margin": shown(np.full(counts.size, margin)),
        "status": pa.repeat("too_few_units" if withheld else "ok", counts.size),
        **{name: shown(each) for name, each in others.items()},
    }
