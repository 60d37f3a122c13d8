import numpy as np
import pytest

from tests.support.places import greedy_by_brute_force, groups
from veilmark_engine.regions import mean_distance, partition, repair
from veilmark_engine.regions.denoise import denoise
from veilmark_engine.regions.geometry import Points

METHODS = ["compact", "greedy"]


def points(lat, lon, zone=None):
    zone = np.zeros(len(lat), dtype=int) if zone is None else np.asarray(zone)
    return Points(np.asarray(lat, dtype=float), np.asarray(lon, dtype=float), zone)


def towns(rng, n):
    town = rng.integers(20, size=n)
    spread = rng.lognormal(-2.5, 1, n)
    lat, lon = rng.uniform(32, 48, 20)[town], rng.uniform(-120, -75, 20)[town]
    return lat + spread * rng.normal(size=n), lon + spread * rng.normal(size=n)


LAYOUTS = {
    "towns": towns,
    "shared spots": lambda rng, n: np.array(towns(rng, n // 3))[:, rng.integers(n // 3, size=n)],
    "a grid": lambda rng, n: (40 + np.arange(n) // 15 * 0.125, np.arange(n) % 15 * 0.125),
    "a meridian": lambda rng, n: (rng.uniform(-80, 80, n), np.zeros(n)),
    "the date line": lambda rng, n: (rng.normal(52, 1, n), (rng.normal(180, 1, n) + 180) % 360 - 180),
    "the pole": lambda rng, n: (rng.uniform(88, 90, n), rng.uniform(-180, 180, n)),
    "the globe": lambda rng, n: (np.degrees(np.arcsin(rng.uniform(-1, 1, n))), rng.uniform(-180, 180, n)),
    "one spot": lambda rng, n: (np.full(n, 40.0), np.full(n, -100.0)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("size", "minimum"), [(12, 7), (200, 7), (200, 45)])
def test_greedy_matches_its_brute_force_twin(layout, size, minimum):
    rng = np.random.default_rng(size + minimum)
    lat, lon = LAYOUTS[layout](rng, size)
    counts = rng.geometric(0.45, size).astype(float)
    fast = partition(points(lat, lon), counts, minimum, "greedy")
    assert groups(fast) == groups(greedy_by_brute_force(lat, lon, counts, minimum))


def test_greedy_goes_on_after_every_place_has_a_label():
    # The report's listing stops at two clusters of 8 and 2.
    labels = partition(points([0, 0, 0, 0], [0, 0.1, 5, 5.2]), np.array([4.0, 4, 1, 1]), 7, "greedy")
    assert len(groups(labels)) == 1


def test_greedy_measures_on_the_ellipsoid():
    # At the equator 1.003° north is nearer than 1° east; on a sphere it is farther.
    labels = partition(points([0, 1.003, 0], [0, 0, 1]), np.array([1.0, 7, 7]), 7, "greedy")
    assert groups(labels) == {frozenset({0, 1}), frozenset({2})}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_region_reaches_the_minimum_within_one_zone(layout, method):
    rng = np.random.default_rng(1)
    zone, counts = rng.integers(3, size=300), rng.poisson(0.8, 300) * rng.choice([0.25, 1, 20], 300)
    labels = partition(points(*LAYOUTS[layout](rng, 300), zone), counts, 9, method)
    assert np.bincount(labels, counts).min() >= 9
    assert all(len(set(zone[list(group)])) == 1 for group in groups(labels))


@pytest.mark.parametrize("method", METHODS)
def test_a_zone_that_is_short_or_empty_is_one_region(method):
    where = points(np.arange(8), np.zeros(8), [0, 0, 1, 1, 1, 2, 2, 2])
    labels = partition(where, np.array([7.0, 7, 1, 2, 0, 0, 0, 0]), 7, method)
    assert groups(labels) == set(map(frozenset, [{0}, {1}, {2, 3, 4}, {5, 6, 7}]))


@pytest.mark.parametrize("method", METHODS)
def test_empty_places_join_the_nearest_and_move_no_other(method):
    rng = np.random.default_rng(2)
    where, counts = points(*towns(rng, 400)), rng.poisson(1, 400).astype(float)
    labels, counted = partition(where, counts, 7, method), counts > 0
    assert groups(labels[counted]) == groups(partition(where[counted], counts[counted], 7, method))
    apart = np.linalg.norm(where.xyz()[~counted, None] - where.xyz()[counted], axis=2)
    assert np.array_equal(labels[~counted], labels[counted][apart.argmin(axis=1)])


def test_ten_tenths_reach_a_minimum_of_one():
    where = points(np.r_[np.arange(10), 50 + np.arange(10)] / 10, np.zeros(20))
    assert len(groups(partition(where, np.full(20, 0.1), 1, "greedy"))) == 2


@pytest.mark.parametrize("minimum", [7, 60])
def test_compact_is_a_quarter_tighter_than_greedy(minimum):
    rng = np.random.default_rng(3)
    where, counts = points(rng.uniform(30, 45, 2000), rng.uniform(-110, -80, 2000)), rng.geometric(0.6, 2000) * 1.0
    compact, greedy = (mean_distance(where, counts, partition(where, counts, minimum, method)) for method in METHODS)
    assert compact < 0.75 * greedy


def test_repair_redraws_only_around_what_changed():
    rng = np.random.default_rng(4)
    where, counts = points(*towns(rng, 1500)), rng.poisson(1, 1500).astype(float)
    before = partition(where, counts, 30, "compact")
    assert groups(repair(where, counts, 30, "compact", before)) == groups(before)

    counts[before == 0] = 0
    counts[before == 1] *= 5
    after = repair(where, counts, 30, "compact", before)
    assert np.bincount(after, counts).min() >= 30
    assert len(set(after[before == 1])) > 1
    assert 2 <= len(groups(before) - groups(after)) <= 4


def test_repair_places_new_codes_and_new_zones():
    where = points([0, 5, 0.1, 20, 30], np.zeros(5), [0, 0, 0, 1, 1])
    after = repair(where, np.array([7.0, 7, 1, 7, 7]), 7, "compact", np.array([0, 1, -1, -1, -1]))
    assert groups(after) == set(map(frozenset, [{0, 2}, {1}, {3}, {4}]))


@pytest.fixture(scope="module")
def country():
    rng = np.random.default_rng(5)
    return points(rng.uniform(30, 45, 10_000), rng.uniform(-110, -80, 10_000)), rng.laplace(0, 1, 10_000)


def test_denoising_credits_empty_places_with_next_to_nothing(country):
    where, noise = country
    assert np.maximum(noise, 0).sum() > 4500
    assert 0 <= denoise(where, noise, np.sqrt(2)).sum() < 100


def test_denoising_finds_dense_places_and_thinly_spread_ones(country):
    where, noise = country
    dense, thin = np.arange(10_000) < 20, (where.lon > -90) & (np.arange(10_000) >= 20)
    estimate = denoise(where, 50 * dense + 0.5 * thin + noise, np.sqrt(2))
    assert estimate.min() >= 0
    assert estimate[dense].sum() == pytest.approx(1000, rel=0.2)
    assert estimate[thin].sum() == pytest.approx(0.5 * thin.sum(), rel=0.3)
    assert estimate[~dense & ~thin].sum() < 300
