import numpy as np
import pytest
from scipy import stats

from veilmark_engine.quantiles.rank_lookup import BoxPlots, place

QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
PRICES = stats.lognorm(0.8, scale=500_000)
UNKNOWN = np.full(5, np.nan)


def placed(values, figures, margin=2.0, lows=UNKNOWN, highs=UNKNOWN):
    plots = BoxPlots(QUANTILES, *(np.array([each], float) for each in (values, np.full(5, margin), lows, highs)))
    return place(plots, np.zeros(len(figures), int), np.array(figures, float))


def test_a_lognormal_figure_gets_its_own_rank_between_the_quantiles_and_past_them():
    ranks = np.array([1, 5, 12, 37, 50, 66, 88, 99])
    found = placed(PRICES.ppf(QUANTILES), PRICES.ppf(ranks / 100))
    assert found.rank == pytest.approx(ranks, abs=0.11)
    assert (found.rank_high - found.rank_low).max() < 7


@pytest.mark.parametrize(
    "law",
    [stats.uniform(0, 100), stats.norm(-5, 30), stats.expon(), stats.pareto(1.5), stats.gamma(9), stats.beta(5, 1)],
)
def test_the_range_holds_nine_ranks_in_ten_of_other_shapes_with_little_help_from_the_margin(law):
    ranks = np.arange(0.5, 100)
    _, low, high = placed(law.ppf(QUANTILES), law.ppf(ranks / 100), margin=1.0)
    assert np.mean((low <= ranks) & (ranks <= high)) >= 0.9
    assert np.mean(high - low) < 12


def test_an_interval_that_leans_upwards_lowers_the_range_of_ranks():
    values = PRICES.ppf(QUANTILES)
    rank, low, high = placed(values, [values[2]], lows=values, highs=1.5 * values)
    assert (rank, low, high) == pytest.approx((50, 100 * PRICES.cdf(values[2] / 1.5), 52.2), abs=0.2)


@pytest.mark.parametrize(
    "values",
    [
        [0, 0, 30, 40, 50],
        [7] * 5,
        [0] * 5,
        [-9, -5, -3, -2, -1],
        [np.nan, np.nan, 3, np.nan, np.nan],
        [np.nan, 1, np.nan, 9, 9],
    ],
)
def test_ranks_rise_with_the_figure_and_lie_in_their_range(values):
    rank, low, high = placed(values, [-1e300, *np.arange(-20, 60, 0.5), 1e300])
    assert (np.diff(rank) >= 0).all()
    assert ((low >= 0) & (low <= rank) & (rank <= high) & (high <= 100)).all()
    assert (rank[0], rank[-1]) == (0, 100)


def test_nothing_is_placed_without_quantiles_and_no_range_is_given_without_margins():
    assert np.isnan(placed(UNKNOWN, [1])).all()
    assert np.isnan(placed([1, 2, 3, 4, 5], [np.nan])).all()
    np.testing.assert_array_equal(placed([1, 2, 3, 4, 5], [3], margin=np.nan), [[50], [np.nan], [np.nan]])
