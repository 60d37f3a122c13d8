import tracemalloc

import numpy as np
import pytest

from tests.support.laws import BY_CHANCE, fit
from tests.support.replay import losses, quick_noise
from veilmark_engine import flows, noise
from veilmark_engine.accounting import Budget
from veilmark_engine.weights import TICKS, Histogram

pytestmark = pytest.mark.filterwarnings("error")


def histogram(origin, destination, ticks=TICKS):
    return Histogram.of(np.column_stack([origin, destination]).astype(np.int64), np.full(len(origin), ticks))


def scattered(nodes, moves, size=10):
    """Half of the moves stay in their group of `size` nodes."""
    rng = np.random.default_rng(0)
    origin, anywhere = (nodes * rng.random((2, moves)) ** 2).astype(int)
    return origin, np.where(rng.random(moves) < 0.5, origin // size * size + rng.integers(size, size=moves), anywhere)


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(noise, "measure", quick_noise)


@pytest.mark.parametrize(("nodes", "moves", "size"), [(10, 50, 5), (200, 3000, 10), (200, 600, 100), (1200, 500, 1200)])
def test_on_neighbouring_networks_the_layers_together_lose_at_most_epsilon(nodes, moves, size):
    origin, destination = scattered(nodes, moves, size)
    group, budget = np.arange(nodes) // size, Budget.of(2)
    for own in ([(0, 0), (0, 1), (0, nodes - 1)], [(2, nodes - 2)] * 3, [(1, 2), (2, 3), (3, 1)]):
        more = np.append([origin, destination], np.transpose(own), axis=1)
        steps = losses(lambda data: flows.fit(data, group, 3, budget), histogram(origin, destination), histogram(*more))
        assert sum(lost for lost, _ in steps) == budget.amount


def test_a_small_network_gets_plain_laplace_noise_at_its_epsilon():
    nothing, group = histogram([], []), np.zeros(20, int)
    counts = np.concatenate([flows.fit(nothing, group, 3, Budget.of(0.5)).pairs.count for _ in range(25)])
    found = np.bincount(np.abs(counts).astype(int).clip(max=99), minlength=100)
    fits = [fit(found, np.exp(-np.arange(100) * off / 6)) for off in (1, 0.7, 1.3)]
    assert fits[0] > BY_CHANCE > max(fits[1:])


@pytest.mark.parametrize(("moves", "size"), [(8000, 10), (400, 100), (400, 200)])
def test_cuts_and_totals_agree_with_the_table(quick, moves, size):
    network = flows.fit(histogram(*scattered(200, moves, size)), np.arange(200) // size, 1, Budget.of(1))
    table, _ = network.table()
    origins, destinations = np.random.default_rng(0).random((2, 200)) < 0.3
    assert network.cut(origins, destinations).count == pytest.approx(table[np.ix_(origins, destinations)].sum())
    assert network.totals(outgoing=True)[0] == pytest.approx(table.sum(axis=1))
    assert network.totals(outgoing=False)[0] == pytest.approx(table.sum(axis=0))


def test_what_leaves_a_node_or_a_group_has_a_margin_that_holds_and_beats_laplace(quick):
    origin, destination = scattered(500, 30_000)
    group = np.arange(500) // 10
    network = flows.fit(histogram(origin, destination), group, 3, Budget.of(1))
    sets = [*np.eye(500, dtype=bool), *(group == each for each in range(50))]
    cuts = [network.cut(members, ~members) for members in sets]
    errors = np.abs([cut.count - (own[origin] & ~own[destination]).sum() for cut, own in zip(cuts, sets, strict=True)])
    assert np.mean(errors <= [cut.margin for cut in cuts]) > 0.8
    assert errors[:500].mean() < 20  # Laplace noise on every pair errs by 76
    assert network.cut(sets[0], sets[499]).status == "modelled"


def test_without_groups_a_hidden_community_is_not_modelled_away(quick):
    origin, destination = np.random.default_rng(0).integers(250, size=(2, 30_000)) + 250 * (np.arange(30_000) % 2)
    half = np.arange(500) < 250
    cut = flows.fit(histogram(origin, destination), np.zeros(500, int), 1, Budget.of(1)).cut(half, ~half)
    assert abs(cut.count) < 4 * cut.margin < 2500  # a model would put 7,500 moves there


def test_a_margin_holds_for_a_community_that_is_hidden_within_a_group(quick):
    rng, nodes = np.random.default_rng(0), np.arange(1100)
    origin = rng.integers(1100, size=40_000)
    network = flows.fit(
        histogram(origin, origin // 50 * 50 + rng.integers(50, size=40_000)), nodes // 100, 1, Budget.of(1)
    )
    cut = network.cut(nodes < 50, nodes // 50 == 1)  # nobody moves so
    assert cut.count < cut.margin + 400  # the noise has a deviation of 73, and the pull is about 800


def test_a_margin_holds_for_many_nodes_that_only_receive(quick):
    origin, destination = 2 * np.random.default_rng(0).integers(4000, size=(2, 12_000))
    nodes = np.arange(8000)
    network = flows.fit(histogram(origin, destination + 1), nodes // 2, 1, Budget.of(1))
    cut = network.cut(nodes % 2 == 1, nodes >= 0)
    assert cut.count < cut.margin + 1000  # the noise has a deviation of 200, and the pull is about 4,000
    counts, margins = network.totals(outgoing=False)
    own = network.cut(nodes >= 0, nodes == 5)
    assert (own.count, own.margin) == pytest.approx((counts[5], margins[5]))


@pytest.mark.parametrize("apart", [0, 1])
def test_many_nodes_in_one_group_take_little_memory(quick, apart):
    tracemalloc.start()
    flows.fit(histogram([0], [1]), (np.arange(20_000) < apart).astype(int), 1, Budget.of(1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 2


def test_heavy_pairs_that_no_group_explains_are_measured(quick):
    ring = np.repeat(np.arange(300), 100)
    table, margins = flows.fit(histogram(ring, (ring + 7) % 300), np.arange(300) // 5, 1, Budget.of(1)).table()
    assert table[np.arange(300), (np.arange(300) + 7) % 300] == pytest.approx(100, abs=25)
    assert np.isfinite(margins[0, 7])


@pytest.mark.parametrize("epsilon", ["1e-6", 1, "1e12"])
@pytest.mark.parametrize("group", [[0], [0, 1], np.arange(60) // 30, np.arange(60), np.arange(1100) // 1099], ids=len)
def test_no_network_makes_a_draw_fail(quick, group, epsilon):
    everyone = np.ones(len(group), bool)
    for moves in (histogram([], []), histogram([0], [len(group) - 1], 10**9 * TICKS)):
        network = flows.fit(moves, np.array(group), 3, Budget.of(epsilon))
        assert np.isfinite(network.cut(everyone, everyone).count)
