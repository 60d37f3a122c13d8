"""Synthetic employment histories: first when workers have jobs, then the class of each job, then wages.

Every private step is a bounded sum over workers. The rest is simulation, which is fitted to those noisy sums.
"""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.panels.histories.classes import draw_classes, measure_classes
from veilmark_engine.panels.histories.spells import draw_jobs, measure_spells
from veilmark_engine.panels.histories.wages import draw_wages
from veilmark_engine.panels.job_years import JobYears, find_years
from veilmark_engine.weights import Floats, Ints

MAX_ROWS = 5_000_000  # workers times years; a larger panel gets fewer synthetic workers
CLASSES_SHARE = Fraction(3, 20)


@dataclass(frozen=True)
class Histories:
    """In `rows`, `year` is a position in `years`, `employer` a job's number and `place` its class, from 0."""

    years: Ints
    rows: JobYears
    moves: Floats  # the noisy job-to-job moves, by the classes of origin and destination
    moves_deviation: float
    wage_changes: Floats  # the mean change of the log wage in those moves, less the growth of those who stay


def synthesize(panel: JobYears, classes: int, years: Ints | None, budget: Budget) -> Histories:
    """`panel.place` is the employer's class, from 0. Without `years`, they are bought too."""
    whole = Curator(panel, budget)
    known = find_years(whole, lambda data: (data.worker, data.year)) if years is None else years
    curator = whole.delegate(lambda data: data.in_years(known), whole.left)
    simulation = np.random.default_rng()  # it draws from DP output, and adds no privacy noise

    spells_share = Fraction(min(4 + 2 * len(known), 30), 100)  # wages take what spells and classes leave
    spells = measure_spells(curator.delegate(lambda data: data, spells_share), len(known))
    jobs = draw_jobs(spells, MAX_ROWS // len(known), simulation)
    links = measure_classes(curator.delegate(lambda data: data, CLASSES_SHARE), classes, len(known))
    rows = jobs.job_years(draw_classes(jobs, links, simulation))
    rows, changes = draw_wages(curator.delegate(lambda data: data, curator.left), rows, jobs.scale, links, simulation)
    return Histories(known, rows, links.noisy_moves, links.deviation, changes)
