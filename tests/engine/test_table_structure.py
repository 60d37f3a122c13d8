"""Impossible cells, large sparse marginals and hidden causes, in dense and wide tables."""

import tracemalloc
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

from tests.support.spending import record_spending
from veilmark_engine import graphical
from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.graphical.causes import add_hidden_causes
from veilmark_engine.graphical.counting import Index, SparseTable
from veilmark_engine.graphical.estimation import Estimator
from veilmark_engine.graphical.model import Model
from veilmark_engine.graphical.structure import SizeLimit
from veilmark_engine.mwem import Method, Table, Workload, fit, synthetic_rows
from veilmark_engine.mwem.confidential import Measurement, TableSteps
from veilmark_engine.weights import TICKS, Histogram

pytestmark = pytest.mark.usefixtures("simulated_noise")


def histogram(rows):
    return Histogram.of(rows, np.full(len(rows), TICKS))


def dense_rows(rows, shape, budget, count=None, **keys):
    estimate = fit(Table.of(histogram(rows), shape, 1), Workload.of(shape, 2, **keys), budget, Method())
    return synthetic_rows(estimate.counts, count or len(rows), estimate.possible)


def wide_rows(rows, shape, budget, count=None, **keys):
    return graphical.fit(histogram(rows), shape, 2, TICKS, budget, **keys).sample(count or len(rows))


BOTH = pytest.mark.parametrize("synthesize", [dense_rows, wide_rows])


@BOTH
@pytest.mark.parametrize("delta", [0, 1e-9])
def test_a_town_keeps_its_state_though_nearly_all_pairs_are_empty(synthesize, delta):
    random = np.random.default_rng(0)
    towns = random.choice(300, 25_000, p=random.dirichlet(np.full(300, 0.7)))
    rows = np.column_stack([towns, towns % 20, random.integers(0, (3, 4), (len(towns), 2))])
    drawn = synthesize(rows, (300, 20, 3, 4), Budget.of(1, delta))
    assert np.mean(drawn[:, 0] % 20 != drawn[:, 1]) < 0.06
    assert len(set(drawn[:, 0])) > 100


@BOTH
def test_those_who_move_are_not_lost_below_the_threshold(synthesize):
    random = np.random.default_rng(0)
    teams = [random.integers(0, 40, 2000)]
    for _ in range(2):
        teams.append(np.where(random.random(2000) < 0.7, teams[-1], random.integers(0, 40, 2000)))
    drawn = synthesize(np.column_stack(teams), (40,) * 3, Budget.of(3), measure=[(0, 1), (1, 2)])
    assert [np.mean(a == b) for a, b in pairwise(drawn.T)] == pytest.approx([0.71, 0.71], abs=0.13)


def test_a_named_marginal_is_measured_though_the_workload_leaves_it_out():
    rows, budget = np.random.default_rng(0).integers(0, 6, (3000, 5)), Budget.of(1)
    model = graphical.fit(histogram(rows), (6,) * 5, 1, TICKS, budget, measure=[(1, 3)])
    assert model.margin((1, 3)) is not None
    assert model.margin((1, 2)) is None
    workload = Workload.of((6,) * 5, 1, measure=[(1, 3)])
    taken = fit(Table.of(histogram(rows), (6,) * 5, 1), workload, budget, Method()).measurements
    assert [each.axes for each in taken if len(each.axes) > 1] == [(1, 3)]


@BOTH
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("epsilon", ["1e-30", "0.2", "5", "1e30"])
@pytest.mark.parametrize("people", [0, 2000])
def test_what_the_rules_imply_together_never_occurs_either(synthesize, people, epsilon):
    low = np.arange(16) < 8
    never = [{0: low, 1: ~low}, {1: low, 2: ~low}, {2: np.arange(16) == 3}]
    rows = np.random.default_rng(0).integers(4, 8, (2000, 3))
    drawn = synthesize(rows[:people], (16,) * 3, Budget.of(epsilon), 2000, never=never)
    assert not ((drawn[:, 0] < 8) & (drawn[:, 2] >= 8) | (drawn[:, 2] == 3)).any()


def test_impossible_cells_add_no_noise_to_the_sums_of_the_others():
    counts = np.zeros((10, 10), dtype=np.int64)
    counts[:, 0] = 1000

    def error(never):
        fitted = [
            fit(Table(counts), Workload.of((10, 10), 2, never=never), Budget.of(0.2), Method()) for _ in range(100)
        ]
        return np.mean([(each.counts.sum() - 10_000) ** 2 for each in fitted])

    assert error([{1: np.arange(10) > 0}]) < error([]) / 3


