"""Least squares for log wage = xβ + worker effect + employer effect + residual."""

from dataclasses import dataclass

import numpy as np

from veilmark_engine.akm.arrays import Codes, Mask, blocks, sums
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


def decompose(network: Network, log_wage: Floats, controls: Controls) -> Decomposition:
    """Fit a connected network whose codes have no gaps."""
    if len(controls.names) > MAX_COEFFICIENTS:
        raise BadInput(
            f"The years and covariates need {len(controls.names):,} coefficients, and the limit is {MAX_COEFFICIENTS}."
        )
    gram, border = within_products(network, controls.factors, [*controls.numbers.values(), log_wage])
    basis = _orthonormal_basis(gram[:-1, :-1], controls)
    right = np.concatenate([border[:, -1], gram[-1, :-1] @ basis])
    border = (basis.T @ border[:, :-1].T).T
    solver = Solver(network.laplacian)
    _refuse_employer_traits(network, controls, solver, border, basis, np.sqrt(gram.diagonal()[:-1]))
    employer_effects, rotated = np.split(solver.solve(right, border), [network.employers])

    coefficients = basis @ rotated
    employer_effects -= np.average(employer_effects, weights=network.jobs.sum(axis=0))
    residuals = (-employer_effects)[network.employer]
    residuals += log_wage
    controls.subtract(coefficients, residuals)
    worker_effects = sums(network.worker, residuals, network.workers) / network.rows_of_worker
    for rows in blocks(len(residuals)):
        residuals[rows] -= worker_effects.take(network.worker[rows])
    return Decomposition(coefficients, worker_effects, employer_effects, residuals)


def summarize(log_wage: Floats, worker_effect: Floats, employer_effect: Floats, residual: Floats) -> Floats:
    """A row per name in COMPONENTS: its mean and standard deviation over job-years, then its correlations.

    The constant is counted as time-varying, so that both effects average zero.
    """
    given = (log_wage, worker_effect, employer_effect, residual)
    wage, worker, employer, rest = (part.mean() for part in given)
    covariance = np.zeros((5, 5))
    for rows in blocks(len(log_wage)):
        block = np.array([part[rows] for part in given]) - [[wage], [worker], [employer], [rest]]
        block = np.insert(block, 1, block[0] - block[1:].sum(axis=0), axis=0)
        covariance += block @ block.T / max(len(log_wage) - 1, 1)
    centres = [wage, wage - rest, 0, 0, rest]
    deviations = np.sqrt(covariance.diagonal())
    scale = np.where(deviations > 1e-9, deviations, np.nan)  # a constant has no correlation
    return np.column_stack([centres, deviations, covariance / np.outer(scale, scale)])


def _orthonormal_basis(gram: Floats, controls: Controls) -> Floats:
    """Combinations of the columns that are uncorrelated within workers and have length 1."""
    lengths = np.sqrt(np.maximum(gram.diagonal(), 0))
    # Taking a worker's mean from a constant leaves rounding errors in proportion to the constant.
    floors = [1e-4] * (len(gram) - len(controls.numbers))
    floors += [1e-12 * float(np.linalg.norm(values[:])) for values in controls.numbers.values()]
    if (fixed := lengths <= floors).any():
        raise _collinearity_error(controls, fixed.astype(float), "the worker effects: it never changes for a worker")
    variation, directions = np.linalg.eigh(gram / np.outer(lengths, lengths))
    if (lost := variation < OWN_VARIATION).any():
        raise _collinearity_error(
            controls,
            np.abs(directions[:, lost]).max(axis=1),
            "the worker effects, taken together. Age does this, being the year less the year of birth: keep its "
            "square and cube and leave out age itself",
        )
    return np.asarray(directions / np.sqrt(variation) / lengths[:, None])


def _refuse_employer_traits(
    network: Network, controls: Controls, solver: Solver, border: Floats, basis: Floats, lengths: Floats
) -> None:
    """Refuse covariates that the employer effects fully explain.

    A sample of workers shows which combinations are constant within jobs. Only those can be, so only they are solved
    for.
    """
    if basis.size == 0:
        return
    rows = np.flatnonzero(_sampled_workers(network)[network.worker])
    job: Codes = np.unique(
        network.worker[rows].astype(np.int64) * network.employers + network.employer[rows], return_inverse=True
    )[1]
    sample = controls.take(rows)
    gram, _ = within_products(Network(job, np.zeros_like(job)), sample.factors, list(sample.numbers.values()))
    variation, directions = np.linalg.eigh(basis.T @ gram @ basis)
    suspects = directions[:, variation < 100 * OWN_VARIATION]
    if suspects.size == 0:
        return
    totals = border @ suspects
    explained = np.array([solver.solve(column) for column in totals.T]) @ totals
    share, combinations = np.linalg.eigh(explained)
    if (lost := share > 1 - 10 * OWN_VARIATION).any():
        involved = np.abs(basis @ suspects @ combinations[:, lost]).max(axis=1) * lengths
        raise _collinearity_error(
            controls, involved, "the worker and employer effects, as a fixed trait of the employer is"
        )


def _sampled_workers(network: Network) -> Mask:
    """Evenly spaced workers, with about SCREEN_ROWS rows between them."""
    chosen = np.zeros(network.workers, dtype=bool)
    chosen[:: 1 + len(network.worker) // SCREEN_ROWS] = True
    return chosen


def _collinearity_error(controls: Controls, involvement: Floats, cause: str) -> BadInput:
    involved = involvement > 1e-3 * involvement.max()
    names = list(dict.fromkeys(name for name, flag in zip(controls.names, involved, strict=True) if flag))
    subject = " and ".join(map(repr, names)) + (" is" if len(names) == 1 else " are")
    return BadInput(f"{subject} collinear with {cause}. The model cannot be fitted until a column is left out.")
