import numpy as np
import pytest
from scipy import optimize, stats

from benchmarks.tables.cases import MATCH_EFFECTS, SETTINGS, marginal_error, match_error, mobility_tables
from tests.support.shared import shared
from veilmark_engine.accounting import Budget
from veilmark_engine.mwem import Method, Query, Table, Workload, expected_margin, fit, synthetic_rows
from veilmark_engine.mwem.fitting import project
from veilmark_engine.weights import TICKS


def in_ticks(counts):
    return Table(np.rint(counts * TICKS).astype(np.int64), TICKS, TICKS)


def skewed(shape, n, concentration):
    simulation = np.random.default_rng(4)
    return simulation.multinomial(n, simulation.dirichlet(np.full(np.prod(shape), concentration))).reshape(shape)


def draws(table, workload, budget, count):
    return [fit(table, workload, budget, Method()) for _ in range(count)]


def assert_each_is_covered(errors, margins):
    """No figure is within its margin less often than 90% allows, and neither are all together."""
    covered = np.abs(errors) <= np.array(margins) + 1e-9
    assert covered.sum(axis=0).min() >= stats.binom.ppf(1e-4 / covered[0].size, len(covered), 0.9)
    assert covered.mean() >= 0.9


@pytest.mark.parametrize("epsilon", [1e6, 1e9])
@pytest.mark.parametrize(("shape", "order"), [((3, 4), 2), ((3, 4), 1), ((9, 8, 7), 1), ((9, 8, 7), 2)])
def test_at_a_huge_epsilon_the_counts_are_the_weighted_table(shape, order, epsilon):
    counts = skewed(shape, 300, 0.05) / 3
    estimate = fit(in_ticks(counts), Workload.of(shape, order), Budget.of(epsilon), Method())
    assert np.allclose(estimate.counts, counts, rtol=0, atol=1000 / epsilon)
    assert estimate.margins.max() < 1000 / epsilon


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", [Method(), Method("paper", 5, replay=True)])
@pytest.mark.parametrize("delta", [0, 1e-9])
@pytest.mark.parametrize("epsilon", [1e-30, 1e-9, 1, 1e30])
def test_empty_and_enormous_tables_give_finite_counts_at_any_epsilon(epsilon, delta, method):
    for shape in [(1,), (2, 3), (6, 5, 5)]:
        mean = Query((0,), ranges=(0,), coefficients=np.linspace(-1e15, 3, shape[0]), mean=True)
        for total in (0, 9e8):
            counts = np.zeros(shape)
            counts.flat[0] = total
            estimate = fit(in_ticks(counts), Workload.of(shape, 2, [mean]), Budget.of(epsilon, delta), method)
            assert estimate.counts.shape == estimate.margins.shape == shape
            assert np.isfinite(estimate.counts).all()
            assert estimate.counts.min() >= 0
            assert not np.isinf(estimate.answer(mean)).any()


def test_projection_finds_the_nearest_counts():
    values = np.array([5.0, -2, 0.5, 3, -0.1])
    nearest = optimize.minimize(
        lambda x: np.sum((x - values) ** 2), np.ones(5), bounds=[(0, None)] * 5,
        constraints={"type": "eq", "fun": lambda x: x.sum() - 6},
    )  # fmt: skip
    assert np.allclose(project(values, 6), nearest.x, atol=1e-4)


