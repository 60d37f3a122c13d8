import numpy as np
import pytest

from veilmark_engine.accounting import Budget
from veilmark_engine.quantiles.margins import Margins
from veilmark_engine.weights import TICKS, Histogram
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import Earlier, PastRun

pytestmark = pytest.mark.filterwarnings("error")

PRICES = np.random.default_rng(0).lognormal(13, 1, 3000).round(-2)
METHODS = [
    {},
    {"quantiles": [n / 20 for n in range(1, 20)]},
    {"method": "sampled"},
    {"method": "sampled", "sampler": {"oracle": "fitted", "noise": "gaussian"}},
    {"method": "sampled", "sampler": {"oracle": "resampled"}},
    {"method": "sampled", "sampler": {"oracle": "gamma", "shape": 3, "scale": 1e4, "rows": 50}},
]


def statistic(**keys):
    return QuantileStatistic(**{"name": "price", "kind": "quantiles", "value": "price", "bounds": [0, 1e9], **keys})


def histogram(statistic, values, ticks=TICKS):
    return Histogram.of(statistic.grid().cells(np.array(values, float)), np.full(len(values), ticks))


def draw(statistic, histograms, budget):
    return kind_of(statistic).draw(histograms, budget)[""]


@pytest.mark.parametrize("keys", METHODS)
@pytest.mark.parametrize("budget", [Budget.of(1e-6), Budget.of(1), Budget.of(1e9), Budget.of(1, 1e-6)])
def test_a_region_has_the_same_shape_however_few_or_strange_its_rows(keys, budget):
    box = statistic(**keys, **({} if "method" in keys else {"max_margin": 100}))
    regions = [histogram(box, PRICES[:rows]) for rows in range(4)]
    regions += [histogram(box, [-1e300, 1e300]), histogram(box, [5], ticks=1), histogram(box, [5], ticks=0)]
    table = draw(box, regions, budget).to_pandas()
    assert list(table) == ["region", "quantile", "value", "margin", "status"]
    assert table["region"].tolist() == np.repeat(range(len(regions)), len(box.quantiles)).tolist()
    assert set(table["status"]) == {"ok"}
    assert table["value"].between(0, 1e9).all()
    assert (table.groupby("region")["value"].diff().dropna() >= 0).all()


@pytest.mark.parametrize("keys", METHODS[:3])
def test_no_regions_give_an_empty_table_with_the_same_types(keys):
    box = statistic(**keys)
    assert draw(box, [], Budget.of(1)).schema == draw(box, [histogram(box, [])], Budget.of(1)).schema


