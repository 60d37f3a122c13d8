"""Exact probabilities in a junction tree. Nothing here sees the data."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from veilmark_engine.graphical.structure import junction_tree, projection
from veilmark_engine.mwem.queries import Axes, Shape, cell_count, sum_onto
from veilmark_engine.weights import Floats

# The most numbers that one step of exact inference may hold.
WORKING_CELLS = 2**24

# A cell whose log-weight is this far below another's has a probability of exactly 0.
_ZERO_BELOW = -1e5
RULED_OUT, FOUND_EMPTY = -1e30, -1e7  # log-weights; a rule of the spec outweighs any finding

Factor = tuple[Axes, Floats]


class Tree:
    """The family p(x) ∝ exp(Σ θ_m[x_m]) over the given marginals m. θ and the marginals are laid end to end."""

    def __init__(self, shape: Shape, marginals: Sequence[Axes]) -> None:
        self.shape = shape
        self.cliques = junction_tree(shape, marginals)
        self.layouts = [(cell_count(shape, c.shared), cell_count(shape, c.own)) for c in self.cliques]
        self.starts = np.cumsum([0] + [rows * columns for rows, columns in self.layouts]).tolist()
        self.owner = {axis: index for index, clique in enumerate(self.cliques) for axis in clique.own}
        # For each cell of a clique's parent, the row of the clique that agrees with it.
        self.links = {
            index: projection(shape, self.cliques[clique.parent].axes, clique.shared)
            for index, clique in enumerate(self.cliques)
            if clique.parent is not None
        }
        self._link_marginals(marginals)

    def _link_marginals(self, marginals: Sequence[Axes]) -> None:
        from scipy.sparse import csr_array

        holders: dict[int, list[int]] = {axis: [] for axis in self.owner}
        for index in np.argsort(np.diff(self.starts)).tolist():
            for axis in self.cliques[index].axes:
                holders[axis].append(index)
        rows, columns, offset = [], [], 0
        for axes in marginals:
            home = next(i for i in min((holders[a] for a in axes), key=len) if set(axes) <= set(self.cliques[i].axes))
            rows.append(offset + projection(self.shape, self.cliques[home].axes, axes))
            columns.append(np.arange(self.starts[home], self.starts[home + 1]))
            offset += cell_count(self.shape, axes)
        entries = np.concatenate(rows).astype(np.int32), np.concatenate(columns).astype(np.int32)
        self._sum_up = csr_array((np.ones(len(entries[0])), entries), shape=(offset, self.starts[-1]))
        self._spread = self._sum_up.T

    def marginals(self, theta: Floats) -> Floats:
        return np.asarray(self._sum_up @ self._joints(self._conditionals(theta)))

    def distribution(self, theta: Floats) -> "Distribution":
        conditionals = self._conditionals(theta)
        return Distribution(self, self._split(conditionals), self._split(self._joints(conditionals.copy())))

    def _split(self, flat: Floats) -> list[Floats]:
        return [flat[self.starts[i] : self.starts[i + 1]].reshape(layout) for i, layout in enumerate(self.layouts)]

    def _conditionals(self, theta: Floats) -> Floats:
        """p(own | shared) of every clique, from the leaves up. Messages are logarithms, so none underflows."""
        flat: Floats = self._spread @ theta
        tables, has_zeros = self._split(flat), theta.min() < _ZERO_BELOW
        for index in reversed(range(len(tables))):
            table, parent = tables[index], self.cliques[index].parent
            peaks = table.max(axis=1, keepdims=True)
            table -= peaks
            possible = has_zeros and table > _ZERO_BELOW
            np.exp(np.maximum(table, -100, out=table), out=table)  # denormal numbers are slow
            if has_zeros:
                table *= possible
            sums = table.sum(axis=1, keepdims=True)
            table /= sums
            if parent is not None:
                flat[self.starts[parent] : self.starts[parent + 1]] += (peaks + np.log(sums)).ravel()[self.links[index]]
        return flat

    def _joints(self, conditionals: Floats) -> Floats:
        """Turn conditionals into joint probabilities in place, from the roots down."""
        tables = self._split(conditionals)
        for index, link in self.links.items():
            parent = self.cliques[index].parent
            assert parent is not None
            tables[index] *= np.bincount(link, tables[parent].ravel())[:, None]
        return conditionals


class Distribution:
    """One member of a tree's family: each clique's probabilities, given its shared columns and joint."""

    def __init__(self, tree: Tree, conditionals: list[Floats], joints: list[Floats]) -> None:
        self.tree, self.conditionals, self.joints = tree, conditionals, joints
        self.shape = tree.shape
        self.category_starts: list[int] = np.cumsum([0, *tree.shape]).tolist()

    def marginal(self, axes: Axes) -> Floats | None:
        """The probabilities over `axes`, in that order; None if working them out would take too much memory."""
        cliques = self.tree.cliques
        inboxes: dict[int, list[Factor]] = {self.tree.owner[axis]: [] for axis in axes}
        result: Factor = ((), np.ones(()))
        while inboxes:
            index = max(inboxes)
            clique, inbox = cliques[index], inboxes.pop(index)
            is_top = clique.parent is None or not any(self._roots[other] == self._roots[index] for other in inboxes)
            table = (self.joints if is_top else self.conditionals)[index].reshape([self.shape[a] for a in clique.axes])
            factor = self._absorb((clique.axes, table), inbox, {*axes, *(() if is_top else clique.shared)})
            if factor is None:
                return None
            if is_top or clique.parent is None:
                result = (result[0] + factor[0], np.multiply.outer(result[1], factor[1]))
            else:
                inboxes.setdefault(clique.parent, []).append(factor)
        return result[1].transpose([result[0].index(axis) for axis in axes])

    def _absorb(self, factor: Factor, inbox: list[Factor], keep: set[int]) -> Factor | None:
        """Multiply the factors, summing out each column outside `keep` as soon as no later factor has it."""
        factor = _sum_to(factor, keep.union(*(axes for axes, _ in inbox)))
        for position, message in enumerate(inbox):
            needed = keep.union(*(axes for axes, _ in inbox[position + 1 :]))
            axes = tuple(axis for axis in dict.fromkeys(factor[0] + message[0]) if axis in needed)
            if cell_count(self.shape, axes) > WORKING_CELLS:
                return None
            factor = self._multiply(factor, message, needed)
        return factor

    def _multiply(self, left: Factor, right: Factor, keep: set[int]) -> Factor:
        """The product of two factors summed to `keep`, as a stack of matrix products."""
        stack = tuple(axis for axis in left[0] if axis in right[0] and axis in keep)
        inner = tuple(axis for axis in left[0] if axis in right[0] and axis not in keep)
        rows = tuple(axis for axis in left[0] if axis not in right[0])
        columns = tuple(axis for axis in right[0] if axis not in left[0])
        product = self._grouped(left, stack, rows, inner) @ self._grouped(right, stack, inner, columns)
        axes = stack + rows + columns
        return axes, product.reshape([self.shape[axis] for axis in axes])

    def _grouped(self, factor: Factor, *groups: Axes) -> Floats:
        order = [factor[0].index(axis) for group in groups for axis in group]
        return factor[1].transpose(order).reshape([cell_count(self.shape, group) for group in groups])

    @cached_property
    def _roots(self) -> list[int]:
        roots: list[int] = []
        for index, clique in enumerate(self.tree.cliques):
            roots.append(index if clique.parent is None else roots[clique.parent])
        return roots


def _sum_to(factor: Factor, keep: set[int]) -> Factor:
    axes, table = factor
    kept = tuple(axis for axis in axes if axis in keep)
    return kept, sum_onto(table, axes, kept)
