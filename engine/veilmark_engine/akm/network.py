"""The network of employers that moving workers link. Effects can be compared only within a connected set."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from veilmark_engine.akm.arrays import Codes, Mask, Sparse, compact, crosstab, renumber
from veilmark_engine.errors import BadInput
from veilmark_engine.weights import Floats


class Network:
    """Who worked where, one row per job-year. Every code up to the largest is in use."""

    def __init__(self, worker: Codes, employer: Codes, jobs: Sparse = None) -> None:
        self.worker, self.employer = worker, employer
        self.jobs: Sparse = crosstab(worker, employer) if jobs is None else jobs
        self.workers, self.employers = self.jobs.shape
        self.rows_of_worker = self.jobs @ np.ones(self.employers)
        self.movers = np.flatnonzero(np.diff(self.jobs.indptr) > 1)

    @cached_property
    def laplacian(self) -> Sparse:
        return laplacian_of(self.jobs[self.movers])

    def largest_connected_set(self) -> Mask:
        """A mask of the rows in the largest connected set that has a mover, by number of rows."""
        connected = connected_employers(self.laplacian, self.jobs.sum(axis=0))
        return np.ones(len(self.worker), dtype=bool) if connected.all() else connected[self.employer]

    def restricted(self, rows: Mask) -> tuple["Network", Codes, Codes]:
        """The network of `rows`, which are whole connected sets, and the old codes of its workers and employers."""
        if rows.all():
            return self, np.arange(self.workers), np.arange(self.employers)
        outside = np.flatnonzero(~rows)
        workers = np.delete(np.arange(self.workers), self.worker[outside])
        employers = np.delete(np.arange(self.employers), self.employer[outside])
        jobs = _submatrix(self.jobs, workers, employers)
        network = Network(renumber(self.worker[rows], workers), renumber(self.employer[rows], employers), jobs)
        network.laplacian = among(self.laplacian, employers)
        return network, workers, employers


def laplacian_of(jobs: Sparse) -> Sparse:
    """The employers' normal equations once the worker effects are eliminated. Only movers enter them.

    `jobs` counts each mover's rows at each employer, and is overwritten.
    """
    ones = np.ones(jobs.shape[1])
    jobs.data /= np.repeat(np.sqrt(jobs @ ones), np.diff(jobs.indptr))
    laplacian = jobs.T.tocsr() @ jobs
    # In place, since this is the largest array of a fit. An employer with a mover has its diagonal entry already.
    linked = np.flatnonzero(np.diff(laplacian.indptr))
    diagonal = laplacian @ ones - laplacian.diagonal()
    laplacian.data *= -1
    laplacian[linked, linked] = diagonal[linked]
    return laplacian


def connected_employers(laplacian: Sparse, rows_of_employer: Floats) -> Mask:
    """A mask of the employers in the largest connected set that has a mover, by number of rows."""
    if laplacian.nnz == 0:
        raise BadInput(
            "No worker has more than one employer, so worker and employer effects cannot be told apart. "
            "The panel needs movers: check the worker and employer columns, and that it spans several years."
        )
    # The matrix is symmetric, so its strong components are the plain ones, found without a transpose.
    piece = csgraph.connected_components(laplacian, connection="strong")[1]
    rows = np.bincount(piece, rows_of_employer) * (np.bincount(piece) > 1)
    return np.asarray(piece == rows.argmax())


def among(laplacian: Sparse, employers: Codes) -> Sparse:
    """The Laplacian of `employers`, which are whole connected sets."""
    return _submatrix(laplacian, employers, employers)


def _submatrix(matrix: Sparse, rows: Codes, columns: Codes) -> Sparse:
    """Some rows of a matrix, which have entries in these columns only."""
    part = matrix[rows]
    return sparse.csr_array((part.data, renumber(part.indices, columns), part.indptr), (len(rows), len(columns)))


def leave_one_out_set(worker: Codes, employer: Codes) -> Mask:
    """The rows that stay connected whichever one worker is removed (Kline, Saggio and Sølvsten 2020)."""
    rows = np.arange(len(worker))
    while True:
        network = Network(compact(worker[rows])[0], compact(employer[rows])[0])
        connected = network.largest_connected_set()
        network, rows = network.restricted(connected)[0], rows[connected]
        cut = network.movers[_cut_workers(network.jobs[network.movers])]
        kept = ~np.isin(network.worker, cut)
        if kept.all():
            mask = np.zeros(len(worker), dtype=bool)
            mask[rows[network.rows_of_worker[network.worker] > 1]] = True
            return mask
        rows = rows[kept]
        if len(rows) == 0 or len(cut) == len(network.movers):
            raise BadInput("No employers stay linked when any one mover is left out. The panel has too few movers.")


def _cut_workers(jobs: Sparse) -> Mask:
    """A mask of the workers whose removal would disconnect the graph.

    These are its articulation points, found by the low points of a depth-first tree.
    """
    workers = jobs.shape[0]
    graph = sparse.block_array([[None, jobs], [jobs.T, None]], format="csr")
    order, parent = csgraph.depth_first_order(graph, workers)  # rooted at an employer
    visited = np.argsort(order)
    low = np.minimum.reduceat(visited[graph.indices], graph.indptr[:-1]).tolist()
    children = order[:0:-1]
    for child, above in zip(children.tolist(), parent[children].tolist(), strict=True):
        low[above] = min(low[above], low[child])
    cut_off = np.array(low)[children] >= visited[parent[children]]
    return np.isin(np.arange(workers), parent[children[cut_off]])
