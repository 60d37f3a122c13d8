"""The joint mechanism against its law, worked out by brute force on a grid of three cells."""

import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from tests.support.laws import BY_CHANCE, fit
from veilmark_engine.accounting import Budget
from veilmark_engine.quantiles import joint
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.joint import Candidates, JointQuantiles
from veilmark_engine.quantiles.prior import prior_for
from veilmark_engine.quantiles.ranks import Points, Ranks
from veilmark_engine.quantiles.sampling import spaced
from veilmark_engine.quantiles.sampling.chain import Chain, ScoreBounds
from veilmark_engine.quantiles.sampling.envelope import Envelope
from veilmark_engine.quantiles.sampling.ordered import attempt, draw_by_excess
from veilmark_engine.quantiles.scores import Imbalance, excess, rank_distance
from veilmark_engine.weights import TICKS, Histogram

GRID = Grid.of((0, 2), Fraction(1), 6)
SLICES = 12  # of each cell, in the brute force


def histogram(weights):
    cells = np.flatnonzero(weights)
    return Histogram(cells, (np.array(weights)[cells] * TICKS).astype(np.int64))


def ranks_of(weights):
    return Ranks.of(histogram(weights), GRID.size)


class AllLarge(JointQuantiles):
    """Draws regions that are small enough for brute force as it would large ones."""

    large_from = -math.inf


def counts_of(mechanism, weights, monkeypatch):
    """Ten thousand draws of the counts alone, since the points would take a minute."""
    monkeypatch.setattr(joint, "draw_by_excess", lambda *_: None)
    monkeypatch.setattr(joint, "draw_by_imbalance", lambda regions, *_: regions)
    return mechanism.draw([histogram(weights)] * 10_000)


def exact_law(weights, targets, rate, parts=1):
    """The chance of each ordered tuple of cells, or of `parts` equal parts of cells, from the L1 score.

    `targets` may have several rows, and then the one that scores least counts.
    """
    targets = np.atleast_2d(targets)
    slices = np.array(list(itertools.combinations_with_replacement(range(3 * SLICES), targets.shape[1] - 1)))
    ranks = np.interp((slices + 0.5) / SLICES, np.arange(4), np.append(0, np.cumsum(weights)))
    gaps = np.diff(ranks, prepend=0, append=sum(weights))
    score = np.min([np.abs(gaps - row).sum(axis=1) for row in targets], axis=0)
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
    points = [draw.points for draw in mechanism.draw([histogram(weights)] * 4000)]
    seen = tally(np.array([2 * point.cells + (point.parts > 0.5) for point in points]), parts=2)

    def law(epsilon):
        noisy = stats.laplace.ppf((np.arange(100) + 0.5) / 100, sum(weights), max_weight / (0.15 * epsilon)).clip(0)
        return sum(exact_law(weights, n * np.array([0.4, 0.2, 0.4]), 0.84 * epsilon / max_weight, 2) for n in noisy)

    assert fit(seen, law(epsilon)) > BY_CHANCE
    assert fit(seen, law(1.3 * epsilon)) < BY_CHANCE
    assert fit(seen, law(0.7 * epsilon)) < BY_CHANCE


@pytest.mark.parametrize("targets", [(2.5, 0.75, 1.25, 3), (2, 0.5, 1, 2.5)], ids=["count too high", "count too low"])
def test_coarse_proposals_leave_the_law_exact(targets):
    weights, targets = [2.5, 0, 4.25], np.array(targets, dtype=float)
    region, prior = ranks_of(weights), prior_for(GRID)
    attempts = (attempt(region, prior, targets, 2.5, fineness=12) for _ in itertools.count())
    points = itertools.islice(filter(None, attempts), 1200)
    seen = tally(np.array([2 * point.cells + (point.parts > 0.5) for point in points]), parts=2)
    assert fit(seen, exact_law(weights, targets, 2.5, parts=2)) > BY_CHANCE
    assert fit(seen, exact_law(weights, targets, 1, parts=2)) < BY_CHANCE


def every_total(shares, weights):
    return np.linspace(0, 3 * sum(weights), 600)[:, None] * shares


