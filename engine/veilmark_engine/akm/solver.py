"""Conjugate gradients for the employer effects and the coefficients together."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import linalg

from veilmark_engine.akm.arrays import Sparse
from veilmark_engine.akm.multigrid import Multigrid
from veilmark_engine.errors import BadInput
from veilmark_engine.weights import Floats

TOLERANCE = 1e-10
# The diagonal is the cheapest preconditioner where moves span the economy. It gets this many steps to show it.
TRIAL_STEPS = 15
TRIAL_RESIDUAL = 1e-4
MAX_STEPS = 5000


class Solver:
    """Solves [[L, B], [Bᵀ, I]] x = b, where L is a connected network's Laplacian and B is narrow."""

    def __init__(self, laplacian: Sparse) -> None:
        self.laplacian = laplacian
        self.multigrid: Multigrid | None = None

    def solve(self, right: Floats, border: Floats | None = None) -> Floats:
        size = self.laplacian.shape[0]
        if size == 1:  # a lone employer has no effect to estimate
            return np.concatenate([[0.0], right[1:]])
        # Rounding leaves a part along the constant, which no solution could explain.
        right = np.concatenate([right[:size] - right[:size].mean(), right[size:]])

        def product(x: Floats) -> Floats:
            top = self.laplacian @ x[:size]
            if border is None or border.size == 0:
                return np.asarray(top)
            return np.concatenate([top + border @ x[size:], x[:size] @ border + x[size:]])

        solution, done = np.zeros(len(right)), False
        if self.multigrid is None:
            inverse = np.concatenate([1 / self.laplacian.diagonal(), np.ones(len(right) - size)])
            solution, done = _iterate(product, right, solution, lambda r: inverse * r, TRIAL_STEPS)
            if not done and np.linalg.norm(right - product(solution)) < TRIAL_RESIDUAL * np.linalg.norm(right):
                solution, done = _iterate(product, right, solution, lambda r: inverse * r, 2 * TRIAL_STEPS)
        if not done:
            solution, done = _iterate(product, right, solution, self._cycle, MAX_STEPS)
        if not done:
            raise BadInput("The fit did not converge. Drop covariates that nearly repeat the employer or the year.")
        return solution

    def _cycle(self, residual: Floats) -> Floats:
        self.multigrid = self.multigrid or Multigrid(self.laplacian)
        size = self.laplacian.shape[0]
        top = self.multigrid(residual[:size] - residual[:size].mean())
        return np.concatenate([top - top.mean(), residual[size:]])


def _iterate(
    product: Callable[[Floats], Floats],
    right: Floats,
    start: Floats,
    precondition: Callable[[Floats], Floats],
    steps: int,
) -> tuple[Floats, bool]:
    matrix, inverse = (linalg.LinearOperator((len(right),) * 2, f, dtype=float) for f in (product, precondition))
    solution, unfinished = linalg.cg(matrix, right, start, rtol=TOLERANCE, maxiter=steps, M=inverse)
    return solution, not unfinished
