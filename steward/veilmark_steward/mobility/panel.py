"""Reading job-years, and keeping each worker's dominant job in each year."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.akm.arrays import Codes, Mask, run_starts
from veilmark_engine.akm.transitions import dominant_jobs
from veilmark_engine.weights import Floats
from veilmark_steward.mobility.options import MAX_YEARS, Options
from veilmark_store.errors import BadData
from veilmark_worker.reading import read_columns

Notice = Callable[[str], None]
# A year is thin below this share of the fuller year beside it, or below the second share of the median year.
THIN_BESIDE, THIN_OVERALL = 0.8, 0.5
LARGEST_LOG_WAGE = 50


@dataclass(frozen=True)
class Panel:
    """One row per worker and year, in that order. The names of workers, employers and regions are by code."""

    worker: Codes
    employer: Codes
    year: Codes
    region: Codes | None
    log_wage: Floats  # NaN where the wage or a covariate is unusable
    covariates: dict[str, Floats]
    workers: pa.Array
    employers: pd.MultiIndex
    years: tuple[int, ...]
    regions: pa.Array | None
    eligible: Mask  # by employer: it has a whole name, and its plant is large enough

    def in_years(self, years: tuple[int, ...]) -> "Panel":
        calendar = np.array(self.years)[self.year]
        rows = np.isin(calendar, years)
        return replace(
            self,
            worker=self.worker[rows],
            employer=self.employer[rows],
            year=np.searchsorted(years, calendar[rows]).astype(np.int16),
            region=None if self.region is None else self.region[rows],
            log_wage=self.log_wage[rows],
            covariates={name: values[rows] for name, values in self.covariates.items()},
            years=years,
        )

    def job_years(self) -> pa.Table:
        """The rows as a statistic of a panel reads them."""
        columns = {
            "worker": self.workers.take(self.worker),
            "year": np.array(self.years)[self.year],
            "employer": pa.array(employer_codes(self.employers), pa.string()).take(self.employer),
            "log_wage": pa.array(self.log_wage, mask=np.isnan(self.log_wage)),
        }
        return pa.table(columns)


def employer_codes(employers: pd.MultiIndex) -> list[str]:
    """One text for each employer: its name, or its columns' names joined by a slash that none of them holds."""
    if employers.nlevels == 1:
        return [str(name) for name in employers.get_level_values(0)]
    return ["/".join(name.replace("%", "%25").replace("/", "%2F") for name in names) for names in employers]


def read_panel(
    options: Options, frozen_years: tuple[int, ...] | None, notice: Notice, *, every_job: bool = False
) -> Panel:
    """Read the job-years. Only each worker's dominant job in a year is kept, unless `every_job`."""
    table = read_columns(options.data, keys=options.keys, numbers=options.numbers, csv=options.csv)
    table, years = _within_years(table, options, frozen_years, notice)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    del table  # each column is now freed as it is converted
    coded = {name: _sorted_codes(columns.pop(name)) for name in options.keys}
    numbers = {name: _floats(columns.pop(name)) for name in options.numbers}

    worker, workers = coded[options.worker]
    region, regions = coded[options.region] if options.region else (None, None)
    employer, employers = _employers([coded[name] for name in options.employer], options.employer)
    year = np.searchsorted(years, numbers[options.year]).astype(np.int16)
    eligible = _eligible(employers, coded[options.employer[0]][0], worker, year, options.min_plant_size)

    wage = numbers[options.wage]
    with np.errstate(over="ignore"):
        pay = np.exp(wage) if options.wage_is_log else wage
    hours = numbers[options.hours] if options.hours else None
    rows = (
        np.lexsort((wage, employer, year, worker)) if every_job else dominant_jobs(worker, year, employer, hours, pay)
    )
    del pay
    if len(rows) < len(worker):
        notice(f"Left out as a second job or a repeated worker-year: {_rows(len(worker) - len(rows))}.")
    covariates = {name: numbers.pop(name)[rows] for name in options.covariates}
    _warn_of_thin_years(years, np.bincount(year[rows], minlength=len(years)), notice)
    return Panel(
        worker=worker[rows],
        employer=employer[rows],
        year=year[rows],
        region=None if region is None else region[rows],
        log_wage=_log_wage(wage[rows], covariates, options, notice),
        covariates=covariates,
        workers=workers,
        employers=employers,
        years=years,
        regions=regions,
        eligible=eligible,
    )