@pytest.mark.parametrize("levels", [(0.3,), (0.4, 0.6)])
def test_a_large_regions_draw_follows_its_law_at_its_epsilon_and_no_other(levels):
    regions, epsilon, max_weight = ([4.5, 11.25, 4], [9, 2.5, 6]), 1.6, 2
    mechanism = AllLarge(GRID, levels, max_weight, Budget.of(epsilon))
    points = [draw.points for draw in mechanism.draw(list(map(histogram, regions)) * 4000)]
    for position, weights in enumerate(regions):
        seen = tally(np.array([4 * each.cells + (4 * each.parts).astype(int) for each in points[position::2]]), parts=4)
        totals = every_total(np.diff([0, *levels, 1]), weights)
        right, *wrong = (exact_law(weights, totals, 0.99 * off * epsilon / max_weight, 4) for off in (1, 1.3, 0.7))
        assert fit(seen, right) > BY_CHANCE
        assert all(fit(seen, law) < BY_CHANCE for law in wrong)


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_a_choice_among_candidates_follows_its_law_at_its_epsilon_and_no_other(delta):
    weights, budget, max_weight = [4.5, 11.25, 4], Budget.of(3 if delta else 1.2, delta), 2
    positions = np.sort(np.random.default_rng(0).uniform(0, 3, (30, 2)))
    candidates = Points(positions.astype(int), positions % 1)
    log_prior = np.linspace(0, -1, 30)
    mechanism = JointQuantiles(GRID, (0.25, 0.5), max_weight, budget)
    draws = mechanism.draw([histogram(weights)] * 8000, lambda *_: Candidates(candidates, log_prior))
    seen = (np.array([draw.points.parts[0] for draw in draws])[:, None] == candidates.parts[:, 0]).sum(axis=0)
    off = np.abs(np.interp(positions, range(4), np.append(0, np.cumsum(weights))) - np.array([0.25, 0.5]) * 19.75)
    # A row before both points moves 0.25 × the first term + 0.5 × the second by 7/16 of its weight, up or down.
    score = off @ [0.25, 0.5] / (2 * 7 / 16)
    epsilon = math.sqrt(8 * 0.84 * budget.amount) if delta else 0.84 * 1.2
    right, *wrong = (np.exp(log_prior - times * epsilon / max_weight * score) for times in (1, 1.3, 0.7))
    assert fit(seen, right) > BY_CHANCE
    assert all(fit(seen, law) < BY_CHANCE for law in wrong)


def test_large_and_small_regions_drawn_together_each_get_their_own_values():
    mechanism = JointQuantiles(GRID, (0.3, 0.6), 1, Budget.of(1))
    regions = [histogram(np.eye(3)[region % 3] * (400 if region % 4 else 40_000)) for region in range(150)]
    draws = mechanism.draw(regions)
    assert 0 < sum(draw.large for draw in draws) < len(draws)
    assert [draw.points.cells.tolist() for draw in draws] == [[region % 3] * 2 for region in range(150)]


@pytest.mark.parametrize("total", [None, 7.5, 6], ids=["no count", "count too high", "count too low"])
def test_coarse_bins_for_spaced_points_leave_the_law_exact_as_they_are_split(total):
    coarse = spaced.Binning((-np.inf, -1.0, 0.5, np.inf), (-np.inf, 1.0, np.inf), batches_before_split=1)
    weights, shares = [2.5, 0, 4.25], np.array([0.3, 0.1, 0.2, 0.4])
    region, prior = ranks_of(weights), prior_for(GRID)
    batches = (
        itertools.islice(spaced.attempts(region, prior, Imbalance(shares, total), 2.5, coarse), 20)
        for _ in range(10**6)
    )
    points = itertools.islice(filter(None, itertools.chain.from_iterable(batches)), 1200)
    seen = tally(np.array([2 * point.cells + (point.parts > 0.5) for point in points]), parts=2)
    targets = every_total(shares, weights) if total is None else total * shares
    assert fit(seen, exact_law(weights, targets, 2.5, parts=2)) > BY_CHANCE
    assert fit(seen, exact_law(weights, targets, 1, parts=2)) < BY_CHANCE


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.floats(-3000, 3000) | st.floats(-5, 5), min_size=3, max_size=3))
def test_the_least_bound_for_spaced_points_is_below_their_score(offsets):
    imbalance, edges = Imbalance(np.array([0.05, 0.45, 0.1, 0.4]), nudge=0.3), spaced.USUAL_BINNING.points
    bounds = ScoreBounds(tuple(imbalance.shares), edges, spaced.USUAL_BINNING.totals)
    least = bounds.penalties(np.searchsorted(edges, [offsets]) - 1).min()
    score = 2 * imbalance.score(np.array([0.05, 0.5, 0.6]) * 1e5 - 0.3 + np.array([offsets]), np.array([1e5]))[0]
    assert least <= score + 1e-9
    assert least >= score - 4 or max(map(abs, offsets)) > 2


