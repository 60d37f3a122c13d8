"""The table of job-to-job moves by employers' pay, with a whole employer as the unit.

A move belongs to two employers, so weighing a unit's own rows would not bound it. Instead each employer has
`max_weight` to share among its separations and as much among its hires, both counted from its own payroll, and a move
weighs what both its ends offer. An employer's class follows from its own mean wage and from noisy cut points.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.akm.arrays import run_starts
from veilmark_engine.curator import Curator
from veilmark_engine.panels.bounding import Terms, choose_bound, measure_sums, quantiles_of, standing_out
from veilmark_engine.panels.job_years import LARGEST_LOG_WAGE, YEARS_SHARE, find_years, wage_level
from veilmark_engine.weights import TICKS, Floats, Ints

CLASSES = 10
LEVEL_SHARE, BOUND_SHARE, CUTS_SHARE = Fraction(1, 40), Fraction(1, 40), Fraction(3, 10)  # the table takes the rest
_PASSING_DEVIATIONS = 10  # as many employers as this many deviations of the noise count for less than their size
_EDGES = np.linspace(-4, 4, 33)  # in deviations from the median employer


@dataclass(frozen=True)
class Payrolls:
    """A row for each employer, worker and year, in that order. Second jobs are rows like any other."""

    employer: Ints
    worker: Ints
    year: Ints
    wage: Floats

    @classmethod
    def of(cls, employer: Ints, worker: Ints, year: Ints, wage: Floats) -> "Payrolls":
        """Of repeated rows, the best paid is kept. Codes must follow the order of their names."""
        wage = np.where(np.isfinite(wage), np.clip(wage, -LARGEST_LOG_WAGE, LARGEST_LOG_WAGE), np.nan)
        order = np.lexsort((-wage, year, worker, employer))
        rows = order[run_starts(employer[order], worker[order], year[order])]
        return cls(employer[rows], worker[rows], year[rows], wage[rows])

    def in_years(self, years: Ints) -> "Payrolls":
        """The rows of these years, which are numbered from 0."""
        rows = np.isin(self.year, years)
        return Payrolls(
            self.employer[rows], self.worker[rows], np.searchsorted(years, self.year[rows]), self.wage[rows]
        )

    def mean_wages(self) -> Floats:
        """By employer, and NaN for one with no known wage."""
        with np.errstate(invalid="ignore"):
            totals = np.bincount(self.employer, np.nan_to_num(self.wage))
            return np.asarray(totals / np.bincount(self.employer, np.isfinite(self.wage)))

    def separations_and_hires(self, years: int) -> tuple[Ints, Ints]:
        """The rows whose worker is off this payroll the year after, and those where that is so the year before."""
        stays = ~run_starts(self.employer, self.worker) & (self.year == np.roll(self.year, 1) + 1)
        return np.flatnonzero(~np.roll(stays, -1) & (self.year < years - 1)), np.flatnonzero(~stays & (self.year > 0))


@dataclass(frozen=True)
class EmployerMoves:
    years: Ints
    cuts: Floats  # the mean log wages that part the classes
    counts: Floats  # weighted moves by origin and destination
    deviation: float


def weighted_moves(payrolls: Payrolls, years: int, cuts: Floats, max_weight: int) -> Ints:
    """Ticks by the class of origin and of destination. One employer moves them by at most 2 × `max_weight` in L1.

    Each separation or hire of an employer changes only that worker's move in that year, by at most what it offers.
    """
    turnover = [np.bincount(payrolls.employer[rows]) for rows in payrolls.separations_and_hires(years)]
    return moves_of_workers(payrolls, years, cuts, max_weight, payrolls.mean_wages(), turnover)


def moves_of_workers(
    payrolls: Payrolls, years: int, cuts: Floats, max_weight: int, means: Floats, turnover: list[Ints]
) -> Ints:
    """Some workers' part of `weighted_moves`, given each employer's mean wage and numbers of separations and hires."""
    ends = []
    for rows, arrival, counts in zip(payrolls.separations_and_hires(years), (1, 0), turnover, strict=True):
        paid = rows[np.isfinite(means)[payrolls.employer[rows]]]
        employer = payrolls.employer[paid]
        offers = np.minimum(TICKS, max_weight * TICKS // counts[employer])
        event = payrolls.worker[paid] * years + payrolls.year[paid] + arrival
        ends.append(_leading_offers(event, offers, np.searchsorted(cuts, means[employer])))
    (left, given, origin), (joined, taken, destination) = ends
    _, leaving, joining = np.intersect1d(left, joined, assume_unique=True, return_indices=True)
    table = np.zeros((len(cuts) + 1, len(cuts) + 1), np.int64)
    np.add.at(table, (origin[leaving], destination[joining]), np.minimum(given[leaving], taken[joining]))
    return table


def _leading_offers(event: Ints, offers: Ints, classes: Ints) -> tuple[Ints, Ints, Ints]:
    """For each event, the largest offer less all the others, or 0, and the class of the employer that made it.

    A worker may leave or join several employers at once. If the largest offer simply won, removing its employer would
    hand the move to the next, and change the table by both offers. This way it changes by at most the one removed.
    """
    order = np.lexsort((-offers, event))
    firsts = np.flatnonzero(run_starts(event[order]))
    leaders = order[firsts]
    totals = np.add.reduceat(offers[order], firsts) if len(firsts) else offers
    return event[leaders], np.maximum(2 * offers[leaders] - totals, 0), classes[leaders]


def measure_moves(payrolls: Payrolls, years: Ints | None, max_weight: int, budget: Budget) -> EmployerMoves:
    whole = Curator(payrolls, budget)
    known = find_years(whole, lambda data: (data.employer, data.year)) if years is None else years
    curator = whole.delegate(lambda data: data.in_years(known), whole.left)
    cuts = _cut_points(curator, len(known))
    sensitivity, share = 2 * max_weight * TICKS, curator.left
    counts = curator.measure(lambda data: weighted_moves(data, len(known), cuts, max_weight), sensitivity, share)
    return EmployerMoves(known, cuts, counts / TICKS, curator.deviation(sensitivity, share) / TICKS)


def table_deviation(max_weight: int, budget: Budget, *, years_known: bool) -> float:
    """The deviation of the noise in each count."""
    share = (1 - LEVEL_SHARE - BOUND_SHARE - CUTS_SHARE) * (1 if years_known else 1 - YEARS_SHARE)
    return Curator(None, budget).deviation(2 * max_weight, share)


def _cut_points(curator: Curator[Payrolls], years: int) -> Floats:
    """Deciles of employers' mean wages, by employment. The largest few count as if they were smaller."""

    def wages(payrolls: Payrolls) -> tuple[Ints, Floats]:
        means = payrolls.mean_wages()
        return np.arange(len(means)), means

    centre, spread = wage_level(curator, wages, LEVEL_SHARE)
    edges = centre + spread * _EDGES

    def binned(payrolls: Payrolls) -> Terms:
        employer, means = wages(payrolls)
        return Terms(employer, np.searchsorted(edges[1:-1], means), sizes(payrolls).value)

    def sizes(payrolls: Payrolls) -> Terms:
        employer, means = wages(payrolls)
        return Terms(employer, 0 * employer, np.bincount(payrolls.employer) / years * np.isfinite(means))

    passing = _PASSING_DEVIATIONS * curator.deviation(1, CUTS_SHARE)
    bound = choose_bound(curator, sizes, BOUND_SHARE, usual=20, passing=0, at_least=passing)
    counts = standing_out(measure_sums(curator, binned, len(edges) - 1, bound, CUTS_SHARE))
    return quantiles_of(counts, edges, np.arange(1, CLASSES) / CLASSES)
