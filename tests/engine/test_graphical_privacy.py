"""The laws of the graphical model's two private steps, and the sum of what they spend."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from scipy import special, stats

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.graphical import Model, curator, fit
from veilmark_engine.graphical.curator import Curator
from veilmark_engine.graphical.inference import Tree
from veilmark_engine.graphical.workload import Candidates
from veilmark_engine.weights import TICKS, Histogram

MAX_WEIGHT = 3
SHAPE = (2, 2, 2)
PAIRS = list(combinations(range(3), 2))
WEIGHTS = np.array([[[9.5, 3], [0, 1]], [[0, 2], [1.25, 7]]])
DRAWS = 16_000


def curator_of(weights, budget, importance=(1, 1, 1)):
    histogram = Histogram(np.argwhere(weights), (weights[weights > 0] * TICKS).astype(np.int64))
    candidates = Candidates(PAIRS, np.full(3, 4.0), np.array(importance, dtype=float))
    return Curator(histogram, weights.shape, candidates, MAX_WEIGHT * TICKS, budget)


def uniform_model(total):
    return Model(Tree(SHAPE, [(0,), (1,), (2,)]).distribution(np.zeros(6)), (total, 0.0), [])


@pytest.mark.parametrize(
    ("budget", "law"), [(Budget(Fraction(4)), stats.laplace), (Budget(Fraction(2), zcdp=True), stats.norm)]
)
def test_a_measurement_follows_the_law_of_its_epsilon_and_no_other(budget, law):
    weights = np.random.default_rng(0).integers(0, 8, size=(100, 2, 300)) / 4
    # A quarter of either budget is ε = 1, as Gaussian noise costs ρ = ε²/2.
    measurement = curator_of(weights, budget).measure((0, 2), Fraction(1, 4))
    errors = measurement.counts - weights.sum(axis=1).ravel()
    assert stats.kstest(errors, law(scale=MAX_WEIGHT).cdf).pvalue > 1e-9
    for wrong in (0.7, 1.3):
        assert stats.kstest(errors, law(scale=MAX_WEIGHT / wrong).cdf).pvalue < 1e-9
    assert measurement.deviation == pytest.approx(law(scale=MAX_WEIGHT).std())


@pytest.mark.parametrize("budget", [Budget(Fraction(DRAWS)), Budget(Fraction(DRAWS, 8), zcdp=True)])
def test_a_selection_follows_the_law_of_its_epsilon_and_no_other(budget):
    importance, penalty, among = np.array([1, 0.5, 0.75]), np.array([4.0, 1, 0]), np.arange(3)
    holder = curator_of(WEIGHTS, budget, importance)
    scores = holder.score(uniform_model(24.0), among, penalty)
    # Each draw has ε = 1, as a softmax costs ρ = ε²/8.
    drawn = np.bincount([holder.select(scores, among, Fraction(1, DRAWS)) for _ in range(DRAWS)])
    errors = np.array([np.abs(WEIGHTS.sum(axis=absent) - 6).sum() for absent in (2, 1, 0)])

    def p_value(epsilon):
        law = special.softmax(epsilon * importance * (errors - penalty) / (2 * MAX_WEIGHT))
        return stats.chisquare(drawn, DRAWS * law).pvalue

    assert p_value(1) > 1e-9
    assert max(p_value(0.7), p_value(1.3)) < 1e-9


@pytest.mark.parametrize("all_pairs_at_once", [False, True])
@pytest.mark.parametrize("weight", [2**-20, 0.375, MAX_WEIGHT])
def test_a_units_loss_in_a_selection_is_in_proportion_to_its_weight(monkeypatch, weight, all_pairs_at_once):
    seen = []
    monkeypatch.setattr(noise, "softmax_choice", lambda log_weights: seen.append(log_weights) or 0)
    if all_pairs_at_once:
        monkeypatch.setattr(curator, "MAX_LISTED", 0)
    for added in [np.zeros(8), *(weight * np.eye(8))]:
        holder = curator_of(WEIGHTS + added.reshape(SHAPE), Budget(Fraction(1)))
        holder.select(holder.score(uniform_model(24.0), np.arange(3), np.zeros(3)), np.arange(3), Fraction(1))
    assert max(np.ptp(other - seen[0]) for other in seen[1:]) == pytest.approx(weight / MAX_WEIGHT)


def test_a_step_past_the_budget_is_refused():
    holder = curator_of(WEIGHTS, Budget(Fraction(1)))
    holder.measure((0,), Fraction(2, 3))
    with pytest.raises(AssertionError, match="more of the budget"):
        holder.measure((0,), Fraction(1, 3) + Fraction(1, 10**30))


@pytest.mark.parametrize("workload", [1, 2, 3, [(0, 1, 2), (2, 3), (2, 3), (4,)]])
def test_no_candidate_matters_more_than_1(workload):
    importance = Candidates.of((2, 3, 4, 5, 6), workload).importance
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
    spent, draws = [], []
    measure, choose, select = noise.measure, noise.softmax_choice, Curator.select

    def measuring(values, sensitivity, part):
        assert (sensitivity, part.zcdp, values.dtype) == (MAX_WEIGHT * TICKS, budget.zcdp, np.int64)
        spent.append(part.amount)
        return measure(values, sensitivity, part)

    def selecting(self, scores, among, share):
        before, chosen = len(draws), select(self, scores, among, share)
        spent.extend([share * budget.amount] * (len(draws) - before))
        del draws[before:]
        return chosen

    monkeypatch.setattr(noise, "measure", measuring)
    monkeypatch.setattr(noise, "softmax_choice", lambda log_weights: draws.append(1) or choose(log_weights))
    monkeypatch.setattr(Curator, "select", selecting)
    cells = np.random.default_rng(0).integers(0, 1000, size=(rows, 1)) % np.array(shape)
    fit(Histogram.of(cells, np.full(rows, TICKS)), shape, workload, MAX_WEIGHT * TICKS, budget)
    assert sum(spent) == budget.amount
    assert not draws