def test_a_chains_sums_match_listing_every_tuple_of_bins():
    bounds = ScoreBounds((0.2, 0.3, 0.1, 0.4), (-np.inf, -900, -2, 0, 1, 700, np.inf), (-np.inf, -1, 3, np.inf))
    log_masses = np.arange(18.0).reshape(3, 6) ** 1.5
    bins = np.array(list(itertools.product(range(6), repeat=3)))
    listed = special.logsumexp(log_masses[range(3), bins].sum(axis=1) - bounds.penalties(bins), axis=1)
    assert Chain(bounds, log_masses[None, None]).log_totals[0] == pytest.approx(listed, rel=1e-12)


@pytest.mark.parametrize("weights", [[0, 0, 0], [0, 1 / 64, 0], [1, 2, 3]])
def test_a_small_region_that_seemed_large_still_gets_its_draw(weights):
    (draw,) = AllLarge(GRID, (0.05, 0.25, 0.5, 0.75, 0.95), 1, Budget.of(1)).draw([histogram(weights)])
    values = draw.points.cells
    assert set(values) <= {0, 1, 2}
    assert (np.diff(values) >= 0).all()


@pytest.mark.parametrize("targets", [(3, 0.2, 2.5, 2), (1, 0.2, 2.5, 1)])
def test_an_envelopes_sums_match_listing_every_tuple_of_bins(targets):
    edges, targets = np.array([0, 0, 0.5, 1, 2.5, 2.75, 4, 6, 6.0]), np.array(targets)
    masses = np.arange(1.0, 9) ** 2
    expected = np.zeros(8)
    for bins in map(np.array, itertools.product(range(8), repeat=3)):
        if (np.diff(bins) < 0).any():
            continue
        widest = np.append(edges[bins + 1], 6) - np.append(0, edges[bins])
        narrowest = np.append(edges[bins], 6) - np.append(0, edges[bins + 1])
        penalty = (narrowest - targets if targets.sum() >= 6 else targets - widest).clip(0)[:-1].sum()
        orders = math.prod(map(math.factorial, np.bincount(bins)))
        expected[bins[-1]] += masses[bins].prod() * math.exp(-penalty) / orders
    envelope = Envelope(edges, np.log(masses)[None], targets)
    sums = np.exp(envelope.last_bin_log_weights)
    assert sums[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("budget", "law"), [(Budget.of(2), "laplace"), (Budget(Fraction(1, 2), True), "norm")])
@pytest.mark.parametrize(("total", "share"), [(3.5, 0.15), (50_000, 0.01)], ids=["small", "large"])
def test_the_count_spends_its_share_for_a_unit_of_full_weight(budget, law, total, share, monkeypatch):
    draws = counts_of(JointQuantiles(GRID, (0.5,), 3, budget), [1.5, 0, total - 1.5], monkeypatch)
    scale = 3 / math.sqrt(2 * share * 0.5) if budget.zcdp else 3 / (share * 2)
    weights = [draw.count for draw in draws]
    assert stats.kstest(weights, getattr(stats, law)(total, scale).cdf).pvalue > BY_CHANCE
    assert stats.kstest(weights, getattr(stats, law)(total, scale / 1.4).cdf).pvalue < BY_CHANCE


def test_whether_a_region_is_large_follows_its_rough_count_alone(monkeypatch):
    mechanism = JointQuantiles(GRID, (0.5,), 3, Budget.of(2))
    draws = counts_of(mechanism, [mechanism.large_from - 150, 0, 0], monkeypatch)
    large = [draw.count for draw in draws if draw.large]
    chance = math.exp(-150 / (3 / (0.01 * 2))) / 2
    assert fit([len(large), len(draws) - len(large)], [chance, 1 - chance]) > BY_CHANCE
    assert min(large) >= mechanism.large_from


