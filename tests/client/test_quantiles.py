import numpy as np
import pandas as pd
import pytest

import veilmark

pytestmark = pytest.mark.filterwarnings("error")

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
PRICES = np.sort(np.random.default_rng(0).lognormal(13, 1, 2000).round(1))


def exactly(values, **arguments):
    return veilmark.quantiles(values, **{"epsilon": 1e9, "bounds": (0, 1e9), **arguments}).values.tolist()


def rank_errors(values, drawn):
    below, through = (np.searchsorted(values, drawn, side) / len(values) for side in ("left", "right"))
    return 100 * np.maximum(0, np.maximum(below - LEVELS, LEVELS - through))


@pytest.mark.parametrize("epsilon", [1e6, 1e9, 1e30])
@pytest.mark.parametrize("levels", [LEVELS, [0.9, 0.1, 0.5], np.arange(1, 100) / 100])
def test_a_huge_epsilon_gives_the_true_quantiles_in_the_order_asked(epsilon, levels):
    drawn = np.array(exactly(PRICES, epsilon=epsilon, quantiles=levels))
    rows = np.rint(np.array(levels) * len(PRICES)).astype(int)
    assert (PRICES[rows - 1] <= drawn).all()
    assert (drawn <= PRICES[rows - (len(levels) < 10)]).all()


@pytest.mark.parametrize(
    ("values", "tie"),
    [
        (np.append(np.full(45_000, 437_500.0), np.random.default_rng(1).lognormal(13, 1, 15_000)), 437_500),
        (np.full(60_000, 19.99), 19.99),
        (np.full(60_000, 1e9), 1e9),
        (np.full(60_000, 5e9), 1e9),
        (np.append(np.zeros(3000), PRICES), 0),
    ],
    ids=["most equal", "all equal", "all at the bound", "all beyond the bound", "zeros"],
)
def test_a_median_within_a_tie_is_the_tied_value(values, tie):
    drawn = veilmark.quantiles(values, epsilon=4, bounds=(0, 1e9)).values
    assert drawn[2] == tie
    assert np.isfinite(drawn).all()
    assert (np.diff(drawn) >= 0).all()


def test_a_narrow_range_within_wide_bounds_is_resolved():
    values = np.sort(np.random.default_rng(2).normal(-1.7e6, 20, 20_000))
    assert rank_errors(values, veilmark.quantiles(values, epsilon=1, bounds=(-1e9, 1e9)).values).max() < 1


def test_a_step_gives_its_multiples():
    drawn = veilmark.quantiles([1, 2.5, 4], epsilon=0.1, bounds=(0.9, 5), step=0.5).values
    assert set(drawn) <= set(np.arange(1, 5.5, 0.5))


@pytest.mark.parametrize(("rows", "epsilon"), [(112, 1.25), (2000, 0.5), (5000, 0.5)])
def test_margins_cover_nine_errors_in_ten_without_being_loose(rows, epsilon):
    values = np.sort(np.random.default_rng(3).lognormal(13, 1, rows))
    results = [veilmark.quantiles(values, epsilon=epsilon, bounds=(0, 1e9)) for _ in range(400)]
    errors = np.array([rank_errors(values, result.values) for result in results])
    margins = np.array([result.margins for result in results])
    assert (errors <= margins).mean() >= 0.9
    assert margins.mean() <= 3 * np.quantile(errors, 0.9)


def test_margins_hold_in_large_regions_of_prices_rounded_to_thousands():
    covered = []
    for values in np.sort(np.random.default_rng(3).lognormal(13, 0.6, (100, 10_000)).round(-3)):
        for result in (veilmark.quantiles(values, epsilon=1, bounds=(0, 1e9)) for _ in range(10)):
            covered.append(rank_errors(values, result.values) <= result.margins)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(
    "values",
    [
        [None, np.nan, 1, 2, 3],
        [-np.inf, np.nan, 2, np.inf],
        pd.Series([pd.NA, pd.NA, 1, 2, 3], dtype="Int64"),
        np.ma.masked_array([9, 9, 1, 2, 3], mask=[1, 1, 0, 0, 0]),
        np.array([-(2**31), 2, 2**31 - 1], dtype=np.int32),
    ],
)
def test_missing_values_are_dropped_and_extreme_ones_clamped(values):
    assert exactly(values, quantiles=0.5, bounds=(0, 10)) == [2]


def test_no_rows_give_the_same_shape():
    result = veilmark.quantiles([], epsilon=1, bounds=(0, 10), units=[])
    assert result.values.shape == result.margins.shape == (5,)


def test_a_unit_counts_for_at_most_its_weight_however_it_is_spelled():
    values = [9] * 90 + [1, 2, 3, 4] + [0] * 20
    units = [103378, 103378.0, " 103378"] * 30 + ["a", "b", "c", "d"] + [None, np.nan, pd.NA, ""] * 5
    assert exactly(values, quantiles=0.5, units=units, max_weight=1) == [3]
    assert exactly(values, quantiles=0.5, units=units, max_weight=3) == [4]
    assert exactly(values, quantiles=0.5, units=units) == [9]
    assert exactly(values, quantiles=0.5) == [9]


def test_by_default_the_data_choose_the_cap_and_the_interval_holds_the_plain_median():
    sizes = np.tile([1, 20], 2000)
    units = np.repeat(np.arange(len(sizes)), sizes)
    values = np.random.default_rng(0).lognormal(np.log(1000 * sizes[units]), 0.5)
    result = veilmark.quantiles(values, epsilon=100, bounds="auto", units=units, quantiles=[0.5, 0.25])
    assert result.max_weight >= 16
    assert result.values == pytest.approx(np.quantile(values, [0.5, 0.25]), rel=0.02)
    assert (result.low <= result.values).all()
    assert result.high == pytest.approx(result.low, rel=0.05)
    assert veilmark.quantiles(values, epsilon=100, bounds=(0, 1e6), units=units, max_weight=3).low is None


def test_the_noise_grows_with_the_weight_that_a_unit_may_have():
    def margin(**arguments):
        # A median, since a rare count passes for a large region's and gets a narrower margin.
        results = [veilmark.quantiles(PRICES, epsilon=10, bounds=(0, 1e9), **arguments) for _ in range(15)]
        return np.median([result.margins[0] for result in results])

    assert margin(units=np.arange(2000), max_weight=20) > 12 * margin()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"epsilon": 0}, "above 0"),
        ({"epsilon": np.inf}, "finite"),
        ({"epsilon": 1e300}, "epsilon must be"),
        ({"bounds": (1, 0)}, "is not below"),
        ({"bounds": (0, np.nan)}, "finite"),
        ({"bounds": None}, "two numbers"),
        ({"quantiles": [0, 0.5, 1]}, "one unit's own value"),
        ({"step": -1}, "above 0"),
        ({"max_weight": 3}, "needs units"),
        ({"units": [1, 2], "max_weight": 0.5}, "whole number"),
        ({"units": [1]}, "one entry for each value"),
        ({"values": [[1, 2], [3, 4]]}, "one column"),
        ({"values": ["cheap", "dear"]}, "must be numbers"),
    ],
)
def test_a_bad_argument_is_refused_with_the_cause(arguments, message):
    with pytest.raises(veilmark.BadInput, match=message):
        veilmark.quantiles(**{"values": [1, 2], "epsilon": 1, "bounds": (0, 10), **arguments})
