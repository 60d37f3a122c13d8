"""Conjugate gradients for the employer effects and the coefficients together."""

from collections.abc import Callable

import numpy as np

from veilmark_engine.akm.arrays import Sparse
from veilmark_engine.akm.multigrid import Multigrid
from veilmark_engine.errors import BadInput
from veilmark_engine.weights import Floats

TOLERANCE = 1e-10
# The diagonal is the cheapest preconditioner where moves span the economy. It is kept while it gains this much.
STALL_STEPS, STALL_GAIN = 15, 3
MAX_STEPS = 5000

Operator = Callable[[Floats], Floats]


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
            done = _iterate(product, right, solution, lambda residual: inverse * residual, patient=False)
        if not done:
            done = _iterate(product, right, solution, self._multigrid_step, patient=True)
        if not done:
            raise BadInput("The fit did not converge. Drop covariates that nearly repeat the employer or the year.")
        return solution

    def _multigrid_step(self, residual: Floats) -> Floats:
        self.multigrid = self.multigrid or Multigrid(self.laplacian)
        size = self.laplacian.shape[0]
        top = self.multigrid(residual[:size] - residual[:size].mean())
        return np.concatenate([top - top.mean(), residual[size:]])


def _iterate(product: Operator, right: Floats, solution: Floats, precondition: Operator, *, patient: bool) -> bool:
    """Run conjugate gradients on `solution` in place, and return whether it converged.

    Unless `patient`, it gives up once progress stalls, which SciPy's loop cannot do.
    """
    residual = right - product(solution)
    norms, goal = [np.linalg.norm(residual)], TOLERANCE * np.linalg.norm(right)
    direction, energy = np.zeros(len(right)), 1.0
    while not norms[-1] <= goal:
        stalled = len(norms) > STALL_STEPS and STALL_GAIN * norms[-1] > norms[-1 - STALL_STEPS]
        if len(norms) > MAX_STEPS or (stalled and not patient):
            return False
        smoothed = precondition(residual)
        energy, before = float(residual @ smoothed), energy
        direction *= energy / before
        direction += smoothed
        change = product(direction)
        step = energy / (direction @ change)
        solution += step * direction
        residual -= step * change
        norms.append(np.linalg.norm(residual))
    return True
