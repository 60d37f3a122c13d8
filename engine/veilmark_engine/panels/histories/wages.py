"""Wages for synthetic jobs: growth, a class effect, a worker effect, a match effect and a yearly shock."""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from veilmark_engine.curator import Curator
from veilmark_engine.panels.bounding import Terms, choose_bound, measure_sums
from veilmark_engine.panels.histories.classes import MOVE, Links
from veilmark_engine.panels.histories.worker_effects import draw_worker_effects
from veilmark_engine.panels.job_years import JobYears, shrunk_means, year_effects
from veilmark_engine.weights import Floats, Ints

_GROWTH_SHARE, _LADDER_SHARE, _CHANGES_SHARE = Fraction(5, 100), Fraction(25, 100), Fraction(25, 100)
_SHOCKS_SHARE, _RESIDUAL_SHARE = Fraction(4, 100), Fraction(10, 100)  # worker effects take the rest
_BOUND_PART = Fraction(1, 5)  # of a step's share, for choosing its bound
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

    class_effects, changes = _wage_changes(curator, links.counts[MOVE], _LADDER_SHARE / rest, _CHANGES_SHARE / rest)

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


def _wage_changes(
    curator: Curator[JobYears], moves: Floats, ladder_share: Fraction, changes_share: Fraction
) -> tuple[Floats, Floats]:
    """The class effects, and the mean change at a move by origin and destination.

    A first estimate of the effects is taken off each change, so that what is left needs a smaller bound.
    """
    classes = len(moves)

    def gains(panel: JobYears) -> Terms:
        rows = _Moves.of(panel, classes).rows
        ends = ((panel.place[rows], 1), (panel.place[rows - 1], -1))
        return Terms.joined(*(Terms(panel.worker[rows], at, sign * panel.change[rows]) for at, sign in ends)).merged()

    def surprises(panel: JobYears) -> Terms:
        found = _Moves.of(panel, classes)
        return Terms(panel.worker[found.rows], found.cell, panel.change[found.rows] - _gaps(first).ravel()[found.cell])

    wide = choose_bound(curator, gains, ladder_share * _BOUND_PART / 2, usual=2, passing=0.05)
    gained = measure_sums(curator, gains, classes, wide, ladder_share * (1 - _BOUND_PART / 2))
    first = _solve(moves, gained.values, gained.deviation / wide)
    degrees = moves.sum(axis=0) + moves.sum(axis=1) - 2 * moves.diagonal() + gained.deviation / wide
    bound = choose_bound(curator, surprises, changes_share * _BOUND_PART / 2, usual=1, passing=0.03)
    noisy = measure_sums(curator, surprises, classes**2, bound, changes_share * (1 - _BOUND_PART / 2))
    sums, floor = noisy.values.reshape(classes, classes), noisy.deviation / bound
    drift = sums.sum() / (moves.sum() + floor * classes)
    sums = sums - drift * moves
    step = _solve(moves, sums.sum(axis=0) - sums.sum(axis=1), floor * np.sqrt(2 * classes))
    # The first estimate errs by its noise and by what its bound cut off, and the step by its noise.
    errors = (
        (gained.deviation / degrees) ** 2 + (0.05 * first) ** 2,
        2 * (classes - 1) * (noisy.deviation / degrees) ** 2,
    )
    trust = errors[0] / (errors[0] + errors[1])
    effects = _towards_a_line(first + trust * step, trust * errors[1])
    excess = shrunk_means(sums - moves * _gaps(effects - first), moves, noisy.deviation)
    return effects, _gaps(effects) + drift + excess


def _towards_a_line(effects: Floats, variances: Floats) -> Floats:
    """Classes are ordered by pay, so their effects leave a straight line only as far as the noise cannot explain."""
    design, weights = np.vander(np.arange(len(effects), dtype=np.float64), 2), 1 / np.sqrt(variances + 1e-12)
    line = design @ np.linalg.lstsq(design * weights[:, None], effects * weights)[0]
    spread = max(float(np.average((effects - line) ** 2 - variances, weights=weights**2)), 0)
    return np.asarray(line + (effects - line) * (spread + 1e-12) / (spread + variances + 1e-12))


def _solve(moves: Floats, gains: Floats, ridge: float) -> Floats:
    """The class effects that explain each class's net gain by least squares. `ridge` holds a rare class near 0."""
    both = moves + moves.T
    laplacian = np.diag(both.sum(axis=1)) - both
    return np.linalg.solve(laplacian + (ridge + 1e-6 * (1 + both.sum())) * np.eye(len(moves)), gains - gains.mean())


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
