"""Employer effects with a worker as the unit: mean wages, scaled by what movers gain, then one step of AKM.

Each step sums terms that a worker's own rows and the earlier steps' noisy output determine.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.panels.bounding import Terms, choose_bound, measure_sums
from veilmark_engine.panels.job_years import JobYears, find_years, wage_level, year_effects
from veilmark_engine.shrinkage import shrink_counts
from veilmark_engine.weights import Floats, Ints

CLASSES = 10
# Shares of what is left once the years are known. The step of the decomposition takes the rest.
LEVEL_SHARE, GROWTH_SHARE, SLOPE_SHARE, BOUND_SHARE = (
    Fraction(1, 50),
    Fraction(1, 50),
    Fraction(3, 100),
    Fraction(1, 50),
)
MEANS_SHARE = Fraction(3, 5)
_WAGE_RANGE = 0.6  # in deviations either side of the median
_PASSING = 0.7  # the part of movers whose residuals are scaled down


@dataclass(frozen=True)
class Effects:
    years: Ints
    year_effects: Floats
    employer_effects: Floats  # by position in the public list; they average 0 over employment
    employment: Floats  # each worker counts 1, shared among their years

    @property
    def classes(self) -> Ints:
        """1 to 10 by effect, each with a tenth of the employment."""
        return classes_by_weight(self.employer_effects, self.employment)


def classes_by_weight(values: Floats, weights: Floats) -> Ints:
    order, classes = np.argsort(values, kind="stable"), np.empty(len(values), np.int64)
    ordered = weights[order] + 1e-9
    classes[order] = 1 + (CLASSES * (np.cumsum(ordered) - ordered / 2) / ordered.sum()).astype(np.int64)
    return classes


def estimate_effects(panel: JobYears, employers: int, years: Ints | None, budget: Budget) -> Effects:
    """`panel.place` is the employer's position among the public `employers`. Without `years`, they are bought too."""
    whole = Curator(panel, budget)
    known = find_years(whole, lambda data: (data.worker, data.year)) if years is None else years
    curator = whole.delegate(lambda data: data.in_years(known), whole.left)
    growth = year_effects(curator, _stayers(curator, len(known)), GROWTH_SHARE * 2 / 3)
    centre, spread = wage_level(curator, lambda data: (data.worker, data.wage - growth[data.year]), LEVEL_SHARE)
    rest = curator.left
    curator = curator.delegate(lambda data: data.less(centre + growth[data.year]), rest)
    employment, means = _mean_wages(curator, employers, _WAGE_RANGE * spread, MEANS_SHARE / rest)
    start = _slope(curator, means, spread, SLOPE_SHARE / rest) * means
    effects = start + _correction(curator, start, employment, BOUND_SHARE / rest)
    return Effects(known, centre + growth, effects - np.average(effects, weights=employment + 1e-9), employment)


def clarity(employment: Floats, epsilon: float) -> Floats:
    """For employers of these sizes, about what part of the variance in their noisy mean wages is real."""
    signal = (employment / 2) ** 2
    return np.asarray(signal / (signal + (2 / (epsilon * float(MEANS_SHARE))) ** 2))


def _stayers(curator: Curator[JobYears], years: int) -> Floats:
    def stays(panel: JobYears) -> Terms:
        rows = panel.stays & np.isfinite(panel.change)
        return Terms.ones(panel.worker[rows], panel.year[rows])

    return measure_sums(curator, stays, years, max(years - 1, 1), GROWTH_SHARE / 3).values


