"""A multigrid preconditioner for a graph Laplacian, for networks in which workers move only nearby.

On such a network, a diagonal preconditioner spreads a correction only one employer further in each iteration. Merging
neighbours, level by level, spreads it across the network at once.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from veilmark_engine.akm.arrays import Codes, Sparse, run_starts, sums
from veilmark_engine.weights import Floats

DIRECT_SIZE = 1000
DAMPING = 0.8
# A correction that is constant on each group falls short of a smooth error. Below 2, it stays positive definite.
OVERSHOOT = 1.5


class Multigrid:
    """A symmetric positive definite cycle over a connected graph's Laplacian."""

    def __init__(self, laplacian: Sparse) -> None:
        self.laplacian = laplacian
        self.coarser: Multigrid | None = None
        size = laplacian.shape[0]
        if size <= DIRECT_SIZE:
            # A Laplacian is singular, since a constant can be added to all effects. Pinning one node removes that.
            ground = sparse.csr_array(([laplacian.diagonal()[0] + 1], ([0], [0])), shape=laplacian.shape)
            self.direct = linalg.splu((laplacian + ground).tocsc(), permc_spec="MMD_AT_PLUS_A")
            return
        self.step = DAMPING / laplacian.diagonal()
        self.group = _groups(laplacian)
        merge = sparse.csr_array((np.ones(size), (np.arange(size), self.group)))
        self.coarser = Multigrid(merge.T.tocsr() @ (laplacian @ merge))

    def __call__(self, residual: Floats) -> Floats:
        if self.coarser is None:
            return np.asarray(self.direct.solve(residual))
        guess = self.step * residual
        coarse = sums(self.group, residual - self.laplacian @ guess)
        correction = self.coarser(coarse)
        if self.coarser.coarser and 2.5 * self.coarser.laplacian.nnz < self.laplacian.nnz:
            correction += self.coarser(coarse - self.coarser.laplacian @ correction)  # cheap enough to visit twice
        guess += OVERSHOOT * correction[self.group]
        guess += self.step * (residual - self.laplacian @ guess)
        return np.asarray(guess)


def _groups(laplacian: Sparse) -> Codes:
    """Join each node to its most strongly linked neighbour, which at least halves their number."""
    size = laplacian.shape[0]
    # A fixed jitter, the same from both ends of a link, keeps equal links from chaining into one long group.
    jitter = np.random.default_rng(0).uniform(1, 1.01, size)  # not privacy noise
    strength = (-jitter / np.sqrt(laplacian.diagonal()))[laplacian.indices]
    strength *= laplacian.data
    strongest = np.maximum.reduceat(strength, laplacian.indptr[:-1])
    best = np.flatnonzero(strength == np.repeat(strongest, np.diff(laplacian.indptr)))
    best = best[run_starts(np.searchsorted(laplacian.indptr, best, "right"))]  # one for each node
    links = sparse.csr_array((np.ones(size), (np.arange(size), laplacian.indices[best])), shape=laplacian.shape)
    return np.asarray(csgraph.connected_components(links, directed=False)[1])
