"""Wages for synthetic jobs: growth, a class effect, a worker effect, a match effect and a yearly shock."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from veilmark_engine.curator import Curator
from veilmark_engine.panels.bounding import Noisy, Terms, choose_bound, measure_sums
from veilmark_engine.panels.histories.classes import MOVE, Links
from veilmark_engine.panels.histories.worker_effects import draw_worker_effects
from veilmark_engine.panels.job_years import JobYears, shrunk_means, year_effects
from veilmark_engine.weights import Floats, Ints

_GROWTH_SHARE, _CHANGES_SHARE = Fraction(5, 100), Fraction(55, 100)
_SHOCKS_SHARE, _RESIDUAL_SHARE = Fraction(4, 100), Fraction(10, 100)  # worker effects take the rest
_BOUND_PART = Fraction(1, 5)  # of a step's share, for choosing its bound
_CHANGE_BOUND_PART, _ROUGH_PART, _CELLS_PART = Fraction(1, 20), Fraction(3, 20), Fraction(2, 5)  # of the changes' share
_MOVES_PER_DEVIATION = 20
_STRAYS = np.geomspace(0.002, 1, 12)
_ROUNDS = 8


@dataclass(frozen=True)
class _Moves:
    """The rows that start with a job-to-job move, and each move's cell by origin and destination."""

    rows: Ints
    cell: Ints

    @classmethod
    def of(cls, panel: JobYears, classes: int) -> "_Moves":
        rows = np.flatnonzero(panel.follows & ~panel.stays)
        return cls(rows, panel.place[rows - 1] * classes + panel.place[rows])


def draw_wages(
    curator: Curator[JobYears], rows: JobYears, scale: float, links: Links, simulation: np.random.Generator
) -> tuple[JobYears, Floats]:
    """The synthetic `rows` with wages, and the mean wage change by origin and destination."""
    years = links.years
    stayers = np.bincount(rows.year[rows.stays], minlength=years).astype(np.float64) * scale
    growth = year_effects(curator, stayers, _GROWTH_SHARE)
    rest = curator.left
    curator = curator.delegate(lambda panel: panel.less(growth[panel.year]), rest)

    class_effects, changes = _wage_changes(
        curator.delegate(lambda panel: panel, _CHANGES_SHARE / rest), links.counts[MOVE]
    )

    def shocks(panel: JobYears) -> Terms:
        return Terms(panel.worker, 0 * panel.worker, np.where(panel.stays, panel.change**2 / 2, 0))

    def residuals(panel: JobYears) -> Terms:
        net = panel.wage - class_effects[panel.place]
        return Terms(panel.worker, 0 * panel.worker, (net - panel.worker_means(net)) ** 2)

    totals = []
    for terms, share in ((shocks, _SHOCKS_SHARE / rest), (residuals, _RESIDUAL_SHARE / rest)):
        bound = choose_bound(curator, terms, share * 2 * _BOUND_PART, usual=years / 4, passing=0.002)
        noisy = measure_sums(curator, terms, 1, bound, share * (1 - 2 * _BOUND_PART))
        totals.append(max(float(noisy.values[0]), noisy.deviation / 2))
    shock = np.sqrt(totals[0] / max(stayers.sum(), 1))
    residual = _residuals(rows, shock, totals[1] / scale, changes - _gaps(class_effects), simulation)
    worker_effects = draw_worker_effects(curator, rows, class_effects, growth, simulation)
    return replace(rows, wage=growth[rows.year] + class_effects[rows.place] + worker_effects + residual), changes


