"""Each private step follows the law that its ε gives, and not that of an ε 30% off."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.support.spending import record_spending
from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.mwem import Method, Query, Table, Workload, auto, fit, paper
from veilmark_engine.mwem.confidential import Candidate, TableSteps
from veilmark_engine.weights import TICKS

LEVEL = 1e-9
WEIGHT = 3


def weighted(counts):
    return Table(np.rint(np.array(counts) * TICKS).astype(np.int64), WEIGHT * TICKS, TICKS)


def assert_only_the_right_epsilon_fits(p_value):
    assert p_value(1) > LEVEL
    assert p_value(1.3) < LEVEL
    assert p_value(0.7) < LEVEL


def assert_laplace(errors, scale):
    errors = np.ravel(errors)
    assert stats.kstest(errors, stats.laplace(scale=scale).cdf).pvalue > LEVEL
    sums, law = np.abs(errors).sum() / scale, stats.gamma(errors.size)
    assert_only_the_right_epsilon_fits(lambda factor: 2 * min(law.cdf(sums * factor), law.sf(sums * factor)))


def assert_log_odds(wins, log_odds):
    assert_only_the_right_epsilon_fits(
        lambda factor: stats.binomtest(sum(wins), len(wins), 1 / (1 + math.exp(-log_odds * factor))).pvalue
    )


@pytest.mark.parametrize("shape", [(64,), (8, 8), (4, 4, 4)])
def test_the_same_cells_get_the_same_laplace_noise_in_any_shape(shape):
    table, workload = weighted(np.full(shape, 1000.5)), Workload.of(shape, 3)
    counts = [fit(table, workload, Budget.of(0.5), Method()).counts for _ in range(60)]
    assert_laplace(np.array(counts) - 1000.5, WEIGHT / 0.5)


def test_under_zcdp_the_noise_is_gaussian_with_the_variance_that_rho_gives():
    table, workload = weighted(np.full((4, 4), 1000)), Workload.of((4, 4), 2)
    counts = [fit(table, workload, Budget(Fraction(1, 8), zcdp=True), Method()).counts for _ in range(200)]
    errors = (np.ravel(counts) - 1000) / (WEIGHT / math.sqrt(2 / 8))
    assert stats.kstest(errors, "norm").pvalue > LEVEL
    squares, law = np.sum(errors**2), stats.chi2(errors.size)
    assert_only_the_right_epsilon_fits(lambda f: 2 * min(law.cdf(squares * f**2), law.sf(squares * f**2)))


@pytest.mark.parametrize("budget", [Budget(Fraction(1)), Budget(Fraction(1, 8), zcdp=True)])
def test_a_choice_follows_the_exponential_mechanism(budget):
    scores = np.array([10**30 + 35, 10**30], dtype=object)
    assert_log_odds(
        [Curator(scores, budget).select(np.asarray, 7, Fraction(1)) == 0 for _ in range(7000)], 35 / (2 * 7)
    )


def test_a_round_of_auto_selects_and_measures_at_its_two_shares():
    # The marginals are 950 and 800 in L1 from any uniform guess.
    table = weighted([[900, 75], [0, 25]])
    taken = []

    class Uniform:
        shape = (2, 2)
        learn = taken.append

        def candidates(self, deviation):
            return [Candidate((axis,), np.full(2, 500.0), deviation) for axis in (0, 1)]

    for _ in range(7000):
        TableSteps(Curator(table, Budget.of(1)), table.sensitivity).select_and_measure(Uniform(), 1, auto.SELECT_SHARE)
    assert_log_odds([each.axes == (0,) for each in taken], 0.1 * 150 / (2 * WEIGHT))
    assert_laplace([each.values - ([975, 25] if each.axes == (0,) else [900, 100]) for each in taken], WEIGHT / 0.9)


def test_the_papers_count_selection_and_measurement_can_be_read_from_its_output_and_follow_their_laws():
    truth, step = np.array([100_060, 100_000, 0]), 0.98 / 4
    queries = [Query((0,), coefficients=np.array(row)) for row in ([0.5, 0, 0], [0, 0.5, 0])]
    table, workload = weighted(truth), Workload.of((3,), 0, queries)
    counts = np.array([fit(table, workload, Budget.of(1), Method("paper", 2)).counts for _ in range(7000)])
    # The output is the average of the uniform table and the table after one update.
    totals = counts.sum(axis=1)
    updated = 2 * counts - totals[:, None] / 3
    chosen = updated.argmax(axis=1)
    measured = totals * (1 / 3 + 2 * np.log(updated.max(axis=1) / updated[:, 2]))
    assert_laplace(totals - truth.sum(), WEIGHT / 0.02)
    assert_log_odds((chosen == 0).tolist(), step * 60 / (2 * WEIGHT))
    assert_laplace(measured - truth[chosen], WEIGHT / step)


@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize(
    ("per_cell", "order", "method", "steps"),
    [
        (10**5, 3, Method(), 2),
        (50, 1, Method(), 4),
        (0.1, 3, Method("auto", 5), 11),
        (1, 2, Method("paper", 7, replay=True), 15),
    ],
)
def test_every_strategy_spends_exactly_its_budget(monkeypatch, per_cell, order, method, steps, delta):
    spent = record_spending(monkeypatch, WEIGHT * TICKS, noiseless=True)
    budget, shape = Budget.of(0.7, delta), (12, 12, 12)
    fit(weighted(np.full(shape, per_cell)), Workload.of(shape, order), budget, method)
    assert (sum(spent), len(spent)) == (budget.amount, steps)


def cells_of(elements):
    return st.lists(elements, min_size=6, max_size=6).map(lambda cells: np.reshape(cells, (2, 3)))


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(cells_of(st.integers(0, 2**59)), cells_of(st.integers(0, TICKS)), cells_of(st.floats(-1e9, 1e9)))
def test_a_unit_moves_scores_and_answers_by_at_most_its_own_ticks(ticks, unit, coefficients):
    without, added = Table(ticks), Table(ticks + unit)
    candidates = [Candidate((0, 1), np.abs(coefficients), 1e9, threshold=threshold) for threshold in (None, 5.5, 1e6)]
    scores = TableSteps(Curator(without, Budget.of(1)), 1).scores(candidates)
    assert np.abs(scores(added) - scores(without)).max() <= unit.sum()
    sums = paper.ScaledSums(Workload.of((2, 3), 2, [Query((0, 1), ranges=(1,), coefficients=coefficients)]), 2**16)
    moves = sums.exact_answers(added).astype(object) - sums.exact_answers(without).astype(object)
    assert np.abs(moves).max() <= 2**16 * int(unit.sum())