def test_in_zcdp_the_selection_costs_an_eighth_of_its_squared_range(monkeypatch):
    monkeypatch.setattr(joint, "draw_by_excess", lambda region, prior, targets, rate: rate)
    monkeypatch.setattr(joint, "draw_by_imbalance", lambda regions, prior, shares, rates, nudges: rates)
    mechanism = JointQuantiles(GRID, (0.5,), 3, Budget(Fraction(1, 2), zcdp=True))
    rates = [draw.points for draw in mechanism.draw([histogram([1, 2, 3]), histogram([10**6, 0, 0])])]
    assert (3 * np.array(rates)) ** 2 / 8 == pytest.approx([0.84 * 0.5, 0.99 * 0.5])


weights_of_cells = st.lists(st.integers(0, 640).map(lambda n: n / 64), min_size=3, max_size=3)
places = st.lists(st.tuples(st.integers(0, 2), st.floats(0, 1)), min_size=3, max_size=3).map(sorted)


def points_at(places):
    return Points(*map(np.array, zip(*places, strict=True)))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(weights_of_cells, weights_of_cells, places, st.floats(0, 40))
def test_a_unit_lowers_any_outcomes_log_weight_by_at_most_its_weight_times_the_rate(others, unit, places, count):
    targets = count * np.array([0.1, 0.4, 0.1, 0.4])
    without, with_unit = (excess(ranks_of(each), points_at(places), targets) for each in (others, np.add(others, unit)))
    assert -1e-12 <= with_unit - without <= sum(unit) + 1e-12


@settings(max_examples=150, derandomize=True, deadline=None)
@given(weights_of_cells, weights_of_cells, places)
def test_in_a_large_region_a_unit_moves_a_log_weight_either_way_by_at_most_half_of_that(others, unit, places):
    imbalance = Imbalance(np.array([0.1, 0.4, 0.1, 0.4]), nudge=0.001)
    without, with_unit = (
        imbalance.score(ranks.at(points_at(places))[None], np.array([ranks.total]))[0]
        for ranks in (ranks_of(others), ranks_of(np.add(others, unit)))
    )
    assert abs(without - with_unit) <= sum(unit) / 2 + 1e-12


@settings(max_examples=150, derandomize=True, deadline=None)
@given(weights_of_cells, weights_of_cells, places, st.lists(st.floats(0.01, 0.99), min_size=3, max_size=3))
def test_a_unit_moves_a_candidates_rank_distance_by_at_most_half_its_weight(others, unit, places, levels):
    without, with_unit = (
        rank_distance(ranks_of(each), points_at(places)[None], np.sort(levels))[0]
        for each in (others, np.add(others, unit))
    )
    assert abs(without - with_unit) <= sum(unit) / 2 + 1e-12


@settings(max_examples=150, derandomize=True, deadline=None)
@given(weights_of_cells, weights_of_cells, places)
def test_pivots_share_out_a_units_weight_whatever_the_other_rows(others, unit, places):
    def spread(weights):
        gaps = ranks_of(weights).split(points_at(places))
        return np.array([np.bincount(region.occupied, np.diff(region.starts), minlength=3) for region in gaps])

    assert spread(np.add(others, unit)) - spread(others) == pytest.approx(spread(unit), abs=1e-9)
    assert spread(unit).sum(axis=0) == pytest.approx(unit, abs=1e-9)


def test_many_quantiles_spend_half_the_selections_budget_in_each_round(monkeypatch):
    calls = []

    def recording(region, prior, targets, rate):
        calls.append((region.total, rate))
        return draw_by_excess(region, prior, targets, rate)

    monkeypatch.setattr(joint, "draw_by_excess", recording)
    JointQuantiles(GRID, tuple(np.arange(1, 20) / 20), 2, Budget.of(4)).draw([histogram([10, 20, 5])])
    assert sum(total * rate for total, rate in calls) == pytest.approx(35 * 0.84 * 4 / 2)


def test_the_score_counts_only_weight_beyond_a_target():
    region = ranks_of([2, 0, 4])
    assert excess(region, Points(np.array([2]), np.array([0.5])), np.array([3.0, 3.0])) == 1