@pytest.mark.usefixtures("simulated_noise")
class TestAccuracy:
    def test_job_moves_are_published_within_the_stated_errors(self):
        shared("cases/mobility_probabilities.csv")
        workload = Workload.of((11, 10, 10), 3)
        for counts, (_, epsilon), bound in zip(mobility_tables(), SETTINGS, [0.11, 0.018, 0.0042, 0.0004], strict=True):
            fitted = [each.counts for each in draws(in_ticks(counts), workload, Budget.of(epsilon), 20)]
            assert np.mean([marginal_error(counts, each) for each in fitted]) <= bound
        assert match_error(counts, fitted[0]) <= 0.002

    def test_a_thin_table_has_its_related_columns_found_and_its_cells_modelled(self):
        counts = np.einsum("ac,b->abc", np.eye(12) * 25, np.ones(12))
        workload = Workload.of(counts.shape, 3)
        estimate = fit(in_ticks(counts), workload, Budget.of(0.5), Method())
        assert (0, 2) in [taken.axes for taken in estimate.measurements]
        assert np.isnan(estimate.margins).all()
        assert np.trace(estimate.counts.sum(axis=1)) > 0.85 * counts.sum()
        assert expected_margin(workload, counts.sum(), 1, Budget.of(0.5), Method()) is None

    def test_asking_for_ranges_makes_them_more_accurate_in_a_sparse_column(self):
        counts, ranges = np.where(np.arange(400) < 30, 500, 0), Query((0,), ranges=(0,))

        def error(queries):
            fitted = draws(Table(counts), Workload.of((400,), 1, queries), Budget.of(1), 10)
            return np.mean([np.abs(ranges.answers(each.counts - counts)) for each in fitted])

        assert error([ranges]) < error([]) / 2

    @pytest.mark.parametrize("make", [Table, in_ticks])
    @pytest.mark.parametrize(("epsilon", "delta"), [(0.5, 0), (1.25, 0), (2.5, 0), (2, 1e-6)])
    @pytest.mark.parametrize(("shape", "concentration"), [((4, 5), 0.3), ((6, 6, 6), 0.1), ((6, 6, 6), 5)])
    def test_margins_hold_cell_by_cell(self, shape, concentration, epsilon, delta, make):
        counts, workload, budget = skewed(shape, 9000, concentration), Workload.of(shape, 3), Budget.of(epsilon, delta)
        fitted = draws(make(counts), workload, budget, 200)
        errors, margins = np.array([each.counts - counts for each in fitted]), [each.margins for each in fitted]
        assert_each_is_covered(errors, margins)
        assert np.mean(margins) <= 3 * np.quantile(np.abs(errors), 0.9)
        if make is in_ticks:
            assert np.median(margins) == pytest.approx(expected_margin(workload, 9000, 1, budget, Method()), rel=0.2)

    @pytest.mark.parametrize("n", [3000, 10**6])
    def test_margins_of_sums_ranges_and_means_hold_answer_by_answer(self, n):
        counts, effects = skewed((3, 4, 10), n, 0.5), np.tile(MATCH_EFFECTS, (4, 1))
        for query in [
            Query((1, 2), by=(1,), coefficients=effects),
            Query((1, 2), by=(1,), counted=1.0 * (effects > -0.1), coefficients=effects, mean=True),
            Query((2,), ranges=(2,)),
        ]:
            workload = Workload.of(counts.shape, 0, [query])
            fitted = draws(in_ticks(counts), workload, Budget.of(0.5), 400)
            answers, margins = np.array([each.answer(query) for each in fitted]).swapaxes(0, 1)
            errors = answers - workload.answers(counts)[0]
            assert_each_is_covered(errors, margins)
            assert margins.mean() <= 3 * np.quantile(np.abs(errors), 0.9)

    def test_a_marginal_measured_on_its_own_has_margins_that_hold(self):
        counts, query = skewed((30, 30), 5000, 1), Query((0,), by=(0,))
        fitted = draws(in_ticks(counts), Workload.of(counts.shape, 1), Budget.of(1), 200)
        answers, margins = np.array([each.answer(query) for each in fitted]).swapaxes(0, 1)
        assert np.isnan(fitted[0].margins).all()
        assert_each_is_covered(answers - counts.sum(axis=1), margins)
        assert margins.mean() < 6


def test_rows_give_each_cell_its_count_to_within_one():
    counts = skewed((5, 4, 3), 2000, 0.2) / 4
    drawn = np.zeros(counts.shape)
    np.add.at(drawn, tuple(synthetic_rows(counts, 500).T), 1)
    assert drawn.sum() == 500
    assert np.abs(drawn - counts).max() < 1


def test_independent_columns_stay_independent_of_each_other_and_of_the_row_order():
    # Half a row in each cell: rounding in the table's order would give every row the same last column.
    rows = synthetic_rows(np.full((2, 2000, 2), 0.5), 4000)
    groups = rows[:, 0] * 4 + rows[:, 2] * 2 + (np.arange(4000) < 2000)
    assert stats.chisquare(np.bincount(groups, minlength=8)).pvalue > 1e-9
