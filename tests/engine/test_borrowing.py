"""Quantiles that borrow. The law of the selection itself is tested in test_quantile_law.py."""

import numpy as np
import pytest
from scipy import stats

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.pooled import widest_grid
from veilmark_engine.quantiles.borrowing.candidates import candidates
from veilmark_engine.quantiles.borrowing.estimates import BorrowedQuantiles
from veilmark_engine.quantiles.borrowing.guess import Figures, Known, Past, guess_from
from veilmark_engine.quantiles.borrowing.sizing import BorrowedMargins
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.joint import JointQuantiles
from veilmark_engine.weights import TICKS, Histogram

pytestmark = pytest.mark.filterwarnings("error")

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
GRID = Grid.of((0, 1e9), None, 6)
JOINT = JointQuantiles(GRID, tuple(LEVELS.tolist()), 1, Budget.of(1))


def figures(median, margin=2.0):
    return Figures(LEVELS, stats.lognorm(0.5, scale=median).ppf(LEVELS), np.full(5, margin))


def estimates(values_by_region, known):
    histograms = [Histogram.of(GRID.cells(values), np.full(len(values), TICKS)) for values in values_by_region]
    drawn = BorrowedQuantiles(JOINT, weighed=False).draw(histograms, [known] * len(histograms))
    return np.array(drawn, dtype=float).swapaxes(0, 1)


def guessed_median(known):
    guess = guess_from(known, GRID, LEVELS, 25, 0.7)
    return guess.scale.values(guess.curve.at(np.zeros(1)))[0], guess.error


def test_a_long_sure_past_outweighs_the_parent_and_an_unsure_one_does_not():
    parent = figures(5e5)
    sure, unsure = ([Past(ago, figures(9e5, margin), parent) for ago in range(1, 7)] for margin in (12, 48))
    (alone, wide), (by_sure, narrow), (by_unsure, _) = (
        guessed_median(Known(parent, past)) for past in ([], sure, unsure)
    )
    assert alone == pytest.approx(5e5, rel=0.001)
    assert by_sure == pytest.approx(9e5, rel=0.03)
    assert by_unsure == pytest.approx(5e5, rel=0.05)
    assert narrow < wide / 2


@pytest.mark.parametrize(("parent_margin", "expected"), [(0.5, 1.3 * 9e5), (35, 9e5)])
def test_the_past_moves_with_the_parent_unless_that_could_be_noise(parent_margin, expected):
    past = [Past(ago, figures(9e5, 5), figures(5e5, parent_margin)) for ago in range(1, 13)]
    assert guessed_median(Known(figures(6.5e5, parent_margin), past))[0] == pytest.approx(expected, rel=0.02)


def test_the_prior_keeps_some_mass_in_every_decade_of_the_bounds():
    guess = guess_from(Known(figures(5e5)), GRID, LEVELS, 25, 0.7)
    offered = candidates(GRID, None, JOINT.quantiles, guess, 20)
    assert np.isfinite(offered.log_prior).all()
    assert np.histogram(GRID.values(offered.points.cells[:, 2]), 10.0 ** np.arange(10))[0].all()
    assert (np.diff(offered.points.cells + offered.points.parts) >= 0).all()


def test_small_regions_get_estimates_whose_intervals_mostly_hold_the_plain_figure():
    rng = np.random.default_rng(0)
    regions = [5e5 * rng.lognormal(level, 0.4, 15) for level in rng.normal(0, 0.3, 400)]
    values, _, low, high, estimated = estimates(regions, Known(figures(5e5)))
    plain = np.array([np.quantile(region, LEVELS) for region in regions])
    assert estimated[:, [0, 4]].mean() > 0.99
    assert np.mean((low <= plain) & (plain <= high)) > 0.8
    assert np.median(high[:, 2] / low[:, 2]) < 3
    assert np.median(np.abs(np.log(values / plain))[:, 2]) < 0.8 * np.median(np.abs(np.log(5e5 / plain[:, 2])))


@pytest.mark.parametrize(("rows", "times"), [(40, 3), (100, 3), (100, 1 / 3), (100, 1000)])
def test_enough_rows_overrule_the_prior(rows, times):
    region = stats.lognorm(0.4, scale=5e5 * times).ppf((np.arange(rows) + 0.5) / rows)
    values, *_ = estimates([region] * 60, Known(figures(5e5)))
    assert np.median(values, axis=0)[2] == pytest.approx(5e5 * times, rel=0.12)
    assert np.median(values, axis=0)[4] < 2 * region.max()


def test_a_quantile_among_zeros_stays_zero():
    parent = Figures(LEVELS, np.array([0, 0, 0, 9000, 4e4]), np.full(5, 1.0))
    values, *_ = estimates([np.append(np.zeros(12), [3e3, 8e3, 2e4, 3e4, 5e4])] * 60, Known(parent))
    assert np.median(values, axis=0)[:2].tolist() == [0, 0]


@pytest.mark.parametrize("margin", [1, 10, 18, 30, 45])
def test_the_weight_for_a_margin_is_the_least_that_gives_it(margin):
    margins = BorrowedMargins(JOINT)
    weight = margins.weight_for(margin)
    assert margins.expected(1.01 * weight).max() <= margin < margins.expected(0.95 * weight).max()


def sought(rows, likely, known):
    grid = widest_grid(6)
    joint, values = JointQuantiles(grid, JOINT.quantiles, 1, Budget.of(1), likely), figures(5e5).values
    histogram = Histogram.of(grid.cells(np.geomspace(values[0], values[-1], rows)), np.full(rows, TICKS))
    drawn = BorrowedQuantiles(joint, weighed=False, sought_range=True).draw([histogram] * 30, [known] * 30)
    values, _, _, _, estimated = np.array(drawn, dtype=float).swapaxes(0, 1)
    return values[:, 2], estimated[:, 2]


def test_with_no_range_found_and_nothing_to_borrow_a_small_region_is_withheld_and_not_guessed():
    assert np.isnan(sought(5, None, Known())[0]).mean() > 0.6
    assert np.median(sought(5, None, Known(figures(5e5)))[0]) == pytest.approx(5e5, rel=0.7)
    assert np.median(sought(1000, None, Known())[0]) == pytest.approx(5e5, rel=0.1)


def test_a_choice_among_candidates_from_a_range_that_may_be_wrong_is_never_called_the_regions_own():
    # Most of these counts fall below `alone_from`, and would otherwise be enough for a figure of the region's own.
    assert sought(36, (0.0, 1e18), Known())[1].mean() > 0.55
