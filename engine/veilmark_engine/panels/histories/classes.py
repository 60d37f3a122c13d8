"""The class of each job. It follows the class of the job before, and whether a move, a gap or nothing comes next."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from veilmark_engine.akm.arrays import run_starts
from veilmark_engine.curator import Curator
from veilmark_engine.panels.bounding import Terms, choose_bound, measure_sums
from veilmark_engine.panels.histories.spells import Jobs
from veilmark_engine.panels.job_years import JobYears
from veilmark_engine.shrinkage import shrink_counts, with_total
from veilmark_engine.weights import Floats, Ints

# What joins two jobs of a worker. A first job has none before it, and a last job none after.
MOVE, GAP, NONE = range(3)
_BOUND_SHARE, _LINKS_SHARE = Fraction(1, 10), Fraction(7, 10)
_ROUNDS = 10


@dataclass(frozen=True)
class Links:
    counts: Floats  # by MOVE or GAP, the class before and the class after
    noisy_moves: Floats  # `counts[MOVE]` as it was measured
    deviation: float
    job_years: Floats  # by class
    years: int


def measure_classes(curator: Curator[JobYears], classes: int, years: int) -> Links:
    def links(panel: JobYears) -> Terms:
        rows = np.flatnonzero(~panel.stays & ~run_starts(panel.worker))
        link = np.where(panel.follows[rows], MOVE, GAP)
        return Terms.ones(panel.worker[rows], (link * classes + panel.place[rows - 1]) * classes + panel.place[rows])

    bound = float(np.clip(choose_bound(curator, links, _BOUND_SHARE, usual=years / 3, passing=0.03), 1, years))
    noisy = measure_sums(curator, links, 2 * classes**2, bound, _LINKS_SHARE)
    sizes = measure_sums(curator, lambda panel: Terms.ones(panel.worker, panel.place), classes, years, curator.left)
    tables = noisy.values.reshape(2, classes, classes)
    counts = np.array([shrink_counts(table, noisy.deviation, _guess(table, noisy.deviation)) for table in tables])
    return Links(counts, tables[MOVE], noisy.deviation, np.maximum(sizes.values, sizes.deviation / 2), years)


def _guess(table: Floats, deviation: float) -> Floats:
    """A product of factors for the origin, the destination and the distance between them."""
    origin, destination = np.indices(table.shape).reshape(2, -1)
    guess = np.ones(table.size)
    for key in [origin, destination, np.abs(origin - destination)] * _ROUNDS:
        guess *= (np.maximum(np.bincount(key, table.ravel()), deviation) / np.bincount(key, guess))[key]
    return guess.reshape(table.shape)


def draw_classes(jobs: Jobs, links: Links, simulation: np.random.Generator) -> Ints:
    """Draw again and again with the same luck, and tilt the chances each time towards the measured tables."""
    classes, is_first = len(links.job_years), run_starts(jobs.worker)
    before = np.where(is_first, NONE, np.where(jobs.first == np.roll(jobs.last, 1) + 1, MOVE, GAP))
    after = np.roll(before, -1)
    rank = np.arange(len(before)) - np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
    by_rank = [np.flatnonzero(rank == number) for number in range(int(rank.max(initial=0)) + 1)]
    luck, drawn = simulation.random(len(rank)), np.zeros(len(rank), np.int64)
    chances = np.concatenate([links.counts, np.broadcast_to(links.job_years, (1, classes, classes))])
    tilts = np.ones((3, classes))
    for _ in range(_ROUNDS):
        below = np.cumsum(chances[:, :, None] * tilts, axis=-1)
        below /= below[..., -1:]
        for members in by_rank:
            edges = below[before[members], drawn[members - 1], after[members], :-1]
            drawn[members] = (edges < luck[members, None]).sum(axis=1)
        cells = (before * classes + np.roll(drawn, 1)) * classes + drawn
        found = np.bincount(cells, minlength=3 * classes**2).reshape(3, classes, classes)
        for link in (MOVE, GAP):
            origins = _ratio(links.counts[link].sum(axis=1), found[link].sum(axis=1))
            tilts[link] *= origins
            chances[link] *= _ratio(links.counts[link], found[link]) / origins[:, None]
        tilts[NONE] *= _ratio(links.job_years, np.bincount(drawn, jobs.last - jobs.first + 1, classes))
    return drawn


def _ratio(wanted: Floats, found: Floats | Ints) -> Floats:
    """How many times too few were found, damped where there are few."""
    return np.asarray((with_total(wanted, float(found.sum())) + 5) / (found + 5))
