"""Least squares for log wage = xβ + worker effect + employer effect + residual."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from veilmark_engine.akm.arrays import Codes, Sparse, blocks, sums
from veilmark_engine.akm.controls import Controls, within_products
from veilmark_engine.akm.network import Network
from veilmark_engine.akm.solver import Solver
from veilmark_engine.errors import BadInput
from veilmark_engine.weights import Floats

MAX_COEFFICIENTS = 300
# The share of a column's variation that must be its own. Single-precision rounding leaves less than this.
OWN_VARIATION = 1e-9
SCREEN_ROWS = 50_000
COMPONENTS = ("log_wage", "time_varying", "worker_effect", "employer_effect", "residual")


@dataclass(frozen=True)
class Decomposition:
    """Employer effects average zero over job-years, and the worker effects carry the constant."""

    coefficients: Floats
    worker_effects: Floats
    employer_effects: Floats
    residuals: Floats


class Equations:
    """The normal equations of a connected network, less its Laplacian. They add up over groups of whole workers."""

    def __init__(self, employers: int, rows: int, names: list[str]) -> None:
        """`rows` is the number that will be added in all, and `names` has one entry for each coefficient."""
        if len(names) > MAX_COEFFICIENTS:
            raise BadInput(
                f"The years and covariates need {len(names):,} coefficients, and the limit is {MAX_COEFFICIENTS}."
            )
        self._names, self._screen_step = names, 1 + rows // SCREEN_ROWS
        # The wage is the last column of these two.
        self._gram = np.zeros((len(names) + 1, len(names) + 1))
        self._border = np.zeros((employers, len(names) + 1), order="F")
        self._within_jobs = np.zeros((len(names), len(names)))  # XᵀMX of a sample, where M takes out job means
        self._rows_of_employer = np.zeros(employers)
        self._squares: list[list[float]] = []  # of each numeric covariate, in each group

    def add(self, network: Network, log_wage: Floats, controls: Controls, employers: Codes | slice) -> None:
        """Add all the rows of some workers. `employers` places their network's employers among all."""
        gram, border = within_products(network, controls.factors, [*controls.numbers.values(), log_wage])
        self._gram += gram
        self._border[employers] += border
        del border
        self._rows_of_employer[employers] += network.jobs.sum(axis=0)
        self._squares.append([float(np.linalg.norm(values[:])) ** 2 for values in controls.numbers.values()])
        if self._names:
            self._within_jobs += _within_jobs(network, controls, self._screen_step)

    def solve(self, laplacian: Sparse) -> tuple[Floats, Floats]:
        """The coefficients, and employer effects that average zero over job-years. It can be called only once."""
        gram, border = self._gram, self._border
        del self._border
        basis = _orthonormal_basis(gram[:-1, :-1], np.sqrt(np.sum(self._squares, axis=0)), self._names)
        right = np.concatenate([border[:, -1], gram[-1, :-1] @ basis])
        border = (basis.T @ border[:, :-1].T).T
        solver = Solver(laplacian)
        self._refuse_employer_traits(solver, border, basis)
        effects, rotated = np.split(solver.solve(right, border), [len(border)])
        return basis @ rotated, effects - np.average(effects, weights=self._rows_of_employer)

    def _refuse_employer_traits(self, solver: Solver, border: Floats, basis: Floats) -> None:
        """Refuse covariates that the employer effects fully explain.

        A sample of workers shows which combinations are constant within jobs. Only those can be, so only they are
        solved for.
        """
        variation, directions = np.linalg.eigh(basis.T @ self._within_jobs @ basis)
        suspects = directions[:, variation < 100 * OWN_VARIATION]
        if suspects.size == 0:
            return
        totals = border @ suspects
        explained = np.array([solver.solve(column) for column in totals.T]) @ totals
        share, combinations = np.linalg.eigh(explained)
        if (lost := share > 1 - 10 * OWN_VARIATION).any():
            lengths = np.sqrt(self._gram.diagonal()[:-1])
            involved = np.abs(basis @ suspects @ combinations[:, lost]).max(axis=1) * lengths
            raise _collinearity_error(
                self._names, involved, "the worker and employer effects, as a fixed trait of the employer is"
            )


