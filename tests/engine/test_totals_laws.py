"""Each private step of sums, means and ratios: how far a unit moves it, and the law of its noise."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from tests.support.laws import BY_CHANCE, fit
from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.ladder import unit_ticks
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.totals import amounts, first_round
from veilmark_engine.totals.parts import measure_amounts, measure_sides
from veilmark_engine.weights import TICKS, Histogram, row_ticks
from veilmark_scheduler.planner import MAX_GROUPS

HALF = Fraction(1, 2)
PURE, ZCDP, NO_NOISE = Budget.of(2), Budget(Fraction(2), zcdp=True), Budget.of(10**30)
GRID = Grid.of((-1e6, 1e6), None, 7)
EMPTY = Histogram(*np.empty((2, 0), np.int64))
WILD = [0, 5e-324, 1e-12, -0.1, 1, 2**32, 1e6 + 0.1, -1e18, 1e18]


def codes_of(values):
    """For the rows of one unit."""
    return amounts.size_codes(amounts.limbs(values).sum(axis=2, keepdims=True)).repeat(values.shape[1])


def histogram(*units):
    pieces = [amounts.cells_and_ticks(values, codes_of(values)) for values in units]
    return Histogram.of(*(np.concatenate([each.ravel() for each in side]) for side in zip(*pieces, strict=True)))


def pooled(*units):
    sizes = [np.full(values.shape[1], values.shape[1]) for values in units]
    parts = (
        first_round.pooled_amounts(codes_of(each), each[0] < 0, unit_ticks(m))
        for each, m in zip(units, sizes, strict=True)
    )
    return sum(parts, Pooled.empty())


def random_unit(random, columns):
    shape = (columns, random.integers(1, 40))
    return random.choice(WILD, shape) if random.random() < 0.3 else random.normal(0, 10 ** random.uniform(-3, 9), shape)


def assert_noise(noisy, budget, scale):
    """The noise has this scale, and not the one of an ε 30% off."""
    edges, law = scale * np.linspace(-3, 3, 25), stats.norm if budget.zcdp else stats.laplace
    counts = np.bincount(np.searchsorted(edges, np.ravel(noisy)), minlength=26)
    right, *wrong = (fit(counts, np.diff(law.cdf(edges * off / scale), prepend=0, append=1)) for off in (1, 0.7, 1.3))
    assert right > BY_CHANCE > max(wrong)


@pytest.mark.parametrize("caps", [[1e-9], [1000.0], [1e20], [3.0, 1e7], [1e12, 0.5]])
def test_a_unit_moves_the_totals_of_all_its_groups_by_at_most_the_sensitivity(caps):
    random, most = np.random.default_rng(0), 0
    for _ in range(60):
        others, unit = [random_unit(random, len(caps)) for _ in range(3)], random_unit(random, len(caps))
        cells, ticks = amounts.cells_and_ticks(unit, codes_of(unit))
        before, moved = histogram(*others), 0
        for row in range(unit.shape[1]):  # each in a group of its own, where it is rounded again
            after = Histogram.of(np.append(before.cells, cells[:, row]), np.append(before.ticks, ticks[:, row]))
            moved += np.abs(np.subtract(*(amounts.capped_totals(each, caps) for each in (after, before)))).sum()
        assert moved <= TICKS + unit.size + 1
        most = max(most, moved)
    assert most > 0.95 * TICKS or caps == [1e20]
    assert TICKS + 2 * MAX_GROUPS + 1 <= amounts.SENSITIVITY


def test_a_unit_within_its_caps_counts_in_full_and_a_larger_one_is_scaled_down_to_them():
    (cap,) = amounts.rounded_up([1000.1])
    small, large = np.array([[600.1, -400]]), np.array([[3000.0, -1000]])
    assert cap * amounts.capped_totals(histogram(small), [cap])[0] / TICKS == pytest.approx(200.1, rel=1e-8)
    assert amounts.capped_totals(histogram(large), [cap])[0] / TICKS == pytest.approx(0.5, rel=1e-3)


def test_a_billion_units_at_the_cap_do_not_overflow():
    one = histogram(np.array([[1e18]]))
    (total,) = amounts.capped_totals(Histogram(one.cells, one.ticks * 10**9), [1.0])
    assert total == pytest.approx(10**9 * TICKS, rel=1e-3)
    assert total < 2**62


@pytest.mark.parametrize(("budget", "caps", "times"), [(PURE, [5.0], 1), (ZCDP, [5.0, 7.0], 1), (PURE, [5.0], 30)])
def test_totals_have_the_noise_of_their_budget(budget, caps, times):
    assert_noise(measure_amounts(Curator([EMPTY] * 4000, budget), caps, times), budget, times / 2)


def test_a_unit_moves_the_two_sides_of_a_mean_by_exactly_its_weight():
    random = np.random.default_rng(0)
    for rows in (1, 2, 7, 300):
        cells = GRID.cells(random.normal(0, 500, 50 + rows))
        ticks = row_ticks(np.repeat([9, rows], [50, rows]), 3)
        both = [Histogram.of(cells[:stop], ticks[:stop]) for stop in (50, None)]
        without, with_unit = measure_sides(Curator(both, NO_NOISE), GRID, (-300, 700), 3) * TICKS
        assert np.abs(with_unit - without).sum() == ticks[50:].sum() <= 3 * TICKS


@pytest.mark.parametrize("budget", [PURE, ZCDP])
def test_the_sides_of_a_mean_have_the_noise_of_their_budget(budget):
    assert_noise(measure_sides(Curator([EMPTY] * 2000, budget), GRID, (0, 1), 3), budget, 3 / 2)


COUNTS = {
    "signs": (1, first_round.count_signs),
    "sizes": (1, first_round.count_sizes),
    "by quotient": (2, lambda curator, share: first_round.count_by_quotient(curator, share, 1, 0.03)),
    "magnitudes": (0, lambda curator, share: first_round.count_magnitudes(curator, share, GRID, 6)),
}


@pytest.mark.parametrize(("columns", "count"), COUNTS.values(), ids=COUNTS)
def test_the_first_rounds_counts_move_by_at_most_one_and_have_the_noise_of_their_share(columns, count):
    random = np.random.default_rng(0)
    for _ in range(20):
        unit = random_unit(random, max(columns, 1))
        rows = np.full(unit.shape[1], unit.shape[1])
        data = pooled(unit) if columns else Pooled.of_rows(GRID, GRID.cells(unit[0]), rows)
        assert 0 < np.abs(count(Curator(data, NO_NOISE), HALF)).sum() <= 1
    calls = 4000 // count(Curator(Pooled.empty(), PURE), HALF).size
    assert_noise([count(Curator(Pooled.empty(), PURE), HALF) for _ in range(calls)], PURE, 1)


def assert_selection(draws, prior, scores):
    counts = np.bincount(draws, minlength=len(prior))
    groups = np.unique(scores, return_inverse=True)[1]  # candidates of equal score are pooled
    right, *wrong = (
        fit(np.bincount(groups, counts), np.bincount(groups, prior * np.exp(off * scores))) for off in (1, 0.7, 1.3)
    )
    assert right > BY_CHANCE > max(wrong)


def test_a_typical_ratio_follows_its_law_at_its_epsilon_and_no_other():
    data, logs = pooled(*[np.array([[0.5], [2.0]])] * 3, *[np.array([[8.0], [2.0]])] * 3), first_round.LOG_QUOTIENTS
    draws = np.log2([first_round.draw_quotient(Curator(data, PURE), HALF) for _ in range(2500)])
    assert_selection(np.searchsorted(logs, draws - 0.01), 1 / (1 + (logs / 8) ** 2), 3.0 * (np.abs(logs) <= 2))


def test_a_typical_distance_follows_its_law_at_its_epsilon_and_no_other():
    data, candidates = pooled(*[np.array([[4.0], [2.0]])] * 3), first_round.DISTANCES
    draws = np.searchsorted(candidates, [first_round.draw_distance(Curator(data, PURE), HALF, 1) for _ in range(2500)])
    assert_selection(draws, np.ones(len(candidates)), 3.0 * (candidates == candidates[candidates >= 1][0]))
