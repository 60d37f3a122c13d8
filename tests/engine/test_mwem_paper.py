from itertools import combinations, product

import numpy as np
import pytest

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.mwem import Method, Query, Table, Workload, error_bound, fit
from veilmark_engine.mwem.queries import marginal, marginals
from veilmark_engine.weights import TICKS

SHAPE = (3, 4, 2)
COUNTS = np.random.default_rng(1).integers(0, 12, SHAPE) ** 2
COEFFICIENTS = np.array([-1, 0.25, 0.5, 0])
WORKLOAD = Workload.of(
    SHAPE, 3, [Query((1,), ranges=(1,)), Query((0, 1), by=(0,), coefficients=np.tile(COEFFICIENTS, (3, 1)))]
)


def query_matrix():
    """WORKLOAD with one row of coefficients for each answer."""
    cells = np.array(list(np.ndindex(SHAPE)))
    rows = [
        (cells[:, axes] == categories).all(axis=1)
        for width in (1, 2, 3)
        for axes in combinations(range(3), width)
        for categories in product(*(range(SHAPE[axis]) for axis in axes))
    ]
    rows += [(first <= cells[:, 1]) & (cells[:, 1] <= last) for first in range(4) for last in range(first, 4)]
    rows += [(cells[:, 0] == category) * COEFFICIENTS[cells[:, 1]] for category in range(3)]
    return np.array(rows, dtype=float)


def plain_mwem(epsilon, rounds, replay, gumbels, laplaces):
    queries, truth = query_matrix(), COUNTS.ravel()
    n = truth.sum() + next(laplaces) / (0.02 * epsilon)
    step = 0.98 * epsilon / (2 * rounds)
    iterates, history = [np.full(truth.size, n / truth.size)], []
    for _ in range(rounds):
        table = iterates[-1]
        query = queries[np.argmax(step * np.abs(queries @ table - queries @ truth) / 2 + next(gumbels))]
        history.append((query, query @ truth + next(laplaces) / step))
        for query, measured in history if replay else history[-1:]:
            table = table * np.exp(query * (measured - query @ table) / (2 * n))
            table *= n / table.sum()
        iterates.append(table)
    return np.mean(iterates[:rounds], axis=0).reshape(SHAPE)


@pytest.mark.parametrize("replay", [False, True])
def test_the_fast_method_equals_the_printed_one_given_the_same_noise(monkeypatch, replay):
    simulation = np.random.default_rng(2)
    all_gumbels, all_laplaces = simulation.gumbel(size=(60, WORKLOAD.size)), simulation.laplace(size=61)
    gumbels, laplaces = iter(all_gumbels), iter(all_laplaces)
    monkeypatch.setattr(noise, "softmax_choice", lambda log_weights: int(np.argmax(log_weights + next(gumbels))))
    monkeypatch.setattr(noise, "add_laplace", lambda values, scale: values + round(next(laplaces) * scale))
    fast = fit(Table(COUNTS * TICKS, TICKS, TICKS), WORKLOAD, Budget.of(5), Method("paper", 60, replay))
    assert np.allclose(fast.counts, plain_mwem(5, 60, replay, iter(all_gumbels), iter(all_laplaces)), rtol=1e-7)


def test_the_workloads_answers_are_those_of_its_matrix():
    assert np.allclose(np.concatenate(WORKLOAD.answers(COUNTS)), query_matrix() @ COUNTS.ravel())


def test_marginals_match_counting_cell_by_cell():
    wanted = [axes for width in range(4) for axes in combinations(range(3), width)]
    for axes, fast in marginals(COUNTS, wanted).items():
        slow = np.zeros([SHAPE[axis] for axis in axes], dtype=int)
        for cell in np.ndindex(SHAPE):
            slow[tuple(cell[axis] for axis in axes)] += COUNTS[cell]
        assert np.array_equal(fast, slow)
        assert np.array_equal(marginal(COUNTS, axes), slow)


def test_the_error_is_within_the_theorems_bound_and_replay_lowers_it():
    counts = COUNTS * 1000

    def worst(replay):
        fitted = fit(Table(counts), WORKLOAD, Budget.of(10), Method("paper", 150, replay)).counts
        return np.abs(query_matrix() @ (fitted - counts).ravel()).max()

    bound = error_bound(WORKLOAD, counts.sum(), 10, 150)
    assert bound == pytest.approx(2 * counts.sum() * np.sqrt(np.log(24) / 150) + 1500 * np.log(72) / 9.8)
    assert 2 * worst(True) < worst(False) < bound
