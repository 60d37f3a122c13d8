"""From noisy counts of units to a cap, a gap and intervals. None of it is random, given those counts."""

import numpy as np
import pytest

from veilmark_engine.calibration.choice import best_cap, scenario_generator
from veilmark_engine.calibration.effects import effects
from veilmark_engine.calibration.quantiles import quantile_intervals
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.calibration.sizes import scenarios
from veilmark_engine.calibration.totals import choose_for_totals, total_intervals
from veilmark_engine.quantiles.grid import Grid


def octaves(*counts):
    return np.pad(np.array(counts, float), (0, 25 - len(counts)))


ZIPF = octaves(*(20_000 / 2.0 ** np.arange(12)))


def test_scenarios_follow_counts_that_stand_above_the_noise_and_take_a_lone_blip_for_noise():
    noisy = octaves(900, 500, 700, 800, 400, 2, -3, 1, 0, 0, 0, 0, 0, 0, 12)
    guesses = scenarios(noisy, 5, scenario_generator())
    assert np.median(guesses.units, axis=0)[:5] == pytest.approx(noisy[:5], abs=5)
    assert np.mean(guesses.units[:, 14] > 0) < 0.1


def test_the_cap_for_totals_is_passed_by_about_as_many_units_as_the_noise_is_large():
    for noise in (30, 300, 3000):
        cap = choose_for_totals(ZIPF, 1, noise=noise).cap
        assert noise / 2 < ZIPF[2 ** np.arange(25) > cap].sum() < 3 * noise


def test_a_cap_that_cuts_much_says_that_the_total_is_low_and_one_that_cuts_nothing_does_not():
    cut, whole = choose_for_totals(ZIPF, 1, noise=3000), choose_for_totals(octaves(900, 900, 900), 1, noise=3)
    assert (cut.dominated, cut.leans, whole.dominated, whole.cap) == (True, "low", False, 4)
    assert cut.gap[1] > 1 / cut.kept - 1 > 0.5
    assert whole.gap[1] < 0.01


def test_an_earlier_cap_is_kept_only_while_its_error_is_near_the_best():
    caps, errors = np.array([1, 2, 4]), np.array([2.0, 1.0, 1.3])
    assert [best_cap(caps, errors, earlier) for earlier in (None, 4, 1, 5)] == [2, 4, 2, 2]


@pytest.mark.parametrize(("trend", "least", "most"), [(0.04, 0.2, 0.8), (0, -0.03, 0.03), (-0.04, -0.8, -0.2)])
def test_the_gap_has_the_sign_of_the_trend_of_values_with_size(trend, least, most):
    above = ZIPF * (0.5 + trend * (np.arange(25) - 1))
    random = scenario_generator()
    found = effects(ZIPF - above, above, 2, scenarios(ZIPF, 2, random), random)
    assert least < np.median(found.gaps(1, regions=1)[0]) < most
    assert abs(np.median(found.gaps(2**16, regions=1)[0])) < 1e-9


def test_an_interval_for_a_count_holds_it_and_reaches_further_up_by_the_gap():
    counts = np.array([1000.0, 5.0, -7.0])
    low, high = total_intervals(counts, np.full(3, 10.0), Calibration(4, gap=(0, 0.2)))
    assert low.tolist() == [990, 0, -7]
    assert high == pytest.approx([1210, 16.4, 11], abs=0.1)


def test_an_interval_for_a_quantile_is_in_its_own_units_and_leans_with_the_gap():
    grid, quartiles = Grid.of((0, 1e6), None, 6), (0.25, 0.5, 0.75)
    values = 1000 * np.exp(np.array([[-0.6745, 0, 0.6745], [np.nan] * 3]))
    low, high = quantile_intervals(grid, quartiles, values, np.zeros((2, 3)), Calibration(1, gap=(-0.1, 0.5)))
    assert low[0] == pytest.approx(values[0] * np.exp(-0.1), rel=0.01)
    assert high[0] == pytest.approx(values[0] * np.exp(0.5), rel=0.01)
    assert np.isnan([low[1], high[1]]).all()
