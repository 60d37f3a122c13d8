"""When workers have jobs. A history is a chain of spells, each a job or a gap, so its cost grows only as years²."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from veilmark_engine.akm.arrays import run_starts
from veilmark_engine.curator import Curator
from veilmark_engine.panels.bounding import Terms, choose_bound, measure_sums
from veilmark_engine.panels.job_years import JobYears
from veilmark_engine.shrinkage import shrink_counts, with_total
from veilmark_engine.weights import Floats, Ints

# The kinds of spell: a job that ends in a move to another, any other job, and years with no job.
MOVING, ENDING, GAP = range(3)
_BOUND_SHARE, _TABLE_SHARE = Fraction(1, 10), Fraction(1, 2)
_ROUNDS = 20


@dataclass(frozen=True)
class Jobs:
    """Synthetic jobs, by worker and then by year. A synthetic worker stands for `scale` real ones."""

    worker: Ints
    first: Ints
    last: Ints
    scale: float

    def job_years(self, classes: Ints) -> JobYears:
        lengths = self.last - self.first + 1
        job = np.repeat(np.arange(len(lengths)), lengths)
        year = self.first[job] + np.arange(len(job)) - (np.cumsum(lengths) - lengths)[job]
        return JobYears(self.worker[job], year, job, classes[job], np.zeros(len(job)))


def spell_terms(panel: JobYears, years: int) -> Terms:
    """A term for each spell, in the cell of its kind, its first year and its last."""
    starts = np.flatnonzero(~panel.stays)
    ends = np.flatnonzero(~np.roll(panel.stays, -1))
    worker, first, last = panel.worker[starts], panel.year[starts], panel.year[ends]
    is_first = run_starts(worker)
    free_from = np.where(is_first, 0, np.roll(last, 1) + 1)
    before, after = free_from < first, np.roll(is_first, -1) & (last < years - 1)
    kind = np.where(np.roll(panel.follows, -1)[ends], MOVING, ENDING)
    return Terms.joined(
        Terms.ones(worker, (kind * years + first) * years + last),
        Terms.ones(worker[before], ((GAP * years + free_from) * years + first - 1)[before]),
        Terms.ones(worker[after], ((GAP * years + last + 1) * years + years - 1)[after]),
    )


def measure_spells(curator: Curator[JobYears], years: int) -> Floats:
    """The number of spells by kind, first year and last year, such that their chain has the measured job durations."""
    spells = partial(spell_terms, years=years)

    def durations(panel: JobYears) -> Terms:
        terms = spells(panel)
        kind, first, last = np.unravel_index(terms.cell, (3, years, years))
        return Terms.ones(terms.unit[kind != GAP], (last - first)[kind != GAP])

    bound = float(np.clip(choose_bound(curator, spells, _BOUND_SHARE, usual=years / 2 + 1, passing=0.01), 1, years))
    table = measure_sums(curator, spells, 3 * years**2, bound, _TABLE_SHARE)
    lengths = measure_sums(curator, durations, years, bound, curator.left)
    counts = _smoothed(table.values.reshape(3, years, years), table.deviation)
    kind, first, last = np.indices(counts.shape)
    length = np.where((kind != GAP) & (last >= first), last - first, years)  # what is no job has a length of its own
    wanted = np.maximum(lengths.values, 0)
    for _ in range(_ROUNDS):
        found = np.bincount(length.ravel(), _expected(counts).ravel(), years + 1)[:years]
        # Each length keeps the table's figure as far as the noise in its own measurement could explain the gap.
        ratios = (with_total(wanted, found.sum()) + lengths.deviation) / (found + lengths.deviation)
        counts = counts * np.append(ratios, 1)[length]
    return _expected(counts)


def _smoothed(noisy: Floats, deviation: float) -> Floats:
    """Counts pulled towards a product of one factor for a spell's start and one for its length."""
    years = noisy.shape[1]
    kind, first, last = np.indices(noisy.shape)
    possible = (last >= first) & ~((kind == MOVING) & (last == years - 1))
    possible[GAP, 0, -1] = False
    keys = [(kind * years + first)[possible], ((2 * kind + (last == years - 1)) * years + last - first)[possible]]
    guess = np.ones(len(keys[0]))
    for key in keys * _ROUNDS:
        guess *= (np.maximum(np.bincount(key, noisy[possible]), deviation / 4) / np.bincount(key, guess).clip(1e-100))[
            key
        ]
    counts = np.zeros(noisy.shape)
    counts[possible] = shrink_counts(noisy[possible], deviation, guess)
    return counts


def _expected(counts: Floats) -> Floats:
    """The spells of a chain that starts as `counts` does, and takes its chances of each next spell from `counts`."""
    years, expected = counts.shape[1], np.zeros(counts.shape)
    expected[:, 0] = counts[:, 0]
    for year in range(1, years):
        moving, ending, returning = expected[:, :, year - 1].sum(axis=1)
        expected[:GAP, year] = with_total(counts[:GAP, year], moving + returning)
        expected[GAP, year] = with_total(counts[GAP, year], ending)
    return expected


def draw_jobs(spells: Floats, most_workers: int, simulation: np.random.Generator) -> Jobs:
    years, total = spells.shape[1], float(spells[:, 0].sum())
    workers = int(np.clip(round(total), 1, most_workers))
    kind, free_from = np.zeros(workers, np.int64), np.zeros(workers, np.int64)
    drawn = []
    for year in range(years):
        due = free_from == year
        choices = [(due, [MOVING, ENDING, GAP])]
        if year:
            choices = [(due & (kind == ENDING), [GAP]), (due & (kind != ENDING), [MOVING, ENDING])]
        for members, kinds in choices:
            worker = np.flatnonzero(members)
            chances = spells[kinds, year, year:] + 1e-300
            chosen, length = np.unravel_index(_spread(chances.ravel(), len(worker), simulation), chances.shape)
            kind[worker], free_from[worker] = np.array(kinds)[chosen], year + length + 1
            drawn.append(np.column_stack([worker, np.full(len(worker), year), year + length])[kind[worker] != GAP])
    jobs = np.concatenate(drawn)
    worker, first, last = jobs[np.argsort(jobs[:, 0], kind="stable")].T
    return Jobs(worker, first, last, max(total, 1) / workers)


def _spread(weights: Floats, count: int, simulation: np.random.Generator) -> Ints:
    """`count` positions in random order, each as often as its weight says, give or take one."""
    points = (np.arange(count) + simulation.random()) / max(count, 1) * weights.sum()
    return simulation.permutation(np.searchsorted(np.cumsum(weights)[:-1], points, "right"))