def _mean_wages(curator: Curator[JobYears], employers: int, limit: float, share: Fraction) -> tuple[Floats, Floats]:
    """Each employer's employment, and its mean wage pulled towards the mean of all.

    A row's weight is split between a high and a low cell as its wage lies between the limits. One measurement then
    gives both the count and the sum, with less noise than two would.
    """

    def split(panel: JobYears) -> Terms:
        weight, high = panel.part_of_worker(), (1 + np.clip(np.nan_to_num(panel.wage) / limit, -1, 1)) / 2
        return Terms.joined(
            Terms(panel.worker, panel.place, weight * high),
            Terms(panel.worker, employers + panel.place, weight * (1 - high)),
        )

    noisy = measure_sums(curator, split, 2 * employers, 1, share)
    (high, low), deviation = noisy.values.reshape(2, employers), noisy.deviation * np.sqrt(2)
    employment = shrink_counts(high + low, deviation)
    overall = float(np.clip((high - low).sum() / max(employment.sum(), 1), -1, 1))
    # The luck of who works there is noise too, if the mean is to predict the effect.
    sums = high - low - overall * employment
    spread = np.clip((sums**2 - deviation**2).sum() / max((employment**2).sum(), 1e-9), 1e-3, 1)
    means = sums * spread / (employment * spread + 0.2 + deviation**2 / employment)
    return employment, limit * np.clip(means, -1, 1)


def _slope(curator: Curator[JobYears], means: Floats, spread: float, share: Fraction) -> float:
    """How much of a difference in employers' mean wages a mover gains."""

    def products(panel: JobYears) -> Terms:
        rows = np.flatnonzero(panel.follows & ~panel.stays & np.isfinite(panel.change))
        gap, worker = means[panel.place[rows]] - means[panel.place[rows - 1]], panel.worker[rows]
        gain = np.clip(panel.change[rows], -2 * spread, 2 * spread)
        return Terms.joined(Terms(worker, 0 * rows, np.sign(gap) * gain), Terms(worker, 0 * rows + 1, np.abs(gap)))

    noisy = measure_sums(curator, products, 2, 4 * spread, share)
    gained, gaps = noisy.values
    doubt = (4 * noisy.deviation) ** 2  # with few movers, the slope stays near a half
    return float(np.clip((gained * gaps + 0.5 * doubt) / (gaps**2 + doubt), 0.05, 2))


def _correction(curator: Curator[JobYears], start: Floats, employment: Floats, bound_share: Fraction) -> Floats:
    """What movers earn at each employer beyond `start` and their own mean. Those with one employer add nothing."""

    def residuals(panel: JobYears) -> Terms:
        job = np.cumsum(~panel.stays) - 1
        firsts, net = np.flatnonzero(~panel.stays), panel.wage - start[panel.place]
        known = np.isfinite(net)
        with np.errstate(invalid="ignore"):
            wage = np.bincount(job, np.where(known, net, 0)) / np.bincount(job, known)
        jobs = JobYears(panel.worker[firsts], panel.year[firsts], panel.employer[firsts], panel.place[firsts], wage)
        return Terms(jobs.worker, jobs.place, wage - jobs.worker_means(wage)).merged()

    def leverage(panel: JobYears) -> Terms:
        """How far a worker's bounded terms would move, in all, were each of their employers' effects 1 higher."""
        terms = residuals(panel)
        jobs, size = np.bincount(terms.unit), np.bincount(terms.unit, np.abs(terms.value))
        moved = np.flatnonzero(jobs > 1)
        return Terms(moved, 0 * moved, (jobs[moved] - 1) * bound / np.maximum(size[moved], bound))

    bound = choose_bound(curator, residuals, bound_share / 2, usual=0.2, passing=_PASSING)
    total = measure_sums(curator, leverage, 1, 3, bound_share / 2).values[0]
    sums = measure_sums(curator, residuals, len(start), bound, curator.left)
    movers = employment * np.clip(total / max(employment.sum(), 1), 0.02, 3)
    # A sum carries its movers' own luck beside the noise.
    luck = movers * bound**2 / 4
    doubt = sums.deviation**2 * np.sqrt(5 * (movers**2).sum())  # the standard error of the sum below
    spread = max((movers * (sums.values**2 - sums.deviation**2 - luck)).sum() - doubt, 0) / max((movers**3).sum(), 1e-9)
    return np.asarray(sums.values * movers * spread / (movers**2 * spread + luck + sums.deviation**2 + 1e-300))
