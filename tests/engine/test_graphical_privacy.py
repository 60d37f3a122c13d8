"""The laws of the two private steps on a wide table, and the sum of what they spend."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from scipy import special, stats

from tests.support.spending import record_spending
from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.graphical import Model, fit
from veilmark_engine.graphical.counting import SparseTable
from veilmark_engine.graphical.forests import pair_scores
from veilmark_engine.graphical.inference import Tree
from veilmark_engine.graphical.workload import Candidates
from veilmark_engine.mwem.confidential import Candidate, TableSteps
from veilmark_engine.weights import TICKS, Histogram

MAX_WEIGHT = 3
SHAPE = (2, 2, 2)
PAIRS = list(combinations(range(3), 2))
WEIGHTS = np.array([[[9.5, 3], [0, 1]], [[0, 2], [1.25, 7]]])
IMPORTANCE, PENALTIES = np.array([1, 0.5, 0.75]), np.array([4.0, 1, 0])
OFFERED = [
    Candidate(axes, np.full((2, 2), 6.0), *terms) for axes, *terms in zip(PAIRS, PENALTIES, IMPORTANCE, strict=True)
]


def table_of(weights):
    return SparseTable(Histogram(np.argwhere(weights), (weights[weights > 0] * TICKS).astype(np.int64)), weights.shape)


def steps_on(weights, budget):
    return TableSteps(Curator(table_of(weights), budget), MAX_WEIGHT * TICKS)


@pytest.mark.parametrize(
    ("budget", "law"), [(Budget(Fraction(4)), stats.laplace), (Budget(Fraction(2), zcdp=True), stats.norm)]
)
def test_a_measurement_follows_the_law_of_its_epsilon_and_no_other(budget, law):
    weights = np.random.default_rng(0).integers(0, 8, size=(100, 2, 300)) / 4
    # A quarter of either budget is ε = 1, as Gaussian noise costs ρ = ε²/2.
    measurement = steps_on(weights, budget).measure((0, 2), Fraction(1, 4))
    errors = np.ravel(measurement.values - weights.sum(axis=1))
    assert stats.kstest(errors, law(scale=MAX_WEIGHT).cdf).pvalue > 1e-9
    for wrong in (0.7, 1.3):
        assert stats.kstest(errors, law(scale=MAX_WEIGHT / wrong).cdf).pvalue < 1e-9
    assert measurement.deviation == pytest.approx(law(scale=MAX_WEIGHT).std())


@pytest.mark.parametrize("budget", [Budget(Fraction(2)), Budget(Fraction(1, 4), zcdp=True)])
def test_a_selection_follows_the_law_of_its_epsilon_and_no_other(budget, monkeypatch):
    drawn = np.zeros(3)

    class Tally:
        shape = SHAPE

        def candidates(self, deviation):
            return OFFERED

        def learn(self, axes):
            drawn[PAIRS.index(axes)] += 1

    monkeypatch.setattr(TableSteps, "measure", lambda steps, axes, share: axes)
    for _ in range(16_000):
        # Half of either budget is ε = 1, as a softmax costs ρ = ε²/8.
        steps_on(WEIGHTS, budget).select_and_measure(Tally(), 1, Fraction(1, 2))
    errors = np.array([np.abs(WEIGHTS.sum(axis=absent) - 6).sum() for absent in (2, 1, 0)])

    def p_value(epsilon):
        law = special.softmax(epsilon * IMPORTANCE * (errors - PENALTIES) / (2 * MAX_WEIGHT))
        return stats.chisquare(drawn, drawn.sum() * law).pvalue

    assert p_value(1) > 1e-9
    assert max(p_value(0.7), p_value(1.3)) < 1e-9


@pytest.mark.parametrize("weight", [2**-20, 0.375, MAX_WEIGHT])
def test_a_unit_moves_each_score_by_at_most_its_weight_also_when_all_pairs_are_scored_at_once(weight):
    uniform = Model(Tree(SHAPE, [(0,), (1,), (2,)]).distribution(np.zeros(6)), (24.0, 0.0), [])
    at_once = pair_scores(uniform, Candidates(PAIRS, np.full(3, 4.0), IMPORTANCE, False), PENALTIES)
    one_by_one = steps_on(WEIGHTS, Budget.of(1)).scores(OFFERED)
    tables = [table_of(WEIGHTS + added.reshape(SHAPE)) for added in [np.zeros(8), *(weight * np.eye(8))]]
    scores = np.array(list(map(one_by_one, tables)), dtype=float)
    assert np.abs(scores - scores[0]).max() == weight * TICKS
    np.testing.assert_allclose(list(map(at_once, tables)), scores, rtol=0, atol=0.01)


@pytest.mark.parametrize("workload", [1, 2, 3, [(0, 1, 2), (2, 3), (2, 3), (4,)]])
def test_no_candidate_matters_more_than_1(workload):
    importance = Candidates.of((2, 3, 4, 5, 6), workload, False).importance
    assert ((importance > 0) & (importance <= 1)).all()


@pytest.mark.parametrize("budget", [Budget.of("0.7"), Budget.of("0.7", "1e-9")])
@pytest.mark.parametrize("rows", [0, 4000])
@pytest.mark.parametrize(
    ("shape", "workload"),
    [
        pytest.param((4, 5), 1, id="columns alone"),
        pytest.param((2, 3, 2), 2, id="whole table"),
        pytest.param((6,) * 7, 2, id="one at a time"),
        pytest.param((2,) * 40, 2, id="forests"),
        pytest.param((2,) * 40, [(0, 1, 2), (2, 3), (7, 8)], id="forests of a list"),
        pytest.param((2,) * 150, 2, id="all pairs at once"),
        pytest.param((400, 400) + (2,) * 31, [(0, 1)], id="nothing small enough"),
    ],
)
def test_the_spent_shares_add_up_to_the_budget_exactly(monkeypatch, shape, workload, rows, budget):
    spent = record_spending(monkeypatch, MAX_WEIGHT * TICKS)
    cells = np.random.default_rng(0).integers(0, 1000, size=(rows, 1)) % np.array(shape)
    fit(Histogram.of(cells, np.full(rows, TICKS)), shape, workload, MAX_WEIGHT * TICKS, budget)
    assert sum(spent) == budget.amount
