"""Which job-years are usable, counted over all the parts of a panel, and what the steward is told of the rest."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.akm.arrays import Codes
from veilmark_engine.weights import Floats
from veilmark_steward.mobility.options import MAX_YEARS, Options
from veilmark_steward.mobility.panel import LAST_YEAR, Notice
from veilmark_store.errors import BadData

# A year is thin below this share of the fuller year beside it, or below the second share of the median year.
THIN_BESIDE, THIN_OVERALL = 0.8, 0.5
LARGEST_LOG_WAGE = 50


class YearScreen:
    """Leaves out the rows that have no worker, or no year among those asked for."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._missing: Counter[str] = Counter()
        self._rows = np.zeros(LAST_YEAR + 1, dtype=np.int64)  # by year
        self._not_years: list[float] = []

    def kept(self, table: pa.Table) -> pa.Table:
        options = self._options
        for name in (options.worker, options.year):
            self._missing[name] += table[name].null_count
            table = table.filter(table[name].is_valid()) if table[name].null_count else table
        year = table[options.year].to_numpy()
        valid = (year == np.floor(year)) & (year >= 0) & (year <= LAST_YEAR)
        if not valid.all():
            self._not_years.append(float(year[~valid].min()))
        if self._not_years:
            return table[:0]
        self._rows += np.bincount(year.astype(np.int64), minlength=LAST_YEAR + 1)
        if options.years:
            return table.filter(pc.is_in(table[options.year], pa.array(options.years, pa.float64())))
        return table

    def years(self, frozen_years: tuple[int, ...] | None, notice: Notice) -> tuple[int, ...]:
        """The panel's years, once every row has been seen."""
        options = self._options
        for name, missing in self._missing.items():
            if missing:
                notice(f"Left out for having no {name!r}: {_rows(missing)}.")
        if self._not_years:
            raise BadData(f"The column {options.year!r} holds {min(self._not_years):.10g}, which is not a year.")
        found = np.flatnonzero(self._rows).tolist()
        years = options.years or frozen_years or tuple(found)
        if options.years and (outside := [year for year in found if year not in years]):
            notice(f"Left out for lying outside --years: {_rows(int(self._rows[outside].sum()))}.")
            found = [year for year in found if year in years]
        if frozen_years and (unknown := [year for year in found if year not in frozen_years]):
            raise BadData(
                f"The classification has no effect for {', '.join(map(str, unknown[:20]))}. "
                "Add those years to it, leave them out with --years, or fit again without --classification."
            )
        if not found:
            raise BadData(f"{options.data} has no row with a worker and a year to use.")
        if len(years) == 1:
            raise BadData(f"The panel holds one year, {years[0]}, so it has no movers. It needs at least two.")
        if len(years) > MAX_YEARS:
            raise BadData(f"The column {options.year!r} holds {len(years):,} years; the limit is {MAX_YEARS}.")
        return years


class WageScreen:
    """Turns wages into logs, with NaN where the wage or a covariate is unusable."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._workers: Counter[int] = Counter()  # by year
        self._unknown: Counter[str] = Counter()  # by covariate
        self._second_jobs = self._unusable = self._large = self._negative = 0

    def log_wage(self, wage: Floats, covariates: dict[str, Floats], year: Codes, second_jobs: int) -> Floats:
        """`wage` is overwritten. `second_jobs` is the number of these workers' rows that were left out."""
        is_log = self._options.wage_is_log
        usable = np.isfinite(wage) if is_log else np.isfinite(wage) & (wage > 0)
        self._workers += Counter(dict(enumerate(np.bincount(year).tolist())))
        self._second_jobs += second_jobs
        self._unusable += int(np.count_nonzero(~usable))
        self._large += int(np.count_nonzero(usable & (wage > LARGEST_LOG_WAGE)))
        self._negative += int(np.count_nonzero(wage < 0))
        for name, values in covariates.items():
            known = np.isfinite(values)
            usable &= known
            self._unknown[name] += int(np.count_nonzero(~known))
        wage[~usable] = np.nan
        return wage if is_log else np.log(wage, out=wage)

    def report(self, years: tuple[int, ...], notice: Notice) -> None:
        name, is_log, rows = self._options.wage, self._options.wage_is_log, self._workers.total()
        if self._second_jobs:
            notice(f"Left out as a second job or a repeated worker-year: {_rows(self._second_jobs)}.")
        _warn_of_thin_years(years, np.array([self._workers[year] for year in years]), notice)
        left_out = "Left out of the fit, but counted as employment,"
        if self._unusable:
            fault = "missing or infinite" if is_log else "zero, negative or missing"
            notice(f"{left_out} for a {fault} wage in {name!r}: {_rows(self._unusable)}.")
        if is_log and self._large > (rows - self._unusable) / 2:
            raise BadData(f"{name!r} is mostly above {LARGEST_LOG_WAGE}, so it is no log: leave out --wage-is-log.")
        if not is_log and self._negative > rows / 100:
            notice(f"{name!r} is often negative. If it holds logs, add --wage-is-log.")
        for covariate, unknown in self._unknown.items():
            if unknown:
                notice(f"{left_out} for having no {covariate!r}: {_rows(unknown)}.")


def _warn_of_thin_years(years: tuple[int, ...], workers: Codes, notice: Notice) -> None:
    for position, (year, count) in enumerate(zip(years, workers, strict=True)):
        beside, median = workers[max(position - 1, 0) : position + 2].max(), np.median(workers)
        if count < THIN_BESIDE * beside or count < THIN_OVERALL * median:
            notice(
                f"Warning: {year} is a thin year, with {count:,} workers against {max(beside, median):,.0f}. "
                "Workers missing from it look like entrants from non-employment in the next. --years can leave it out."
            )
    if gaps := [f"{before} to {after}" for before, after in pairwise(years) if after - before > 1]:
        notice(f"Warning: the years jump from {', '.join(gaps)}. An origin is the job in the panel's year before.")


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
