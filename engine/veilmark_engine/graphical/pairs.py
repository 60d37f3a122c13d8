"""Every pair of columns' probabilities at once, as a matrix with a row and a column for each category."""

import numpy as np

from veilmark_engine.graphical.inference import WORKING_CELLS, Distribution
from veilmark_engine.graphical.structure import projection
from veilmark_engine.graphical.workload import MAX_MATRIX_WIDTH
from veilmark_engine.mwem.queries import Shape
from veilmark_engine.weights import Floats, Ints

# Some categories, and the chance of each given each cell of a table.
Chances = tuple[Ints, Floats]


def largest_clique(shape: Shape) -> int:
    """The most cells that a clique may have for `pair_matrix` to stay within its memory."""
    return WORKING_CELLS // sum(shape) if sum(shape) <= MAX_MATRIX_WIDTH else 0


def pair_matrix(distribution: Distribution) -> Floats:
    """Two columns are independent given the clique where their branches meet, so one pass up the tree finds all."""
    tree, width = distribution.tree, distribution.category_starts[-1]
    matrix = np.zeros((width, width))
    below: dict[int | None, list[tuple[Ints, Chances]]] = {}
    for index in reversed(range(len(tree.cliques))):
        branches = _own_branches(distribution, index) + below.pop(index, [])
        categories, chances = _meet(matrix, distribution.joints[index].ravel(), branches)
        conditional = distribution.conditionals[index]
        given_shared = (conditional[:, None, :] @ chances.reshape(*conditional.shape, -1))[:, 0]
        link = tree.links.get(index, np.zeros(1, dtype=np.int64))
        below.setdefault(tree.cliques[index].parent, []).append((link, (categories, given_shared)))
    _meet(matrix, np.ones(1), below[None])
    return matrix + matrix.T


def _own_branches(distribution: Distribution, index: int) -> list[tuple[Ints, Chances]]:
    shape, starts, clique = distribution.shape, distribution.category_starts, distribution.tree.cliques[index]
    return [
        (projection(shape, clique.axes, (axis,)), (np.arange(starts[axis], starts[axis + 1]), np.eye(shape[axis])))
        for axis in clique.own
    ]


def _meet(matrix: Floats, joint: Floats, branches: list[tuple[Ints, Chances]]) -> Chances:
    """Fill in the pairs between different branches, and return the chances of all their categories."""
    categories = np.concatenate([branch[0] for _, branch in branches])
    chances = np.concatenate([branch[1][link] for link, branch in branches], axis=1)
    start = 0
    for _, (members, _) in branches:
        stop = start + len(members)
        if start:
            matrix[np.ix_(members, categories[:start])] = (chances[:, start:stop].T * joint) @ chances[:, :start]
        start = stop
    return categories, chances
