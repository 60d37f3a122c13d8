"""Each fast path of the graphical model beside a twin that enumerates every cell or row."""

from itertools import combinations, pairwise, permutations

import numpy as np
import pytest

from veilmark_engine.graphical import Model, inference
from veilmark_engine.graphical.counting import SparseTable
from veilmark_engine.graphical.estimation import Estimator
from veilmark_engine.graphical.inference import Tree
from veilmark_engine.graphical.pairs import pair_matrix
from veilmark_engine.graphical.structure import SizeLimit, junction_tree
from veilmark_engine.mwem.confidential import Measurement
from veilmark_engine.weights import Histogram


def summed(table, axes):
    return np.einsum(table, range(table.ndim), list(axes))


def random_model(seed, spread=1.0):
    """A tree with random log-weights, often with cycles and separate parts, and its whole table."""
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 5, size=7).tolist())
    marginals = [(axis,) for axis in range(7)]
    marginals += [tuple(random.choice(7, random.integers(2, 4), replace=False).tolist()) for _ in range(seed % 9)]
    tables = [spread * random.normal(size=[shape[axis] for axis in axes]) for axes in marginals]
    grid = np.indices(shape)
    logs = sum(table[tuple(grid[list(axes)])] for axes, table in zip(marginals, tables, strict=True))
    whole = np.exp(logs - logs.max())
    return Tree(shape, marginals), marginals, np.concatenate([table.ravel() for table in tables]), whole / whole.sum()


@pytest.mark.parametrize("spread", [1, 1000])
@pytest.mark.parametrize("seed", range(9))
def test_every_marginal_matches_summing_the_whole_table(seed, spread):
    tree, marginals, theta, whole = random_model(seed, spread)
    expected = np.concatenate([summed(whole, axes).ravel() for axes in marginals])
    np.testing.assert_allclose(tree.marginals(theta), expected, atol=1e-10)
    distribution = tree.distribution(theta)
    for axes in [*permutations(range(7), 2), *combinations(range(7), 3), (5, 0, 6, 2), (3,), tuple(range(7))]:
        np.testing.assert_allclose(distribution.marginal(axes), summed(whole, axes), atol=1e-10)


@pytest.mark.parametrize("seed", range(18))
def test_the_matrix_of_pairs_matches_summing_the_whole_table(seed):
    tree, _, theta, whole = random_model(seed)
    matrix, starts = pair_matrix(tree.distribution(theta)), np.cumsum([0, *tree.shape])
    for a, b in permutations(range(7), 2):
        block = matrix[starts[a] : starts[a + 1], starts[b] : starts[b + 1]]
        np.testing.assert_allclose(block, summed(whole, (a, b)), atol=1e-12)


@pytest.mark.parametrize("seed", [0, 4, 8])
def test_sampled_rows_follow_the_model(seed):
    tree, _, theta, whole = random_model(seed)
    rows = Model(tree.distribution(theta), (1.0, 0.0), []).sample(200_000)
    shares = np.bincount(np.ravel_multi_index(rows.T, tree.shape), minlength=whole.size).reshape(tree.shape) / len(rows)
    for axes in combinations(range(7), 3):
        np.testing.assert_allclose(summed(shares, axes), summed(whole, axes), atol=0.01)


def test_a_marginal_too_costly_to_work_out_comes_from_sampled_rows(monkeypatch):
    tree = Tree((3, 3, 3), [(0, 1), (1, 2)])
    distribution = tree.distribution(np.concatenate([3 * np.eye(3).ravel(), np.arange(9) % 4]))
    exact = distribution.marginal((2, 0))
    monkeypatch.setattr(inference, "WORKING_CELLS", 1)
    assert distribution.marginal((2, 0)) is None
    np.testing.assert_allclose(Model(distribution, (50.0, 0.0), []).marginal((2, 0)), 50 * exact, atol=0.7)


def test_a_chain_in_any_order_needs_no_clique_beyond_its_links():
    order = np.random.default_rng(0).permutation(200).tolist()
    cliques = junction_tree((5,) * 200, pairwise(order))
    assert [len(clique.axes) for clique in cliques] == [2] * 199


def test_the_size_limit_counts_the_cliques_that_a_cycle_needs():
    cycle = [(0, 1), (1, 2), (2, 3), (3, 0)]
    assert SizeLimit(2000, 1000).allows((10,) * 4, cycle)
    assert not SizeLimit(1999, 1000).allows((10,) * 4, cycle)
    assert not SizeLimit(2000, 999).allows((10,) * 4, cycle)


@pytest.mark.parametrize("shape", [(2, 1, 3, 2), (30, 2, 1, 12)])
@pytest.mark.parametrize("most_ticks", [2**32, 2**49])
def test_sums_of_ticks_are_exact_even_beyond_what_a_float_holds(shape, most_ticks):
    random = np.random.default_rng(0)
    cells, ticks = random.integers(0, shape, size=(5000, 4)), random.integers(1, most_ticks, size=5000)
    counts, starts = SparseTable(Histogram(cells, ticks), shape), np.cumsum([0, *shape])
    matrix = counts.pair_matrix
    for a, b in permutations(range(4), 2):
        expected = np.zeros((shape[a], shape[b]), dtype=object)
        for cell, weight in zip(cells.tolist(), ticks.tolist(), strict=True):
            expected[cell[a], cell[b]] += weight
        assert counts.marginals([(a, b)])[a, b].tolist() == expected.tolist()
        assert matrix[starts[a] : starts[a + 1], starts[b] : starts[b + 1]].tolist() == expected.tolist()


def test_measurements_that_disagree_are_weighed_by_their_precision():
    estimator = Estimator((2, 2))
    estimator.add(Measurement((0,), np.array([600.0, 400.0]), 1.0))
    estimator.add(Measurement((0, 1), np.full((2, 2), 250.0), 1.0), expected=np.full((2, 2), 250.0))
    # The pair's rows are sums of two cells, so they have twice the variance: (2·600 + 500) / 3.
    np.testing.assert_allclose(Model.fitted(estimator, 500).marginal((0,)), [1700 / 3, 1300 / 3], atol=0.5)


def test_two_measurements_of_one_marginal_merge_by_inverse_variance():
    estimator = Estimator((1,))
    estimator.add(Measurement((0,), np.array([10.0]), 3.0))
    estimator.add(Measurement((0,), np.array([35.0]), 4.0))
    assert estimator.total() == pytest.approx((19.0, 2.4))
