from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support.laws import BY_CHANCE
from tests.support.shared import shared
from veilmark_engine.accounting import Budget
from veilmark_engine.quantiles.limits import FIVE_NUMBERS
from veilmark_engine.quantiles.sampled import SampledQuantiles, fitted_gamma, five_numbers, sampler_size

SPREAD_OUT = np.array([1e6, 2e6, 3e6, 4e6, 5e6])


def sampled(oracle="median", budget=None, max_weight=1, stated=None):
    return SampledQuantiles((0, 1e9), max_weight, budget or Budget.of(0.5), 0.33, oracle, stated)


@pytest.mark.parametrize(
    ("sample", "reported", "tolerance", "runs"),
    [
        ("agents_374", 0.9973, 0.01, 300),
        ("agents_112", 0.9885, 0.01, 300),
        ("offices_21", 0.9504, 0.05, 300),
        ("offices_5", 0.8201, 0.05, 2500),
    ],
)
def test_the_brokerage_reports_table_2_is_reproduced(sample, reported, tolerance, runs):
    """A row of that table rests on one estimate of the sensitivity, so it is compared with the median estimate."""
    table = pd.read_csv(shared("cases/boxplot_samples.csv.gz"))
    values = np.sort(table.loc[table["sample"] == sample, "value"].to_numpy())
    weights, mechanism = np.ones(len(values)), sampled()
    typical = np.median([mechanism.sensitivities(values, weights) for _ in range(runs)], axis=0)
    medians = np.array([mechanism.draw(values, weights, typical)[2] for _ in range(2 * runs)])
    accuracy = 1 - np.abs(medians - np.median(values)).mean() / np.median(values)
    assert accuracy == pytest.approx(reported, abs=tolerance)


def test_the_sampler_simulates_as_many_pairs_as_its_theorem_asks():
    assert [sampler_size(risk) for risk in (0.33, 0.1)] == [(20, 20), (285, 285)]


@pytest.mark.parametrize(
    ("budget", "sensitivities", "law"),
    [
        (Budget.of(0.5), [100.0], stats.laplace(0, 3 * 100 / 0.5)),
        (Budget.of(0.5), [100.0] * 5, stats.laplace(0, 3 * 100 / 0.1)),
        (Budget(Fraction(1, 8), zcdp=True), [100.0], stats.norm(0, 3 * 100 / 0.5)),
    ],
)
def test_the_noise_follows_the_sensitivity_the_weight_and_the_budget(budget, sensitivities, law):
    mechanism = sampled(budget=budget, max_weight=3)
    draws = [mechanism.draw(SPREAD_OUT, np.ones(5), np.array(sensitivities)) for _ in range(500)]
    errors = np.ravel(np.array(draws) - SPREAD_OUT)
    assert stats.kstest(errors, law.cdf).pvalue > BY_CHANCE
    assert stats.kstest(errors * 2, law.cdf).pvalue < BY_CHANCE


@pytest.mark.parametrize("rows", [1, 2, 5, 112])
def test_with_whole_weights_the_five_numbers_are_the_usual_ones(rows):
    values = np.sort(np.random.default_rng(rows).lognormal(size=rows))
    assert five_numbers(values, np.ones(rows)) == pytest.approx(np.quantile(values, FIVE_NUMBERS))


def test_a_light_row_moves_the_maximum_in_proportion():
    assert five_numbers(np.array([10.0, 1010.0]), np.array([5, 0.01]))[-1] == pytest.approx(20)


def test_a_fitted_gamma_finds_the_shape_and_scale():
    values = np.random.default_rng(0).gamma(1.7, 250, 100_000)
    assert fitted_gamma(values, np.ones(len(values))) == pytest.approx((1.7, 250), rel=0.03)


def test_resampling_gives_each_quantile_its_own_sensitivity():
    values = np.array([1.0, 1e8])
    sensitivities = [sampled("resampled").sensitivities(values, np.array([199.0, 1.0])) for _ in range(400)]
    assert np.max(sensitivities, axis=0).tolist() == [0, 0, 0, 0, 1e8 - 1]


def test_a_stated_oracle_never_looks_at_the_data():
    assert sampled("gamma", stated=(3, 1000, 50)).sensitivities(None, None) > 0
