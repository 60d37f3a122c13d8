"""The trend, on figures whose truth is known. The sample noise is seeded, so no test here fails by chance."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtri

from veilmark_engine.trend import Figures, Quantiles, trends

N = 200
LEVELS = np.array([0.25, 0.5, 0.75])


def figures(value, margin=np.nan, low=np.nan, high=np.nan, estimated=False, redefined=0.0, **rest):
    value = np.ravel(value).astype(float)
    columns = {"margin": margin, "low": low, "high": high, "estimated": estimated, "redefined": redefined}
    columns = {name: np.broadcast_to(column, value.shape) for name, column in columns.items()}
    return Figures(numbers=np.arange(len(value)), value=value, **columns, **rest)


def counts(truth, scale, **rest):
    random = np.random.default_rng(0)
    return [figures(each + random.laplace(0, scale, N), scale * np.log(10), **rest) for each in truth]


def box_plots(medians, margin):
    """Log-normal values, whose published ranks err as their margin says."""
    random, quantiles = np.random.default_rng(0), Quantiles(LEVELS, np.zeros(N, int))
    ranks = (np.clip(LEVELS + random.laplace(0, margin / 230, (N, 3)), 0.001, 0.999) for _ in medians)
    values = (median * np.exp(0.6 * ndtri(np.sort(rank))) for median, rank in zip(medians, ranks, strict=True))
    return [figures(value, margin, quantiles=quantiles) for value in values]


def trend_of(runs):
    return trends(runs, len(runs[0].value))


def clear(found):
    return (found.change_low > 0) | (found.change_high < 0)


def test_a_steady_figure_loses_most_of_its_noise_and_is_seldom_said_to_change():
    runs = counts([100] * 12, 10)
    found = trend_of(runs)
    assert np.abs(found.trend[-1] - 100).mean() < 0.6 * np.abs(runs[-1].value - 100).mean()
    assert ((found.trend_low < 100) & (found.trend_high > 100)).mean() > 0.88
    assert clear(found).mean() < 0.05
    assert np.array_equal(found.change[1:], np.diff(found.trend, axis=0))


def test_the_luck_of_each_months_rows_is_followed_but_not_called_a_change():
    truth = np.random.default_rng(1).poisson(400, (12, N))
    found = trend_of(counts(truth, 0.01))
    assert np.abs(found.trend - truth).max() < 0.5
    assert clear(found).mean() < 0.1


@pytest.mark.parametrize("step", [1.3, 1 / 1.3])
def test_a_real_step_shows_within_three_periods(step):
    found = trend_of(box_plots([1e5] * 8 + [1e5 * step] * 3, margin=4))
    shown = np.log(found.trend[-1] / found.trend[7]) / np.log(step)
    assert np.quantile(shown, 0.1) > 0.7
    assert clear(found)[8:].any(0).mean() > 0.4


def test_later_periods_do_not_move_it_even_if_they_end_its_use_of_logarithms():
    runs = box_plots([1e5] * 6, margin=10)
    runs[-1] = replace(runs[-1], value=runs[-1].value - 2e5)
    assert np.allclose(np.array(trend_of(runs))[:, :4], trend_of(runs[:4]), rtol=1e-12, equal_nan=True)
    assert np.isfinite(trend_of(runs).trend).all()


@pytest.mark.parametrize("period", [0, 5])
def test_one_wild_draw_is_soon_forgotten(period):
    runs = box_plots([1e5] * 9, margin=25)
    runs[period].value[:3] *= 30
    assert abs(np.log(trend_of(runs).trend[period + 3, 1] / 1e5)) < 0.4


def test_overlapping_windows_are_smoothed_harder_and_a_ramp_is_still_followed():
    moves = [np.abs(trend_of(counts([1000] * 12, 30, window=each)).change[6:]).mean() for each in (1, 12)]
    assert moves[1] < 0.85 * moves[0]
    ramp = [1000] * 6 + list(np.linspace(1025, 1300, 12))
    assert abs(trend_of(counts(ramp, 30, window=12)).trend[-1].mean() - 1300) < 30


def test_a_new_definition_is_taken_up_at_once_and_is_no_change():
    runs = counts([100] * 6 + [170] * 2, 10)
    unaware = trend_of(runs)
    runs[6] = replace(runs[6], redefined=np.ones(N))
    found = trend_of(runs)
    assert np.isnan(found.change[6]).all()
    assert unaware.trend[6].mean() < 155 < found.trend[6].mean()


def test_the_gap_in_an_interval_stays_in_the_trends_but_does_not_hide_a_step():
    values = np.random.default_rng(0).normal([[1000]] * 8 + [[1300]] * 3, 10, (11, N))
    runs = [figures(value, low=value - 20, high=1.5 * value) for value in values]
    found = trend_of(runs)
    assert np.allclose(found.trend_high[7] / found.trend[7], 1.5, atol=0.06)
    assert np.median(found.trend[-1]) > 1250
    assert clear(found)[8:].any(0).mean() > 0.8
    runs[8] = replace(runs[8], recapped=True)
    recapped = clear(trend_of(runs))
    assert not recapped[8].any()
    assert recapped[9:].mean() < 0.1


def test_figures_that_rest_on_a_prior_do_not_grow_surer_by_repetition():
    def width(estimated):
        found = trend_of([figures([100], margin=30, low=70, high=130, estimated=estimated)] * 12)
        return found.trend_high[-1, 0] - found.trend_low[-1, 0]

    assert width(False) < 40 < 60 <= width(True)


def test_a_withheld_figure_keeps_its_trend_with_a_wider_interval_and_one_with_no_margin_has_none():
    found = trend_of([figures([100, np.nan, 5], [3, 3, np.nan]), figures([np.nan, 50, 5], [3, 3, np.nan], periods=4)])
    assert np.allclose(found.trend, [[100, np.nan, np.nan], [100, 50, np.nan]], equal_nan=True)
    assert found.trend_high[1, 0] > found.trend_high[0, 0] + 3


def test_an_interval_that_reaches_zero_is_not_lost_in_logarithms():
    found = trend_of([replace(box_plots([1e5], margin=2)[0], low=np.zeros(3 * N), high=np.full(3 * N, 1e6))])
    assert (found.trend_low < found.trend / 100).all()