def _within_years(
    table: pa.Table, options: Options, frozen_years: tuple[int, ...] | None, notice: Notice
) -> tuple[pa.Table, tuple[int, ...]]:
    for name in (options.worker, options.year):
        if missing := table[name].null_count:
            notice(f"Left out for having no {name!r}: {_rows(missing)}.")
            table = table.filter(table[name].is_valid())
    found = sorted(pc.unique(table[options.year]).to_pylist())
    for value in found:
        if not (value.is_integer() and 0 <= value <= 9999):
            raise BadData(f"The column {options.year!r} holds {value:.10g}, which is not a year.")
    years = options.years or frozen_years or tuple(map(int, found))
    if options.years and not set(found) <= set(years):
        kept = table.filter(pc.is_in(table[options.year], pa.array(years, pa.float64())))
        notice(f"Left out for lying outside --years: {_rows(table.num_rows - kept.num_rows)}.")
        table, found = kept, [year for year in found if year in years]
    if frozen_years and (unknown := [int(year) for year in found if year not in frozen_years]):
        raise BadData(
            f"The classification has no effect for {', '.join(map(str, unknown[:20]))}. "
            "Add those years to it, leave them out with --years, or fit again without --classification."
        )
    if table.num_rows == 0:
        raise BadData(f"{options.data} has no row with a worker and a year to use.")
    if len(years) == 1:
        raise BadData(f"The panel holds one year, {years[0]}, so it has no movers. It needs at least two.")
    if len(years) > MAX_YEARS:
        raise BadData(f"The column {options.year!r} holds {len(years):,} years; the limit is {MAX_YEARS}.")
    return table, years


def _sorted_codes(column: pa.ChunkedArray) -> tuple[Codes, pa.Array]:
    """Codes in the order of the names, which no row can change. A missing name is the empty one."""
    encoded = (column.fill_null("") if column.null_count else column).dictionary_encode().combine_chunks()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    codes = np.argsort(order).astype(np.int32)[encoded.indices.to_numpy()]
    return codes, encoded.dictionary.take(order)


def _floats(column: pa.ChunkedArray) -> Floats:
    values = np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks])
    del column
    pa.default_memory_pool().release_unused()
    return values


def _employers(parts: list[tuple[Codes, pa.Array]], columns: tuple[str, ...]) -> tuple[Codes, pd.MultiIndex]:
    employer = parts[0][0]
    for codes, names in parts[1:]:
        employer = pd.factorize(employer.astype(np.int64) * len(names) + codes, sort=True)[0].astype(np.int32)
    example = np.empty(employer.max() + 1, dtype=np.int64)
    example[employer] = np.arange(len(employer))
    levels = [names.to_pylist() for _, names in parts]
    return employer, pd.MultiIndex(levels, [codes[example].tolist() for codes, _ in parts], names=columns)


def _eligible(employers: pd.MultiIndex, plant: Codes, worker: Codes, year: Codes, minimum: int) -> Mask:
    """A mask of the employers that have a name, and whose plant has at least `minimum` workers.

    A plant's size is its mean number of workers, second jobs included, over the years in which it has any.
    """
    named = np.asarray((employers.to_frame(index=False) != "").all(axis=1))
    if minimum <= 1:
        return named
    workers = int(worker.max()) + 1
    jobs = (plant.astype(np.int64) * MAX_YEARS + year) * workers + worker
    jobs.sort()
    plant_years = jobs[run_starts(jobs)] // workers
    heads = np.bincount(plant_years // MAX_YEARS)
    years_open = np.bincount(plant_years[run_starts(plant_years)] // MAX_YEARS)
    return np.asarray(named & (heads >= minimum * years_open)[employers.codes[0]])


def _log_wage(wage: Floats, covariates: dict[str, Floats], options: Options, notice: Notice) -> Floats:
    left_out = "Left out of the fit, but counted as employment,"
    usable = np.isfinite(wage) if options.wage_is_log else np.isfinite(wage) & (wage > 0)
    if unusable := len(wage) - np.count_nonzero(usable):
        fault = "missing or infinite" if options.wage_is_log else "zero, negative or missing"
        notice(f"{left_out} for a {fault} wage in {options.wage!r}: {_rows(unusable)}.")
    if options.wage_is_log and usable.any() and np.median(wage[usable]) > LARGEST_LOG_WAGE:
        raise BadData(f"{options.wage!r} is mostly above {LARGEST_LOG_WAGE}, so it is no log: leave out --wage-is-log.")
    if not options.wage_is_log and np.count_nonzero(wage < 0) > len(wage) / 100:
        notice(f"{options.wage!r} is often negative. If it holds logs, add --wage-is-log.")
    for name, values in covariates.items():
        known = np.isfinite(values)
        usable &= known
        if not known.all():
            notice(f"{left_out} for having no {name!r}: {_rows(len(known) - np.count_nonzero(known))}.")
    wage[~usable] = np.nan
    return wage if options.wage_is_log else np.log(wage, out=wage)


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


def _rows(count: int | np.integer[Any]) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
