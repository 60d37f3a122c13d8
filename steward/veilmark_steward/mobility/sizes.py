"""Telling the steward, before any charge, that a panel is too small for what is asked of it.

These checks read true sizes. They decide only whether to warn or refuse, and never what a spec says.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.akm.arrays import Mask, run_starts, sums
from veilmark_engine.akm.transitions import NOT_EMPLOYED, new_jobs
from veilmark_engine.panels import effects, employer_moves, job_years
from veilmark_engine.weights import TICKS, Floats
from veilmark_steward.mobility.panel import Notice, Panel
from veilmark_steward.mobility.terms import Terms
from veilmark_store.errors import BadData

# What is enough. The numbers of workers, moves and employers are at ε = 1, and go as 1 / ε.
_MOVES_FOR_CLASSES, _WORKERS_FOR_HISTORIES, _MOVES_FOR_HISTORIES, _EMPLOYERS_FOR_CUTS = 25_000, 12_000, 2_500, 8_000
_CLEAR_EMPLOYMENT = 0.7  # the part of employment at employers whose mean wage shows through the noise
_MOVES_PER_DEVIATION = 500  # in the employers' table
_HOPELESS = 0.6  # of what is enough


@dataclass(frozen=True, order=True)
class Shortfall:
    part: float  # of what is enough
    cause: str


class _Sizes:
    """The size of a panel's rows at some employers. By year and by employer, a worker counts for 1 in all."""

    def __init__(self, panel: Panel, employers: Mask) -> None:
        self.workers = self.moves = 0
        self.by_year, self.by_employer = np.zeros(len(panel.years)), np.zeros(len(employers))
        for part in panel.at(employers):
            self.workers += int(np.count_nonzero(run_starts(part.worker)))
            self.moves += int(np.count_nonzero(new_jobs(part.worker, part.year, part.employer)[1] != NOT_EMPLOYED))
            weights = 1 / np.bincount(part.worker)[part.worker]
            np.add.at(self.by_year, part.year, weights)
            np.add.at(self.by_employer, part.employer, weights)


def check_before_buying(terms: Terms, panel: Panel, is_listed: Mask, notice: Notice) -> None:
    """Before any charge, refuse a panel that is too small to give useful classes, unless the steward insists."""
    epsilon, options = float(terms.classes_epsilon), terms.options
    sizes = _Sizes(panel, is_listed)
    if not options.years:
        _check_years_show(panel.years, sizes.by_year, Budget.of(terms.classes_epsilon))
    clear = float(np.average(effects.clarity(sizes.by_employer, epsilon), weights=sizes.by_employer))
    shortfall = min(
        Shortfall(clear / _CLEAR_EMPLOYMENT, f"the noise would hide the pay of {1 - clear:.0%} of employment"),
        _number(sizes.moves, _MOVES_FOR_CLASSES / epsilon, "job-to-job moves"),
    )
    if options.histories:  # which hold together under poor classes too
        _warn(shortfall, "private classes", terms, notice)
        subject, shortfall = "histories", _for_histories(terms, sizes)
    else:
        subject = "private classes"
    if shortfall.part < _HOPELESS and not options.allow_small:
        raise BadData(
            f"{_too_small(shortfall, subject, terms)} Nothing was charged. Raise --epsilon, or add --allow-small."
        )
    _warn(shortfall, subject, terms, notice)


def check_histories(terms: Terms, panel: Panel, is_classed: Mask, notice: Notice) -> None:
    _warn(_for_histories(terms, _Sizes(panel, is_classed)), "histories", terms, notice)


def check_employer_moves(terms: Terms, panel: Panel, notice: Notice) -> None:
    budget, max_weight = Budget.of(min(terms.epsilon)), int(terms.weight_for(panel.years))
    weight = _weighted_moves(panel, max_weight)
    deviation = employer_moves.table_deviation(max_weight, budget, years_known=bool(terms.options.years))
    shortfall = min(
        _number(weight, _MOVES_PER_DEVIATION * deviation, "weighted moves"),
        _number(len(panel.employers), _EMPLOYERS_FOR_CUTS / float(budget.amount), "employers"),
    )
    _warn(shortfall, "a table that protects employers", terms, notice)
    rows = panel.rows_of_employer
    presence = np.sum([sums(part.year, 1 / rows[part.employer], len(panel.years)) for part in panel], axis=0)
    if not terms.options.years and presence.min() < job_years.least_in_a_year(budget):
        notice("Warning: some years have too few employers to be found through the noise. Give them with --years.")


def _weighted_moves(panel: Panel, max_weight: int) -> float:
    """The total of the employers' table, before its noise."""

    def payrolls() -> Iterator[employer_moves.Payrolls]:
        for part in panel:
            employer, worker, year = (codes.astype(np.int64) for codes in (part.employer, part.worker, part.year))
            yield employer_moves.Payrolls.of(employer, worker, year, part.log_wage)

    years, no_cuts = len(panel.years), np.zeros(0)
    means = np.full(len(panel.employers), np.nan)  # with one class, it only matters which employers have one
    turnover = [np.zeros(len(means), dtype=np.int64) for _ in range(2)]
    for some in payrolls():
        means[some.employer[np.isfinite(some.wage)]] = 0
        for counts, rows in zip(turnover, some.separations_and_hires(years), strict=True):
            np.add.at(counts, some.employer[rows], 1)
    tables = (employer_moves.moves_of_workers(some, years, no_cuts, max_weight, means, turnover) for some in payrolls())
    return sum(int(table.sum()) for table in tables) / TICKS


def _for_histories(terms: Terms, sizes: _Sizes) -> Shortfall:
    epsilon = float(min(terms.epsilon) - terms.classes_epsilon)
    return min(
        _number(sizes.workers, _WORKERS_FOR_HISTORIES / epsilon, "workers"),
        _number(sizes.moves, _MOVES_FOR_HISTORIES / epsilon, "job-to-job moves"),
    )


def _check_years_show(years: tuple[int, ...], workers: Floats, budget: Budget) -> None:
    """Refuse unless half of the years, and at least two, are nearly sure to be found through the noise."""
    if years[1] > job_years.LAST_YEAR:
        raise BadData(f"Years after {job_years.LAST_YEAR} cannot be found through the noise. Nothing was charged.")
    workers = workers[np.array(years) <= job_years.LAST_YEAR]
    if min(np.median(workers), np.sort(workers)[-2]) < job_years.least_in_a_year(budget):
        raise BadData(
            "The panel is too small for its years to be found through the noise. Nothing was charged. "
            "Give them with --years, as a public fact."
        )


def _number(found: float, needed: float, noun: str) -> Shortfall:
    return Shortfall(
        float(found / needed), f"it has {found:,.0f} {noun}, and about {float(f'{needed:.2g}'):,.0f} are needed"
    )


def _warn(shortfall: Shortfall, subject: str, terms: Terms, notice: Notice) -> None:
    if shortfall.part < 1:
        notice(f"Warning: {_too_small(shortfall, subject, terms)} Expect more noise than signal.")


def _too_small(shortfall: Shortfall, subject: str, terms: Terms) -> str:
    return f"The panel is too small for {subject} at ε = {min(terms.epsilon).normalize():f}: {shortfall.cause}."
