"""The first round's choices for sums, means and ratios, and the figures and intervals that follow."""

from dataclasses import replace

import numpy as np
import pytest

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.pooled import Pooled, widest_grid
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.curator import Curator
from veilmark_engine.totals import figures
from veilmark_engine.totals.amounts import limbs, size_codes
from veilmark_engine.totals.calibration import calibrate_ratio, calibrate_sum, with_bounds
from veilmark_engine.totals.first_round import pooled_amounts
from veilmark_engine.weights import TICKS

# Any of some fifty empty octaves may pass for occupied by chance, whatever the budget.
pytestmark = pytest.mark.usefixtures("simulated_noise")

NO_GAP, EXACT = (0.0, 0.0), Budget.of(10**6)
MARGIN = np.log(10)  # of Laplace noise of scale 1


def single_rows(*columns, budget=EXACT):
    values = np.array(columns, dtype=float)
    return Curator(pooled_amounts(size_codes(limbs(values)), values[0] < 0, np.full(values.shape[1], TICKS)), budget)


def incomes(count=5000):
    return np.random.default_rng(0).lognormal(10, 1, count)


@pytest.mark.parametrize(
    ("figure", "parts", "truth"),
    [
        (lambda parts, margins: figures.sums(parts[0], margins[0], NO_GAP, 0), [40, 0], 40),
        (lambda parts, margins: figures.ratios(parts, margins, NO_GAP, 0), [60, 40], 1.5),
        (lambda parts, margins: figures.means(parts, margins, (10, 110), NO_GAP), [10, 40], 30),
    ],
)
def test_with_no_gap_an_interval_holds_the_truth_nine_times_in_ten(figure, parts, truth):
    noisy = np.array(parts)[:, None] + np.random.default_rng(0).laplace(size=(2, 20_000))
    found = figure(noisy, np.full(noisy.shape, MARGIN))
    assert found.shown.all()
    assert np.mean((found.low <= truth) & (truth <= found.high)) == pytest.approx(0.9, abs=0.015)


def test_a_gap_widens_a_sums_interval_away_from_zero_whatever_its_sign():
    found = figures.sums(np.array([1000.0, -1000]), np.ones(2), (0, 0.2), 0)
    assert (found.low, found.high) == (pytest.approx([999, -1201], abs=0.1), pytest.approx([1201, -999], abs=0.1))


def test_an_empty_group_that_is_published_by_chance_has_zero_in_its_interval():
    totals = np.append(np.full(30_000, 1e3), np.zeros(10_000)) + np.random.default_rng(0).laplace(size=40_000)
    found = figures.sums(totals, np.full(len(totals), MARGIN), (0, 0.1), 0)
    shown, low = found.shown[30_000:], found.low[30_000:]
    assert 0.01 < shown.mean() < 0.06
    assert np.mean(shown & (low > 0)) < 0.004


def test_a_mean_near_zero_is_published_between_bounds_of_both_signs():
    assert figures.means(np.full((2, 1), 500.0), np.ones((2, 1)), (-1, 1), NO_GAP).shown.all()


def test_a_first_round_that_sees_nothing_has_all_figures_withheld():
    """Its cap may be a millionth of every unit's size, and the figure then stands far clear of the noise."""
    blind = [
        calibrate_sum(single_rows([5e7], budget=Budget.of("0.1")), noise=1, groups=1, cap=1, earlier=None)
        for _ in range(5)
    ]
    assert not all(figures.sums(np.array([40.0]), np.ones(1), each.gap, 0).shown for each in blind)


def test_an_earlier_cap_is_kept_only_while_it_fits():
    def chosen(earlier):
        return calibrate_sum(single_rows(incomes()), noise=20, groups=1, cap=None, earlier=earlier).cap

    best = chosen(None)
    near = best * (4 / 3 if np.log2(best) % 1 else 1.5)
    assert np.quantile(incomes(), 0.98) < best < incomes().max()
    assert (chosen(Calibration(near)), chosen(Calibration(best / 64))) == (near, best)


def test_a_ratio_that_all_units_share_gets_a_lower_cap_than_one_that_grows_with_size():
    def chosen(numerators, earlier=None):
        curator = single_rows(numerators, incomes())
        return calibrate_ratio(curator, noise=10, groups=10, weighed=False, caps=None, earlier=earlier)

    shared, growing = chosen(0.025 * incomes()), chosen(1e-4 * incomes() ** 1.5)
    assert shared.cap / shared.over_cap == pytest.approx(0.025, rel=0.06)
    assert 2 * shared.over_cap <= growing.over_cap
    assert growing.gap[1] > -growing.gap[0]
    earlier = replace(shared, cap=1.1 * shared.cap)
    assert chosen(0.025 * incomes(), earlier).cap == pytest.approx(earlier.cap)


@pytest.mark.parametrize(("losses", "sign"), [(0, 1), (0, -1), (50, 1)])
def test_a_means_bounds_reach_only_as_far_into_the_rare_sign_as_its_values_do(losses, sign):
    grid, values = widest_grid(7), sign * np.append(incomes(), np.full(losses, -900.0))
    curator = Curator(Pooled.of_rows(grid, grid.cells(values), np.ones(len(values), np.int64)), EXACT)
    rare, usual = sorted(map(abs, with_bounds(curator, Calibration(1), grid, noise=20, cap=1, earlier=None).bounds))
    assert np.quantile(incomes(), 0.98) < usual < incomes().max()
    assert rare == (2048 if losses else 0)