def _wage_changes(curator: Curator[JobYears], moves: Floats) -> tuple[Floats, Floats]:
    """The class effects, and the mean change at a move by origin and destination.

    Each step measures what the one before left unexplained, so it needs a smaller bound and mends what that cut off.
    """
    classes, effects = len(moves), np.zeros(len(moves))

    def surprises(panel: JobYears) -> Terms:
        found = _Moves.of(panel, classes)
        return Terms(
            panel.worker[found.rows], found.cell, panel.change[found.rows] - _gaps(effects).ravel()[found.cell]
        )

    def gains(panel: JobYears) -> Terms:
        """Each surprise counts for its destination and against its origin."""
        terms = surprises(panel)
        origin, destination = np.divmod(terms.cell, classes)
        return Terms.joined(
            Terms(terms.unit, destination, terms.value), Terms(terms.unit, origin, -terms.value)
        ).merged()

    # Where the noise would hide each cell's own mean, the class effects get most of the cells' share.
    cells_show = moves.mean() > _MOVES_PER_DEVIATION * curator.deviation(1, _CELLS_PART)
    cells_part = _CELLS_PART if cells_show else _CELLS_PART / 5
    bound = choose_bound(curator, surprises, _CHANGE_BOUND_PART, usual=1, passing=0.05)
    rough = measure_sums(curator, gains, classes, 2 * bound, _ROUGH_PART)
    effects = _stepped(effects, moves, rough, 2 * bound)
    bound = choose_bound(curator, surprises, _CHANGE_BOUND_PART, usual=bound, passing=0.05)
    fine = measure_sums(curator, gains, classes, 2 * bound, curator.left - cells_part)
    effects = _stepped(effects, moves, fine, 2 * bound)

    noisy = measure_sums(curator, surprises, classes**2, bound, cells_part)
    sums = noisy.values.reshape(classes, classes)
    drift = shrunk_means(np.array([sums.sum()]), np.array([moves.sum()]), 2 * classes * noisy.deviation)[0]
    return effects, _gaps(effects) + drift + shrunk_means(sums - drift * moves, moves, noisy.deviation)


def _towards_a_line(effects: Floats, variances: Floats) -> Floats:
    """Classes are ordered by pay, so their effects leave a straight line only as far as the noise cannot explain.

    This is a posterior mean, over how far effects stray from the line. The outer classes may stray further.
    """
    rank, means, logs = np.linspace(-1, 1, len(effects)), [], []
    for stray in _STRAYS:
        prior = 1 + np.outer(rank, rank) / 4 + np.diag(stray**2 * (1 + 8 * rank**8))
        covariance = prior + np.diag(variances)
        solved = np.linalg.solve(covariance, effects)
        means.append(prior @ solved)
        logs.append(-(effects @ solved + np.linalg.slogdet(covariance)[1]) / 2)
    return np.asarray(np.average(means, axis=0, weights=np.exp(np.array(logs) - max(logs))))


def _stepped(effects: Floats, moves: Floats, gains: Noisy, bound: float) -> Floats:
    """The effects, changed to explain each class's net gain by least squares. A ridge keeps a rare class in place."""
    both = moves + moves.T
    ridge = gains.deviation / bound + 1e-6 * (1 + both.sum())
    laplacian = np.diag(both.sum(axis=1) + ridge) - both
    step = np.linalg.solve(laplacian, gains.values - gains.values.mean())
    return _towards_a_line(effects + step, (gains.deviation / laplacian.diagonal()) ** 2)


def _gaps(effects: Floats) -> Floats:
    return np.asarray(effects[None, :] - effects[:, None])


def _residuals(rows: JobYears, shock: float, squares: float, excess: Floats, simulation: np.random.Generator) -> Floats:
    """Shocks and match effects, with mean 0 for each worker, this sum of `squares` and this mean `excess` at a move."""

    def centred(values: Floats) -> Floats:
        return values - rows.worker_means(values)

    moves, jobs = _Moves.of(rows, len(excess)), int(rows.employer.max(initial=0)) + 1
    shocks = centred(simulation.normal(0, shock, len(rows.wage)))
    matches = centred(simulation.normal(size=jobs)[rows.employer])
    shocks *= min(1.0, np.sqrt(squares / max(float(shocks @ shocks), 1e-300)))
    counts, shifts = np.bincount(moves.cell, minlength=excess.size).clip(1), np.zeros(jobs)
    for _ in range(_ROUNDS):
        residual = shocks + centred(shifts[rows.employer])
        residual += matches * np.sqrt(
            max(squares - float(residual @ residual), 0) / max(float(matches @ matches), 1e-9)
        )
        found = np.bincount(moves.cell, residual[moves.rows] - residual[moves.rows - 1], excess.size) / counts
        shifts[rows.employer[moves.rows]] += (excess.ravel() - found)[moves.cell]
    return residual