@pytest.mark.parametrize("epsilon", [1e6, 1e9])
@pytest.mark.parametrize("delta", [0, 1e-6])
def test_a_huge_epsilon_gives_the_weighted_quantiles(epsilon, delta):
    box, ticks = statistic(), np.random.default_rng(1).integers(TICKS // 10, TICKS, len(PRICES))
    table = draw(box, [Histogram.of(box.grid().cells(PRICES), ticks)], Budget.of(epsilon, delta))
    # In zCDP the noise falls only with the root of ε, so a quantile may still stray to the next row.
    low, high = (
        np.quantile(PRICES, np.add(box.quantiles, shift), weights=ticks / TICKS, method="inverted_cdf")
        for shift in np.array([-1, 1]) * (2e-4 if delta else 1e-6)
    )
    assert ((low <= table["value"].to_numpy()) & (table["value"].to_numpy() <= high)).all()


def test_a_value_is_withheld_exactly_when_its_margin_reaches_the_limit():
    for box, limits in [(statistic(), [5, 25, 50, 25, 5]), (statistic(max_margin=8), [8] * 5)]:
        regions = [histogram(box, PRICES[:rows]) for rows in (0, 30, 100, 300, 3000)]
        table = draw(box, regions, Budget.of(1)).to_pandas()
        withheld = table["margin"] >= limits * len(regions)
        assert 0 < withheld.sum() < len(table)
        assert table["value"].isna().equals(withheld)
        assert table["status"].tolist() == np.where(withheld, "too_few_units", "ok").tolist()


def test_a_region_of_the_needed_weight_nearly_always_publishes_its_quartiles():
    box, budget = statistic(), Budget.of(1)
    weight = box.weight_needed(budget)

    def published(weight):
        region = histogram(box, PRICES[: round(weight)])
        return np.mean(draw(box, [region] * 2000, budget)["margin"].to_numpy()[1::5] < 25)

    assert published(weight) > 0.94
    assert published(0.7 * weight) < 0.85


@pytest.mark.parametrize("keys", [{}, {"max_margin": 20}])
def test_hardly_any_published_value_lies_far_outside_the_data(keys):
    """Dozens of the whiskers that are drawn here stray that far."""
    box, narrow = statistic(bounds=[0, 1000], max_weight=1, **keys), np.random.default_rng(0).normal(37, 0.4, 280)
    values = draw(box, [histogram(box, narrow)] * 400, Budget.of(1))["value"].drop_null().to_numpy()
    assert len(values) > 1300
    assert np.count_nonzero((values < 18) | (values > 77)) <= 9


@pytest.mark.parametrize("levels", [[0.5], [0.01, 0.02], [0.05, 0.25, 0.5, 0.75, 0.95], [n / 20 for n in range(1, 20)]])
@pytest.mark.parametrize("keys", [{"bounds": [-1e50, 1e50]}, {"bounds": [0, 1], "step": 1}, {"bounds": [-9, -1e-9]}])
def test_no_parent_and_no_rows_however_strange_fail_a_draw_that_borrows(levels, keys):
    box = statistic(quantiles=levels, borrow=True, **keys)
    regions = [histogram(box, values) for values in ([], [0], [-1e300, 1e300] * 40, [0] * 400, PRICES[:200])]
    for budget in (Budget.of(1e-6), Budget.of(1), Budget.of(1e9), Budget.of(1, 1e-6)):
        parents = kind_of(box).draw(regions[::-1], budget)
        earlier = Earlier(parents=parents, past=[PastRun(1, parents[""], parents[""])])
        table = kind_of(box, earlier).draw(regions, budget)[""].to_pandas()
        assert set(table["status"]) <= {"ok", "estimated"}
        assert table["value"].between(table["low"], table["high"]).all()
        assert (
            table["low"].ge(box.bounds[0]) & table["high"].le(box.bounds[1]) & table["margin"].between(0, 100)
        ).all()
        assert (table.groupby("region")["value"].diff().dropna() >= 0).all()


def test_equal_regions_get_independent_noise():
    box = statistic(max_margin=100)
    values = draw(box, [histogram(box, [])] * 20, Budget.of(1))["value"].to_numpy().reshape(20, 5)
    assert len(np.unique(values, axis=0)) >= 19


def test_a_whisker_that_often_falls_outside_the_data_is_withheld():
    box = statistic(max_weight=1)
    joint, region = box.joint(Budget.of(1)), histogram(box, PRICES[:220])
    outside = [drawn.points.cells[0] < region.cells[0] for drawn in joint.draw([region] * 400)]
    assert np.mean(outside) > 0.01
    assert Margins(joint).expected(220)[0] >= box.margin_limits[0] > Margins(joint).expected(220)[2]


@pytest.mark.parametrize("levels", [[0.25, 0.5, 0.75], [eighth / 8 for eighth in range(1, 8)]])
@pytest.mark.parametrize("margin", [0.01, 0.3, 0.5, 0.6, 0.7, 5])
def test_the_weight_for_a_margin_is_the_least_that_gives_it_in_small_and_large_regions(margin, levels):
    box, budget = statistic(quantiles=levels), Budget.of(1)
    weight = box.weight_needed(budget, margin)
    assert margin < box.expected_margin(0.99 * weight, budget)
    assert all(box.expected_margin(times * weight, budget) <= margin for times in np.geomspace(1.01, 3, 50))