def decompose(network: Network, log_wage: Floats, controls: Controls) -> Decomposition:
    """Fit a connected network whose codes have no gaps."""
    equations = Equations(network.employers, len(log_wage), controls.names)
    equations.add(network, log_wage, controls, slice(None))
    coefficients, employer_effects = equations.solve(network.laplacian)
    residuals = (-employer_effects)[network.employer]
    residuals += log_wage
    controls.subtract(coefficients, residuals)
    worker_effects = sums(network.worker, residuals, network.workers) / network.rows_of_worker
    for rows in blocks(len(residuals)):
        residuals[rows] -= worker_effects.take(network.worker[rows])
    return Decomposition(coefficients, worker_effects, employer_effects, residuals)


def summarize(parts: Iterable[tuple[Floats, Floats, Floats, Floats]]) -> Floats:
    """A row per name in COMPONENTS: its mean and standard deviation over job-years, then its correlations.

    Each part has some rows' log wages, worker effects, employer effects and residuals. The constant is counted as
    time-varying, so that both effects average zero. With no rows every figure is NaN, and so is one that overflows.
    """
    count, mean, scatter = 0, np.zeros(5), np.zeros((5, 5))
    for part in parts:
        for rows in blocks(len(part[0])):
            block = np.array([values[rows] for values in part])
            block = np.insert(block, 1, block[0] - block[1:].sum(axis=0), axis=0)
            own_mean, size = block.mean(axis=1), block.shape[1]
            block -= own_mean[:, None]
            shift, count = own_mean - mean, count + size
            scatter += block @ block.T + np.outer(shift, shift) * (size * (count - size) / count)
            mean += shift * (size / count)
    if count == 0:
        return np.full((5, 7), np.nan)
    wage, rest, covariance = mean[0], mean[-1], scatter / max(count - 1, 1)
    centres = [wage, wage - rest, 0, 0, rest]
    deviations = np.sqrt(covariance.diagonal())
    scale = np.where((deviations > 1e-9) & (deviations < np.inf), deviations, np.nan)  # a constant has no correlation
    figures = np.column_stack([centres, deviations, covariance / np.outer(scale, scale)])
    return np.where(np.isfinite(figures), figures, np.nan)


def _orthonormal_basis(gram: Floats, norms: Floats, names: list[str]) -> Floats:
    """Combinations of the columns that are uncorrelated within workers and have length 1.

    `norms` are those of the numeric covariates, before their workers' means were taken out.
    """
    lengths = np.sqrt(np.maximum(gram.diagonal(), 0))
    # Taking a worker's mean from a constant leaves rounding errors in proportion to the constant.
    floors = np.append(np.full(len(gram) - len(norms), 1e-4), 1e-12 * norms)
    if (fixed := lengths <= floors).any():
        raise _collinearity_error(names, fixed.astype(float), "the worker effects: it never changes for a worker")
    variation, directions = np.linalg.eigh(gram / np.outer(lengths, lengths))
    if (lost := variation < OWN_VARIATION).any():
        raise _collinearity_error(
            names,
            np.abs(directions[:, lost]).max(axis=1),
            "the worker effects, taken together. Age does this, being the year less the year of birth: keep its "
            "square and cube and leave out age itself",
        )
    return np.asarray(directions / np.sqrt(variation) / lengths[:, None])


def _within_jobs(network: Network, controls: Controls, step: int) -> Floats:
    """The controls' cross-products once each job's mean is taken out, for one worker in every `step`."""
    chosen = np.zeros(network.workers, dtype=bool)
    chosen[::step] = True
    rows = np.flatnonzero(chosen[network.worker])
    job: Codes = np.unique(
        network.worker[rows].astype(np.int64) * network.employers + network.employer[rows], return_inverse=True
    )[1]
    sample = controls.take(rows)
    return within_products(Network(job, np.zeros_like(job)), sample.factors, list(sample.numbers.values()))[0]


def _collinearity_error(columns: list[str], involvement: Floats, cause: str) -> BadInput:
    involved = involvement > 1e-3 * involvement.max()
    names = list(dict.fromkeys(name for name, flag in zip(columns, involved, strict=True) if flag))
    subject = " and ".join(map(repr, names)) + (" is" if len(names) == 1 else " are")
    return BadInput(f"{subject} collinear with {cause}. The model cannot be fitted until a column is left out.")
