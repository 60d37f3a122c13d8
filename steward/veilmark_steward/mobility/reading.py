"""Reading job-years into the parts of a panel, and keeping each worker's dominant job in each year."""

from collections.abc import Generator
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.akm.arrays import Codes, Mask, Tally, run_starts
from veilmark_engine.akm.transitions import dominant_jobs
from veilmark_steward.mobility.options import Options
from veilmark_steward.mobility.panel import LAST_YEAR, Notice, Panel, Part
from veilmark_steward.mobility.screening import WageScreen, YearScreen
from veilmark_steward.mobility.sorting import SortedRows
from veilmark_steward.mobility.spill import Spill
from veilmark_store.spec.dataset import CsvFormat
from veilmark_worker.executors.temporary import own_temporary_folder
from veilmark_worker.reading import read_batches

PART_CELLS = 2**22  # a part's rows times the columns that are read
# No key holds it, and it sorts before all else, so joined names sort as their columns do.
_JOINER = "\0"
_YEARS = LAST_YEAR + 1


def read_panel(options: Options, frozen_years: tuple[int, ...] | None, spill: Spill, notice: Notice) -> Panel:
    """Read the job-years. Only each worker's dominant job in a year is kept, unless employers are protected."""
    part_rows = PART_CELLS // (len(options.keys) + len(options.numbers))
    screen, employers, wages = YearScreen(options), _Employers(options), WageScreen(options)
    with closing(_batches(options)) as batches:
        rows = SortedRows(map(screen.kept, batches), options.worker, part_rows, spill)
    years = screen.years(frozen_years, notice)
    parts = spill.keep(_part(table, options, employers, wages) for table in rows.parts())
    wages.report(years, notice)
    position, names, eligible = employers.in_order()
    del employers
    pa.default_memory_pool().release_unused()
    return Panel(parts, position, names, years, eligible)


def _batches(options: Options) -> Generator[pa.Table, None, None]:
    unit = options.employer[0] if options.protects_employers else options.worker
    csv = _NumberedUnits(unit=unit, **options.csv.model_dump()) if options.unit_ids == "numbers" else options.csv
    # The reader copies CSV and remote files. If this process is killed, the next command or task removes the copies.
    with own_temporary_folder():
        yield from read_batches(options.data, keys=options.keys, numbers=options.numbers, csv=csv)


class _NumberedUnits(CsvFormat):
    unit: str

    def holds_numeric_ids(self, column: str) -> bool:
        return column == self.unit


class _Employers:
    """Numbers the employers as they are met, and counts the workers of their plants."""

    def __init__(self, options: Options) -> None:
        self._columns, self._minimum = options.employer, options.min_plant_size
        self._numbers: dict[str, int] = {}
        self._heads = Tally()  # by employer and year; a worker counts at only one of a plant's employers

    def add(self, table: pa.Table, worker: Codes, year: Codes) -> tuple[Codes, Codes]:
        """For each row, a code that follows the order of the employers' names in this table, and the number."""
        columns = [table[name].fill_null("") for name in self._columns]
        code, names = _sorted_codes(pc.binary_join_element_wise(*columns, _JOINER))
        known = self._numbers
        number = np.array([known.setdefault(name, len(known)) for name in names.to_pylist()], dtype=np.int32)[code]
        if self._minimum > 1:
            plant, plants = _sorted_codes(columns[0])
            jobs = (worker.astype(np.int64) * _YEARS + year) * len(plants) + plant
            rows = np.unique(jobs, return_index=True)[1]
            self._heads.add(number[rows].astype(np.int64) * _YEARS + year[rows])
        return code, number

    def in_order(self) -> tuple[Codes, pd.MultiIndex, Mask]:
        """Each number's position among the sorted names, those names, and a mask of the ones that are eligible."""
        position, joined = _sorted_codes(pa.chunked_array([list(self._numbers)], pa.string()))
        split = pc.split_pattern(joined, _JOINER)
        coded = [_sorted_codes(pa.chunked_array([pc.list_element(split, k)])) for k in range(len(self._columns))]
        levels = [pd.Index(names.to_pandas()) for _, names in coded]
        codes: list[Any] = [codes for codes, _ in coded]
        names = pd.MultiIndex(levels, codes, names=self._columns, verify_integrity=False)
        eligible = np.asarray((names.to_frame(index=False) != "").all(axis=1))
        if self._minimum > 1:
            plant = coded[0][0]
            eligible = eligible & self._large_plants(plant[position])[plant]
        return position, names, eligible

    def _large_plants(self, plant: Codes) -> Mask:
        """A mask of the plants that have the minimum size. `plant` is by employer's number.

        A plant's size is its mean number of workers, second jobs included, over the years in which it has any.
        """
        cells, heads = self._heads.totals()
        plant = plant[cells // _YEARS].astype(np.int64)
        plant_years = np.sort(plant * _YEARS + cells % _YEARS)
        years_open = np.bincount(plant_years[run_starts(plant_years)] // _YEARS)
        return np.asarray(np.bincount(plant, heads) >= self._minimum * years_open)


def _part(table: pa.Table, options: Options, employers: _Employers, wages: WageScreen) -> Part:
    worker, workers = _sorted_codes(table[options.worker])
    region, regions = _sorted_codes(table[options.region].fill_null("")) if options.region else (None, None)
    numbers = {name: table[name].to_numpy() for name in options.numbers}
    year, wage = numbers[options.year].astype(np.int16), numbers[options.wage]
    employer, employer_number = employers.add(table, worker, year)
    if options.protects_employers:
        rows = np.lexsort((wage, employer, year, worker))
    else:
        with np.errstate(over="ignore"):
            pay = np.exp(wage) if options.wage_is_log else wage
        hours = numbers[options.hours] if options.hours else None
        others = [wage, *(numbers[name] for name in sorted(options.covariates)), *([] if region is None else [region])]
        rows = dominant_jobs(worker, year, employer, hours, pay, others)
    covariates = {name: numbers[name][rows] for name in options.covariates}
    return Part(
        worker=worker[rows],
        employer=employer_number[rows],
        year=year[rows],
        region=None if region is None else region[rows],
        log_wage=wages.log_wage(wage[rows], covariates, year[rows], len(table) - len(rows)),
        covariates=covariates,
        workers=workers,
        regions=regions,
    )


def _sorted_codes(column: pa.ChunkedArray) -> tuple[Codes, pa.Array]:
    """Codes in the order of the names, which no row can change, and the names."""
    encoded = column.combine_chunks().dictionary_encode()
    order = pc.sort_indices(encoded.dictionary).to_numpy()
    position = np.empty(len(order), dtype=np.int32)
    position[order] = np.arange(len(order))
    return position[encoded.indices.to_numpy()], encoded.dictionary.take(order)
