"""A panel of job-years, as parts that each hold whole workers. Only one part is in memory at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from veilmark_engine.akm.arrays import Codes, Mask
from veilmark_engine.weights import Floats

Notice = Callable[[str], None]
LAST_YEAR = 9999


@dataclass(frozen=True)
class Part:
    """One row per worker and year, in that order. The codes of workers and regions are this part's own."""

    worker: Codes
    employer: Codes
    year: Codes
    region: Codes | None
    log_wage: Floats  # NaN where the wage or a covariate is unusable
    covariates: dict[str, Floats]
    workers: pa.Array
    regions: pa.Array | None

    def take(self, rows: Mask) -> "Part":
        if rows.all():
            return self
        return replace(
            self,
            worker=self.worker[rows],
            employer=self.employer[rows],
            year=self.year[rows],
            region=None if self.region is None else self.region[rows],
            log_wage=self.log_wage[rows],
            covariates={name: values[rows] for name, values in self.covariates.items()},
        )


@dataclass(frozen=True)
class Panel:
    """Iterating gives the parts that have rows, in the order of their workers' names.

    Their employers and years are positions in `employers` and `years`. Rows of other years are left out.
    """

    stored: Iterable[Part]  # with calendar years, and with employers numbered as they were met
    position: Codes  # in `employers`, by that number
    employers: pd.MultiIndex
    years: tuple[int, ...]
    eligible: Mask  # by employer: it has a whole name, and its plant is large enough

    def __iter__(self) -> Iterator[Part]:
        by_year = pd.Index(self.years).get_indexer(pd.RangeIndex(LAST_YEAR + 1)).astype(np.int16)
        for stored in self.stored:
            year = by_year[stored.year]
            part = replace(stored, employer=self.position[stored.employer], year=year).take(year >= 0)
            if len(part.worker):
                yield part

    def at(self, employers: Mask) -> Iterator[Part]:
        """The parts, with only their rows at these employers."""
        return (part.take(rows) for part in self if (rows := employers[part.employer]).any())

    @cached_property
    def rows_of_employer(self) -> Codes:
        counts = np.zeros(len(self.employers), dtype=np.int64)
        for part in self:
            np.add.at(counts, part.employer, 1)
        return counts

    def job_years(self, employers: Mask, classes: Codes | None = None) -> Iterator[pa.Table]:
        """The rows at these employers, as a statistic of a panel reads them. `classes` is by employer too."""
        codes = pa.array(employer_codes(self.employers), pa.string())
        for part in self.at(employers):
            columns = {
                "worker": part.workers.take(part.worker),
                "year": np.array(self.years)[part.year],
                "employer": codes.take(part.employer),
                "log_wage": pa.array(part.log_wage, mask=np.isnan(part.log_wage)),
            }
            yield pa.table(columns if classes is None else columns | {"employer_class": classes[part.employer]})


def employer_codes(employers: pd.MultiIndex) -> list[str]:
    """One text for each employer: its name, or its columns' names joined by a slash that none of them holds."""
    if employers.nlevels == 1:
        return [str(name) for name in employers.get_level_values(0)]
    return ["/".join(name.replace("%", "%25").replace("/", "%2F") for name in names) for names in employers]
