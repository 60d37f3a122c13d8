"""The joint mechanism against its law, worked out by brute force on a grid of three cells."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.support.laws import BY_CHANCE, fit
from veilmark_engine.accounting import Budget
from veilmark_engine.quantiles import joint
from veilmark_engine.quantiles.envelope import Ordered, Unordered
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.joint import JointQuantiles
from veilmark_engine.quantiles.line import Line, Points
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.quantiles.selection import attempt, excess
from veilmark_engine.weights import TICKS, Histogram

GRID = Grid.of((0, 2), Fraction(1), 6)
SLICES = 12  # of each cell, in the brute force


def histogram(weights):
    cells = np.flatnonzero(weights)
    return Histogram(cells, (np.array(weights)[cells] * TICKS).astype(np.int64))


def exact_law(weights, targets, rate, parts=1):
    """The chance of each ordered tuple of cells, or of `parts` equal parts of cells, from the L1 score."""
    slices = np.array(list(itertools.combinations_with_replacement(range(3 * SLICES), len(targets) - 1)))
    ranks = np.interp((slices + 0.5) / SLICES, np.arange(4), np.append(0, np.cumsum(weights)))
    score = np.abs(np.diff(ranks, prepend=0, append=sum(weights)) - targets).sum(axis=1)
    repeats = np.array([math.prod(map(math.factorial, Counter(row).values())) for row in slices.tolist()])
    masses = np.diff(prior_for(GRID).mass_below(np.arange(4))).astype(float)
    density = masses[:, slices // SLICES].prod(axis=2).sum(axis=0) / repeats * np.exp(-rate * score / 2)
    return tally(slices * parts // SLICES, parts, density / density.sum())


def tally(tuples, parts=1, weights=None):
    shape = (3 * parts,) * tuples.shape[1]
    return np.bincount(np.ravel_multi_index(tuples.T, shape), weights, minlength=math.prod(shape))


def test_the_whole_mechanism_follows_its_law_at_its_epsilon_and_no_other():
    weights, epsilon, max_weight = [4.5, 11.25, 4], 1.6, 2
    mechanism = JointQuantiles(GRID, (0.4, 0.6), max_weight, Budget.of(epsilon))
    counts = mechanism.noisy_counts([histogram(weights)] * 4000)
    points = [mechanism.draw_points(histogram(weights), count) for count in counts]
    seen = tally(np.array([2 * point.cells + (point.parts > 0.5) for point in points]), parts=2)

    def law(epsilon):
        noisy = stats.laplace.ppf((np.arange(100) + 0.5) / 100, sum(weights), max_weight / (0.15 * epsilon)).clip(0)
        return sum(exact_law(weights, n * np.array([0.4, 0.2, 0.4]), 0.85 * epsilon / max_weight, 2) for n in noisy)

    assert fit(seen, law(epsilon)) > BY_CHANCE
    assert fit(seen, law(1.3 * epsilon)) < BY_CHANCE
    assert fit(seen, law(0.7 * epsilon)) < BY_CHANCE


@pytest.mark.parametrize("kind", [Ordered, Unordered])
@pytest.mark.parametrize("targets", [(2.5, 0.75, 1.25, 3), (2, 0.5, 1, 2.5)], ids=["count too high", "count too low"])
def test_coarse_proposals_of_either_kind_leave_the_law_exact(kind, targets):
    weights, targets = [2.5, 0, 4.25], np.array(targets, dtype=float)
    line, prior = Line.of(histogram(weights), GRID.size), prior_for(GRID)
    attempts = (attempt(line, prior, targets, 2.5, kind, fineness=12) for _ in itertools.count())
    points = itertools.islice(filter(None, attempts), 1200)
    seen = tally(np.array([2 * point.cells + (point.parts > 0.5) for point in points]), parts=2)
    assert fit(seen, exact_law(weights, targets, 2.5, parts=2)) > BY_CHANCE
    assert fit(seen, exact_law(weights, targets, 1, parts=2)) < BY_CHANCE


@pytest.mark.parametrize("kind", [Ordered, Unordered])
@pytest.mark.parametrize("targets", [(3, 0.2, 2.5, 2), (1, 0.2, 2.5, 1)])
def test_an_envelopes_sums_match_listing_every_tuple_of_bins(kind, targets):
    edges, targets = np.array([0, 0, 0.5, 1, 2.5, 2.75, 4, 6, 6.0]), np.array(targets)
    masses = np.arange(1.0, 9) ** 2
    expected = np.zeros(8)
    for bins in map(np.array, itertools.product(range(8), repeat=3)):
        if kind is Ordered and (np.diff(bins) < 0).any():
            continue
        widest = np.append(edges[bins + 1], 6) - np.append(0, edges[bins])
        narrowest = np.append(edges[bins], 6) - np.append(0, edges[bins + 1])
        penalty = (narrowest - targets if targets.sum() >= 6 else targets - widest).clip(0)[:-1].sum()
        orders = math.prod(map(math.factorial, np.bincount(bins))) if kind is Ordered else 1
        expected[bins[-1]] += masses[bins].prod() * math.exp(-penalty) / orders
    envelope = kind(edges, np.log(masses)[None], targets)
    sums = np.exp(envelope._runs[-1]).sum(axis=0) if kind is Ordered else np.exp(envelope._weights[-1])
    assert sums[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("budget", "law"), [(Budget.of(2), "laplace"), (Budget(Fraction(1, 2), True), "norm")])
def test_the_count_spends_its_share_for_a_unit_of_full_weight(budget, law):
    counts = JointQuantiles(GRID, (0.5,), 3, budget).noisy_counts([histogram([1.5, 0, 2])] * 10_000)
    scale = 3 / math.sqrt(2 * 0.15 * 0.5) if budget.zcdp else 3 / (0.15 * 2)
    assert stats.kstest(counts, getattr(stats, law)(3.5, scale).cdf).pvalue > BY_CHANCE
    assert stats.kstest(counts, getattr(stats, law)(3.5, scale / 1.4).cdf).pvalue < BY_CHANCE


def test_in_zcdp_the_selection_costs_an_eighth_of_its_squared_range():
    rate = JointQuantiles(GRID, (0.5,), 3, Budget(Fraction(1, 2), zcdp=True)).rate
    assert (3 * rate) ** 2 / 8 == pytest.approx(0.85 * 0.5)


weights_of_cells = st.lists(st.integers(0, 640).map(lambda n: n / 64), min_size=3, max_size=3)
places = st.lists(st.tuples(st.integers(0, 2), st.floats(0, 1)), min_size=3, max_size=3).map(sorted)


def points_at(places):
    return Points(*map(np.array, zip(*places, strict=True)))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(weights_of_cells, weights_of_cells, places, st.floats(-5, 40))
def test_a_unit_lowers_any_outcomes_log_weight_by_at_most_its_weight_times_the_rate(others, unit, places, count):
    mechanism = JointQuantiles(GRID, (0.1, 0.5, 0.6), 30, Budget.of(2))
    without, with_unit = (
        mechanism.log_weight(histogram(weights), count, points_at(places)) for weights in (others, np.add(others, unit))
    )
    assert -1e-12 <= without - with_unit <= 0.85 * 2 * sum(unit) / 30 + 1e-12


@settings(max_examples=150, derandomize=True, deadline=None)
@given(weights_of_cells, weights_of_cells, places)
def test_pivots_share_out_a_units_weight_whatever_the_other_rows(others, unit, places):
    def spread(weights):
        lines = Line.of(histogram(weights), GRID.size).split(points_at(places))
        return np.array([np.bincount(line.occupied, np.diff(line.ranks), minlength=3) for line in lines])

    assert spread(np.add(others, unit)) - spread(others) == pytest.approx(spread(unit), abs=1e-9)
    assert spread(unit).sum(axis=0) == pytest.approx(unit, abs=1e-9)


def test_many_quantiles_spend_half_the_selections_budget_in_each_round(monkeypatch):
    calls, select = [], joint.select

    def recording(line, prior, targets, rate):
        calls.append((line.total, rate))
        return select(line, prior, targets, rate)

    monkeypatch.setattr(joint, "select", recording)
    JointQuantiles(GRID, tuple(np.arange(1, 20) / 20), 2, Budget.of(4)).draw(histogram([10, 20, 5]), 35)
    assert sum(total * rate for total, rate in calls) == pytest.approx(35 * 0.85 * 4 / 2)


def test_the_score_counts_only_weight_beyond_a_target():
    line = Line.of(histogram([2, 0, 4]), GRID.size)
    assert excess(line, Points(np.array([2]), np.array([0.5])), np.array([3.0, 3.0])) == 1
