"""A confidential panel, and the first private steps on it: its years, its level of wages, and their growth.

Whatever is computed here for a worker comes from that worker's rows alone, down to the rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TypeVar

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.akm.arrays import Mask, run_starts
from veilmark_engine.curator import Curator
from veilmark_engine.panels.bounding import Terms, choose_bound, measure_sums, quantiles_of, standing_out
from veilmark_engine.weights import Floats, Ints

Data = TypeVar("Data")

LAST_YEAR = 2199  # that can be found in the data
MAX_YEARS = 60
YEARS_SHARE, _MORE_YEARS_SHARE = Fraction(1, 25), Fraction(4, 25)
LARGEST_LOG_WAGE = 30.0
_WAGE_EDGES = np.linspace(-LARGEST_LOG_WAGE, LARGEST_LOG_WAGE, 241)
_THRESHOLD = 13.1  # in deviations; noise alone takes any year past it once in 100,000 times


@dataclass(frozen=True)
class JobYears:
    """At most one row for each worker and year, in that order. A wage is a log, and NaN where it is unknown."""

    worker: Ints
    year: Ints
    employer: Ints
    place: Ints  # the employer's position in a public list, or its class
    wage: Floats

    @classmethod
    def of(cls, worker: Ints, year: Ints, employer: Ints, place: Ints, wage: Floats) -> "JobYears":
        """Of a worker's rows in one year, the best paid is kept. Codes must follow the order of their names."""
        wage = np.where(np.isfinite(wage), np.clip(wage, -LARGEST_LOG_WAGE, LARGEST_LOG_WAGE), np.nan)
        order = np.lexsort((place, employer, -wage, year, worker))
        rows = order[run_starts(worker[order], year[order])]
        return cls(worker[rows], year[rows], employer[rows], place[rows], wage[rows])

    def in_years(self, years: Ints) -> "JobYears":
        """The rows of these years, which are numbered from 0."""
        rows = np.isin(self.year, years)
        year = np.searchsorted(years, self.year[rows])
        return JobYears(self.worker[rows], year, self.employer[rows], self.place[rows], self.wage[rows])

    def less(self, amounts: Floats | float) -> "JobYears":
        return replace(self, wage=self.wage - amounts)

    @cached_property
    def follows(self) -> Mask:
        """Whether the worker had a job in the year before."""
        return np.asarray(~run_starts(self.worker) & (self.year == np.roll(self.year, 1) + 1))

    @cached_property
    def stays(self) -> Mask:
        """Whether the worker had this job in the year before."""
        return np.asarray(self.follows & (self.employer == np.roll(self.employer, 1)))

    @property
    def change(self) -> Floats:
        """The wage less that of the row before, which must be the same worker's to mean anything."""
        return self.wage - np.roll(self.wage, 1)

    def part_of_worker(self) -> Floats:
        """Weights that add up to 1 over a worker's rows."""
        return np.asarray(1 / np.bincount(self.worker)[self.worker])

    def worker_means(self, values: Floats) -> Floats:
        """For each row, the mean of its worker's known values, or NaN."""
        known = np.isfinite(values)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.bincount(self.worker, np.where(known, values, 0)) / np.bincount(self.worker, known))[
                self.worker
            ]


def find_years(curator: Curator[Data], units_and_years: Callable[[Data], tuple[Ints, Ints]]) -> Ints:
    """The years whose noisy number of units stands out, and at least one.

    It looks again if they stand out little, or if it found only one, in which nobody can move.
    """

    def presence(data: Data) -> Terms:
        unit, year = units_and_years(data)
        known = (year >= 0) & (year <= LAST_YEAR)
        return Terms.ones(unit[known], year[known])

    for share in (YEARS_SHARE, _MORE_YEARS_SHARE):
        counts = measure_sums(curator, presence, LAST_YEAR + 1, 1, share)
        threshold = counts.deviation * _THRESHOLD
        fullest = np.argsort(-counts.values)[:MAX_YEARS]
        found = fullest[counts.values[fullest] >= min(counts.values.max(), threshold)]
        if len(found) > 1 and np.median(counts.values[found]) > 2 * threshold:
            break
    return np.sort(found)


def least_in_a_year(budget: Budget) -> float:
    """The weight with which a year is nearly sure to be found. A unit has a weight of 1, shared among its rows."""
    return Curator(None, budget).deviation(1, _MORE_YEARS_SHARE) * (_THRESHOLD + 4)


def wage_level(
    curator: Curator[Data], wages: Callable[[Data], tuple[Ints, Floats]], share: Fraction
) -> tuple[float, float]:
    """The median of the wages, and their spread as a normal law's deviation. `wages` also gives each one's unit."""

    def binned(data: Data) -> Terms:
        unit, wage = wages(data)
        known = np.isfinite(wage)
        return Terms.ones(unit[known], np.searchsorted(_WAGE_EDGES[1:-1], wage[known]))

    counts = standing_out(measure_sums(curator, binned, len(_WAGE_EDGES) - 1, 1, share))
    low, median, high = quantiles_of(counts, _WAGE_EDGES, np.array([0.16, 0.5, 0.84]))
    return float(median), float(high - low) / 2


def year_effects(curator: Curator[JobYears], stayers: Floats, share: Fraction) -> Floats:
    """The wage growth since the first year of those who keep their jobs. `stayers` is their public number by year."""

    def changes(panel: JobYears) -> Terms:
        return Terms(panel.worker[panel.stays], panel.year[panel.stays], panel.change[panel.stays])

    def whole_changes(panel: JobYears) -> Terms:
        """A worker's yearly shocks cancel over a job, so the trend needs a far smaller bound than the single years."""
        terms = changes(panel)
        return Terms(terms.unit, 0 * terms.cell, terms.value).merged()

    counts, years = np.maximum(stayers[1:], 1), len(stayers)
    bound = choose_bound(curator, whole_changes, share / 6, usual=np.sqrt(years) / 3, passing=0.02)
    whole = measure_sums(curator, whole_changes, 1, bound, share / 3)
    trend = whole.values[0] / max(counts.sum(), whole.deviation / bound)
    bound = choose_bound(curator, changes, share / 6, usual=years / 4, passing=0.02)
    yearly = measure_sums(curator, changes, years, bound, share / 3)
    beyond = yearly.values[1:] - counts * (yearly.values[1:].sum() / max(counts.sum(), 1))
    growth = trend + shrunk_means(beyond, counts, yearly.deviation)
    return np.cumsum(np.append(0, np.clip(growth, -bound, bound)))


def shrunk_means(sums: Floats, counts: Floats, deviation: float) -> Floats:
    """Means from noisy sums, pulled towards 0 as far as the noise explains their spread."""
    doubt = 1.5 * deviation**2 * np.sqrt(5 * sums.size)  # 1.5 standard errors of the sum below, under Laplace noise
    spread = max(float((sums**2 - deviation**2).sum() - doubt), 0) / max(float((counts**2).sum()), 1e-9)
    return np.asarray(sums * counts * spread / (counts**2 * spread + deviation**2 + 1e-300))