def followers(columns, rows, *, shared):
    random = np.random.default_rng(0)
    group = columns if shared else 2
    cause = np.repeat(random.random((rows, columns // group)) < 0.4, group, axis=1)
    return (cause ^ (random.random((rows, columns)) < 0.05)).astype(np.int8)


@pytest.mark.parametrize("shared", [True, False])
def test_a_cause_that_all_columns_follow_is_found_within_the_budget_and_none_is_made_up(monkeypatch, shared):
    rows, budget = followers(80, 20_000, shared=shared), Budget.of(2, 1e-9)
    spent = record_spending(monkeypatch, TICKS)
    model = graphical.fit(histogram(rows), (2,) * 80, 2, TICKS, budget)
    assert sum(spent) == budget.amount
    assert (len(model.shape) > 80) == shared
    assert np.abs(np.corrcoef(model.sample(20_000).T) - np.corrcoef(rows.T)).mean() < 0.06


def test_a_hidden_cause_goes_with_rules():
    rows, never = followers(80, 20_000, shared=True), [{0: np.array([False, True]), 1: np.array([True, False])}]
    rows = rows[rows[:, 0] <= rows[:, 1]]
    model = graphical.fit(histogram(rows), (2,) * 80, 2, TICKS, Budget.of(2, 1e-9), never=never)
    drawn = model.sample(20_000)
    assert len(model.shape) > 80
    assert (drawn[:, 0] <= drawn[:, 1]).all()


def test_a_hidden_cause_does_not_multiply_a_named_marginal_past_the_size_limit():
    shape, named, limit = (2,) * 80, tuple(range(8)), SizeLimit(cells=5000, clique_cells=500)
    table = SparseTable(histogram(followers(80, 20_000, shared=True)), shape)
    steps, estimator = TableSteps(Curator(table, Budget.of(5, 1e-9)), TICKS, TICKS), Estimator(shape)
    for axes in [*((axis,) for axis in range(80)), named]:
        estimator.add(steps.measure(axes, Fraction(1, 400)))
    add_hidden_causes(steps, estimator, limit)
    assert limit.allows(estimator.shape, estimator.links)
    assert {(axis, 80) for axis in range(8, 80)} <= set(estimator.links)


def test_all_pairs_of_a_model_with_a_large_clique_take_little_memory():
    estimator, named = Estimator((2,) * 200), tuple(range(18))
    agreeing = np.ones((2,) * 18)
    agreeing[0, 1] = agreeing[1, 0] = 0
    estimator.add(Measurement(named, agreeing * 1e9 / agreeing.sum(), 1))
    for axis in range(18, 200):
        estimator.add(Measurement((axis - 1, axis), np.full((2, 2), 1e9 / 4), 1))
    model = Model.fitted(estimator, 1)
    tracemalloc.start()
    try:
        shares, peak = model.pair_counts / model.total, tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300e6
    assert shares[:2, 2:6] == pytest.approx(np.array([[0.5, 0, 0.25, 0.25], [0, 0.5, 0.25, 0.25]]), abs=0.02)


def test_noisy_links_between_the_followers_of_a_cause_do_not_spoil_the_model():
    random, columns, estimator = np.random.default_rng(0), 300, Estimator((2,) * 300)
    with_cause = np.array([[54_000.0, 4000], [6000, 36_000]])
    pair = with_cause / with_cause.sum(axis=0) @ with_cause.T
    for axis in range(columns):
        estimator.add(Measurement((axis,), with_cause.sum(axis=1), 400))
    estimator.add_column(Measurement((columns,), with_cause.sum(axis=0), 400))
    for axis in range(columns):
        estimator.add(Measurement((axis, columns), with_cause, 400), np.outer(with_cause.sum(axis=1), [0.6, 0.4]))
    estimator.fit(100)
    for link in pairwise(range(columns)):
        estimator.add(Measurement(link, pair + random.normal(0, 2000, (2, 2)), 2000), pair)
    model = estimator.fit(25)
    assert np.mean([np.abs(model.marginal((axis, axis + 7)) - pair / 100_000).sum() for axis in range(200)]) < 0.02


def test_a_rows_index_depends_on_that_row_alone():
    random = np.random.default_rng(0)
    rows, points = random.integers(0, 3, (500, 9)), list(random.integers(-50, 50, (9, 3), dtype=np.int32))
    index = Index(points, np.array([-30.0, 0, 30]))
    by_hand = [np.searchsorted(index.cuts, sum(points[axis][code] for axis, code in enumerate(row))) for row in rows]
    table = SparseTable(histogram(rows), (3,) * 9).with_index(index)
    assert table.marginals([(9,)])[9,].tolist() == (np.bincount(by_hand, minlength=4) * TICKS).tolist()
