"""The first round's private steps: their exact laws, and how far one unit can move what they read."""

from fractions import Fraction

import numpy as np
import pytest

from tests.support.laws import BY_CHANCE, fit
from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.first_round import draw_cut, draw_range, measure_for_quantiles
from veilmark_engine.calibration.ladder import CAPS
from veilmark_engine.calibration.pooled import Pooled, cuts_of, widest_grid
from veilmark_engine.calibration.shares import QuantileSteps
from veilmark_engine.calibration.totals import count_units
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.weights import TICKS, row_ticks

WHOLE = Fraction(1)
SMALL = Grid.of((0, 9), WHOLE, 6)
WIDE = widest_grid(2)


def pooled(grid, values, sizes=None):
    sizes = np.ones(len(values), np.int64) if sizes is None else np.array(sizes)
    return Pooled.of_rows(grid, grid.cells(np.array(values, float)), sizes)


def assert_law(draws, law):
    """`law(1)` fits the draws, and the law at an ε 30% off does not."""
    counts = np.bincount(draws, minlength=len(law(1)))
    assert fit(counts, law(1)) > BY_CHANCE
    assert max(fit(counts, law(0.7)), fit(counts, law(1.3))) < BY_CHANCE


def assert_noise(noise, cdf):
    edges = np.linspace(-4, 4, 17)
    assert_law(np.searchsorted(edges, np.ravel(noise)), lambda off: np.diff([0, *cdf(edges * off), 1]))


def laplace(scaled):
    return 0.5 + np.sign(scaled) * (1 - np.exp(-np.abs(scaled))) / 2


@pytest.mark.parametrize("cap", CAPS)
def test_no_unit_weighs_more_than_any_cap_on_the_ladder(cap):
    sizes = np.unique(np.clip(np.add.outer([*CAPS, 2**16, 10**6, 2**24, 10**9], [-1, 0, 1]), 1, 10**9))
    assert (sizes * row_ticks(sizes, cap) <= cap * TICKS).all()


@pytest.mark.parametrize("grid", [SMALL, widest_grid(2), widest_grid(6), widest_grid(9)])
def test_each_row_is_pooled_in_the_coarse_cell_that_holds_it(grid):
    cuts = cuts_of(grid)
    cells = np.unique(np.clip(np.add.outer(cuts, [-700, -1, 0, 1, 700]), 0, grid.size - 1))
    found = Pooled.of_rows(grid, cells, np.ones_like(cells))
    assert found.cells.tolist() == cuts.tolist()
    assert (found.units // TICKS).tolist() == np.diff(np.searchsorted(cells, [*cuts, grid.size])).tolist()


def test_a_unit_of_any_size_adds_at_most_one_to_the_pooled_sums_and_in_one_octave():
    for size in (1, 2, 3, 7, 1000, 70_000):
        sums = pooled(SMALL, np.arange(size) % 10, [size] * size).by_octave()
        assert TICKS - size < sums.sum() <= TICKS
        assert np.flatnonzero(sums).tolist() == [(size - 1).bit_length()]


@pytest.mark.parametrize("zcdp", [False, True])
def test_units_by_size_are_counted_with_the_noise_of_their_share(zcdp):
    from scipy.special import ndtr

    sums = pooled(SMALL, [1] * 6, [1, 1, 4, 4, 4, 4])
    budget = Budget(Fraction(2 if zcdp else 4), zcdp)
    draws = [count_units(Curator(sums, budget), Pooled.by_octave, Fraction(1, 4)) for _ in range(300)]
    assert_noise(np.array(draws) - np.bincount([0, 0, 2], minlength=25), ndtr if zcdp else laplace)


def test_units_by_size_and_side_are_counted_with_eleven_of_the_first_rounds_thirteen_parts():
    sums, steps = pooled(SMALL, [2, 7, 7], [1, 2, 2]), QuantileSteps(range=False, gap=True, spread=False)
    noise = []
    for _ in range(200):
        survey = measure_for_quantiles(Curator(sums, Budget(Fraction(13, 11))), SMALL, steps)
        truth = np.zeros((2, 25))
        truth[int(survey.cut <= 2), 0] = truth[int(survey.cut <= 7), 1] = 1
        noise.append(survey.units - truth)
    assert_noise(noise, laplace)


@pytest.mark.parametrize(("quarters", "epsilon"), [(1, 3), (2, 1), (3, 3)])
def test_a_cut_follows_its_law_at_its_epsilon_and_no_other(quarters, epsilon):
    values = np.array([1, 2, 3, 4, 5, 6, 7, 8])
    sums, below = pooled(SMALL, values), np.searchsorted(values, np.arange(10))
    scores = np.minimum((4 - quarters) * below, quarters * (8 - below)) / max(quarters, 4 - quarters)
    masses = np.diff(prior_for(SMALL).mass_below(np.arange(11))).mean(axis=0)
    assert cuts_of(SMALL).tolist() == list(range(10))
    draws = [draw_cut(Curator(sums, Budget.of(epsilon)), WHOLE, SMALL, None, quarters) for _ in range(6000)]
    assert_law(draws, lambda off: masses * np.exp(off * epsilon * scores))


def test_a_range_follows_its_law_at_its_epsilon_and_no_other():
    # Six units in the half-decade from 1,000. Each gives a candidate 1, ¾, ½ or ¼, by its distance.
    sums, nearness = pooled(WIDE, [2000] * 6), np.pad(np.array([1, 2, 3, 4, 3, 2, 1]) / 4, (21, 26))
    draws = [draw_range(Curator(sums, Budget.of(1)), WHOLE, WIDE) for _ in range(2000)]

    def law(off):
        positive, both = np.exp(6 * off * nearness).mean(), np.exp(6 * off * 0.9 * nearness).mean()
        return np.array([0.8 * positive, 0.05, 0.15 * both, 4])

    assert_law([3 if each is None else (each[0] < 0) * (1 + (each[1] > 0)) for each in draws], law)


@pytest.mark.parametrize("steps", [(True, False, False), (False, True, False), (True, True, True)])
def test_the_first_round_spends_exactly_its_budget_even_on_no_rows(steps):
    curator = Curator(Pooled.empty(), Budget.of(1))
    measure_for_quantiles(curator, WIDE, QuantileSteps(*steps))
    assert curator.left == 0
