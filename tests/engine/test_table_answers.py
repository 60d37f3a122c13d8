"""Sums and means: their direct measurement, their bias, and when a mean is withheld."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.support.spending import record_spending
from veilmark_engine import graphical
from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.mwem import Method, Query, Table, Workload, expected_margin, fit
from veilmark_engine.mwem.confidential import TableSteps, condense
from veilmark_engine.weights import TICKS, Histogram

INCOMES = np.array([0, 10, 20, 40, 80, 160, 320, 640.0])
TOTAL = Query((2,), coefficients=INCOMES)
MEANS = Query((1, 2), by=(1,), coefficients=np.tile(INCOMES, (12, 1)), mean=True)


def earners(people):
    """Area × industry × income. Most cells are empty, the last industry is, and incomes rise with the industry."""
    counts, random = np.zeros((15, 12, 8), dtype=np.int64), np.random.default_rng(0)
    industry = random.integers(0, 11, people)
    np.add.at(counts, (random.integers(0, 4, people), industry, industry // 3 + random.integers(0, 2, people)), 1)
    return counts


def fit_dense(counts, queries, budget, **keys):
    return fit(Table(counts * TICKS, TICKS, TICKS), Workload.of(counts.shape, 3, queries, **keys), budget, Method())


def fit_wide(counts, queries, budget, **keys):
    histogram = Histogram(np.argwhere(counts), counts[counts > 0] * TICKS)
    return graphical.fit(histogram, counts.shape, 1, TICKS, budget, queries=queries, **keys)


@pytest.mark.parametrize(("fitter", "people"), [(fit_dense, 30_000), (fit_dense, 6_000), (fit_wide, 6_000)])
def test_sums_and_means_are_unbiased_and_within_their_margins_and_an_empty_groups_mean_is_withheld(fitter, people):
    counts = earners(people)
    fitted = [fitter(counts, [TOTAL, MEANS], Budget.of(1)) for _ in range(30)]
    for query, groups in ((TOTAL, 1), (MEANS, 11)):
        answers, margins = np.array([each.answer(query) for each in fitted]).swapaxes(0, 1)
        errors = (answers - query.answers(counts.sum(axis=tuple(range(query.axes[0]))) * 1.0))[:, :groups]
        # The means of the lowest incomes can be cut at 0.
        assert stats.ttest_1samp(errors[:, -8:].mean(axis=1), 0).pvalue > 1e-8
        assert np.sum(np.abs(errors) <= margins[:, :groups]) >= stats.binom.ppf(1e-8, errors.size, 0.9)
    assert np.isnan(answers[:, 11]).sum() >= 24


def test_a_total_is_measured_directly_where_that_errs_less_and_the_forecast_knows_the_cost():
    counts, budget = earners(30_000), Budget.of(1)
    plain, asked = fit_dense(counts, [], budget), fit_dense(counts, [TOTAL], budget)
    assert asked.answer(TOTAL)[1] < plain.answer(TOTAL)[1] / 3
    forecast = expected_margin(Workload.of(counts.shape, 3, [TOTAL]), 30_000, 1, budget, Method())
    assert forecast == pytest.approx(asked.measurements[-1].deviation * 1.703, rel=0.001)
    by_cell = Query((0, 1, 2), by=(0, 1), coefficients=np.broadcast_to(INCOMES, counts.shape))
    assert not fit_dense(counts, [by_cell], budget).direct


def test_a_count_of_rare_cells_agrees_with_the_table_and_is_not_raised_by_their_noise():
    counts, rare = earners(30_000), Query((0, 1, 2), counted=1.0 * (earners(30_000) == 0))
    fitted = [fit_dense(counts, [rare], Budget.of(1)) for _ in range(20)]
    assert fitted[0].answer(rare)[0] == pytest.approx(fitted[0].counts[counts == 0].sum())
    assert np.mean([each.answer(rare)[0] for each in fitted]) < 70  # the cut alone leaves about 130


def test_a_mean_that_nothing_measured_is_withheld_and_a_sum_is_modelled():
    model = fit_wide(earners(500), [], Budget.of(1))
    assert np.isnan(model.answer(MEANS)).all()
    sums, margins = model.answer(Query((1, 2), by=(1,), coefficients=MEANS.coefficients))
    assert np.isfinite(sums).all()
    assert np.isnan(margins).all()


@pytest.mark.parametrize("per_count", [1, TICKS])
@pytest.mark.parametrize(
    ("budget", "law"), [(Budget(Fraction(4)), stats.laplace), (Budget(Fraction(2), zcdp=True), stats.norm)]
)
def test_a_direct_measurement_follows_the_law_of_its_epsilon_and_no_other(budget, law, per_count):
    query = Query((0, 1), by=(0,), coefficients=np.tile([0.0, 1, 4], (8000, 1)), mean=True)
    steps = TableSteps(Curator(Table(np.full((8000, 3), 4 * per_count)), budget), 3 * per_count, per_count)
    errors = np.ravel(steps.measure_query(query, Fraction(1, 4)).values - [7, 5])
    assert stats.kstest(errors, law(scale=3).cdf).pvalue > 1e-9
    assert max(stats.kstest(errors, law(scale=3 / wrong).cdf).pvalue for wrong in (0.7, 1.3)) < 1e-9


def cells_of(elements):
    return st.lists(elements, min_size=6, max_size=6).map(lambda cells: np.reshape(cells, (2, 3)))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    ticks=cells_of(st.integers(0, 2**59)),
    unit=cells_of(st.integers(0, 3) | st.integers(0, TICKS)),
    coefficients=cells_of(st.floats(-1e15, 1e15)),
    counted=st.none() | cells_of(st.sampled_from([0.0, 1.0])),
    by=st.sampled_from([(), (0,), (0, 1)]),
    mean=st.booleans(),
)
def test_a_unit_moves_a_direct_measurement_by_at_most_its_own_ticks(ticks, unit, coefficients, counted, by, mean):
    query = Query((0, 1), by=by, counted=counted, coefficients=coefficients, mean=mean)
    assert np.abs(condense(ticks + unit, query) - condense(ticks, query)).sum() <= unit.sum()
    condensed, scale = query.condensed[0], np.abs(coefficients).max() * (1 + 1e-12 * ticks.sum())
    sums = condensed.sums(1.0 * condense(ticks, query), condensed.weights)
    np.testing.assert_allclose(sums, query.sums(1.0 * ticks, query.weights), rtol=0, atol=2 * scale)


@pytest.mark.parametrize("budget", [Budget.of("0.7"), Budget.of("0.7", "1e-9")])
@pytest.mark.parametrize(
    ("fitter", "people"), [(fit_dense, 0), (fit_dense, 3000), (fit_dense, 10**5), (fit_wide, 3000)]
)
def test_queries_and_named_marginals_are_paid_from_the_same_budget(monkeypatch, fitter, people, budget):
    spent = record_spending(monkeypatch, TICKS)
    fitter(earners(people), [TOTAL, MEANS], budget, measure=[(0, 1), (2,)])
    assert sum(spent) == budget.amount
