"""Sums, means and ratios, from files to published tables."""

import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from tests.support.releases import run_inline, write_months, write_spec
from veilmark_store.errors import BadInput
from veilmark_store.spec import load_spec

SUM = {"name": "total", "kind": "sum", "value": "price"}
MEAN = {"name": "average", "kind": "mean", "value": "price"}
RATIO = {"name": "per_room", "kind": "ratio", "value": "price", "over": "rooms"}
ALL_THREE = [SUM, MEAN, RATIO]
STATES = {"column": "state", "values": ["CA", "OR"]}
COLUMNS = ["region", "epsilon", "value", "low", "high", "status"]


def sales(units=3000):
    """Larger units have dearer sales, so a low cap would show."""
    rng, sizes = np.random.default_rng(0), np.resize([1, 2, 4, 8], units)
    unit = np.repeat(np.arange(units), sizes)
    return pd.DataFrame(
        {
            "brokerage": unit,
            "agent": np.arange(len(unit)) // 2,
            "state": rng.choice(["CA", "OR"], len(unit)),
            "closed": pd.Timestamp("2025-01"),
            "price": np.round(1000 * sizes[unit] * rng.lognormal(0, 0.4, len(unit))),
            "type": rng.choice(["house", "unit"], len(unit)),
            "rooms": rng.integers(1, 6, len(unit)).astype(float),
        }
    )


def spec_for(folder, rows, statistics, dataset=None, **changes):
    write_months(folder / "sales", rows)
    terms = {"budget": 10**13, "time": "closed" if "window" in changes else None} | (dataset or {})
    return write_spec(folder, terms, **{"regions": STATES, "statistic": statistics, "epsilon": 10**6} | changes)


def plain(rows, *keys):
    groups = rows.groupby([*keys] or "state")
    totals = groups["price"].sum()
    return {"total": totals, "average": groups["price"].mean(), "per_room": totals / groups["rooms"].sum()}


def published(folder, path):
    return next(folder.glob(f"**/releases/prices/all/1/{path}")).read_text(encoding="utf-8")


def assert_plain(run, figures, rel=1e-3):
    for name, expected in figures.items():
        assert run.table(name)["value"].to_numpy() == pytest.approx(expected.to_numpy(), rel=rel), name


@pytest.mark.parametrize("delta", [0, 1e-9])
def test_with_no_key_but_their_columns_all_three_give_the_plain_figures(tmp_path, delta):
    rows = sales()
    run = run_inline(spec_for(tmp_path, rows, ALL_THREE, {"delta": delta}))

    assert_plain(run, plain(rows), rel=0.02)
    for statistic in ALL_THREE:
        table = run.table(statistic["name"])
        assert list(table.columns) == COLUMNS
        assert ((table["low"] < table["value"]) & (table["value"] < table["high"]) & (table["status"] == "ok")).all()
    statement = published(tmp_path, "1000000/statement.txt")
    for words in ("calibration/v1+noisy_sum/v1", "noisy_mean/v1", "noisy_ratio/v1", "|price| /", "no bound"):
        assert words in statement
    assert all(each["median_margin"] > 0 for each in json.loads(published(tmp_path, "manifest.json"))["accuracy"])


def test_stated_bounds_clamp_and_a_stated_cap_limits_a_units_total(tmp_path):
    rows = pd.DataFrame({"brokerage": [1, 2, 2, 3, 3, 3, 3], "price": [500.0, 10, -30, 100, 100, 100, 100], "rooms": 2})
    rows = rows.assign(state="CA", closed=pd.Timestamp("2025-01"))
    stated = {"bounds": [-20, 100], "max_weight": 2}
    statistics = [SUM | stated, MEAN | stated, RATIO | stated | {"over_bounds": [0, 2]}]
    run = run_inline(spec_for(tmp_path, rows, statistics, epsilon=10**9))

    # The third unit has twice the cap, so its rows weigh a half.
    figures = [run.table(each["name"])["value"][0] for each in statistics]
    assert figures == pytest.approx([290, 290 / 5, 290 / 10], rel=1e-4)


def test_rows_are_filtered_and_summed_per_entity_and_a_ratio_skips_rows_that_lack_either_column(tmp_path):
    rows = sales(800)
    rows.loc[::7, "rooms"] = np.nan
    keys = {"sum_per": "agent", "where": {"type": "house"}}
    run = run_inline(spec_for(tmp_path, rows, [each | keys for each in ALL_THREE], epsilon=10**9))

    houses = rows.query("type == 'house'")
    agents = houses.groupby(["state", "brokerage", "agent"], as_index=False)[["price", "rooms"]].sum()
    assert_plain(run, plain(agents) | {"per_room": plain(houses.dropna())["per_room"]})


@pytest.mark.parametrize("shift", [-3000, -1e5])
def test_negative_values_count(tmp_path, shift):
    rows = sales(800).assign(price=lambda rows: rows["price"] + shift)
    assert_plain(run_inline(spec_for(tmp_path, rows, ALL_THREE, epsilon=10**9)), plain(rows))


@pytest.mark.parametrize("factor", [1e-9, 1e12])
def test_tiny_and_huge_amounts_need_no_bounds_where_each_row_is_a_unit(tmp_path, factor):
    rows = sales(800).assign(price=lambda rows: rows["price"] * factor)
    run = run_inline(spec_for(tmp_path, rows, ALL_THREE, {"unit": None, "one_row_per_unit": True}, epsilon=10**9))

    assert_plain(run, plain(rows))


@pytest.mark.parametrize("keys", [{}, {"sum_per": "agent"}])
def test_no_value_fails_a_run_or_makes_a_published_figure_infinite(tmp_path, keys):
    rows = sales(6000)
    wild = rows[:6].assign(brokerage=[-1, -1, -2, -3, -4, -5], price=[np.inf, -np.inf, np.nan, 1e308, 5e-324, 0])
    everything = pd.concat([rows, wild.assign(rooms=[0, np.inf, 1, -1e308, 0, 0])])
    run = run_inline(spec_for(tmp_path, everything, [each | keys for each in ALL_THREE], epsilon=[1e-4, 3]))

    for statistic in ALL_THREE:
        table = run.table(statistic["name"])
        assert np.isfinite(table.query("status == 'ok'")[["value", "low", "high"]]).all(axis=None)
        assert table.query("status != 'ok'")[["value", "low", "high"]].isna().all(axis=None)


def test_regions_with_no_rows_are_withheld_and_never_given_a_figure_of_noise(tmp_path):
    regions = {"column": "state", "values": ["CA", "OR", *map(str, range(400))]}
    run = run_inline(spec_for(tmp_path, sales(), ALL_THREE, regions=regions, epsilon=3000))

    for statistic in ALL_THREE:
        shown = set(run.table(statistic["name"]).query("status == 'ok'")["region"])
        assert {"CA", "OR"} <= shown
        assert len(shown) < 10


def test_sums_add_up_over_levels_and_breakdowns_and_quotients_come_from_parts_that_do(tmp_path):
    rows, by = sales(), {"by": {"type": ["house", "unit"]}}
    spec = spec_for(
        tmp_path, rows, [each | by for each in ALL_THREE], regions=STATES | {"levels": ["all"]}, epsilon=3000
    )
    run = run_inline(spec)

    sums, totals = run.table("total"), run.table("total.totals")
    assert list(sums.columns) == ["region", "epsilon", "level", "type", *COLUMNS[2:]]
    whole, regions = (sums[sums["level"] == level].groupby("type")["value"].sum() for level in ("all", "region"))
    assert whole.to_numpy() == pytest.approx(regions.to_numpy(), rel=1e-9)
    assert totals["value"].to_numpy() == pytest.approx(sums.groupby("region", sort=False)["value"].sum(), rel=1e-9)
    for name in ("average", "per_room"):
        finest = run.table(name).query("level == 'region'")["value"]
        assert finest.to_numpy() == pytest.approx(plain(rows, "state", "type")[name].to_numpy(), rel=0.1)
        overall = run.table(f"{name}.totals").query("level == 'all'")["value"].item()
        assert finest.min() < overall < finest.max()


@pytest.mark.parametrize(
    ("statistic", "message"),
    [
        (SUM | {"over": "rooms"}, "over"),
        ({"name": "rate", "kind": "ratio", "value": "price"}, "over"),
        (MEAN | {"bounds": [5, 1]}, "is not below"),
        (SUM | {"bounds": [0, 1e30]}, "the larger bound"),
        (RATIO | {"over_bounds": "widest"}, "two numbers"),
    ],
)
def test_a_bad_key_is_refused_by_name(tmp_path, statistic, message):
    with pytest.raises(BadInput, match=message):
        load_spec(write_spec(tmp_path, statistic=[statistic]))


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_a_stated_sum_has_the_noise_of_its_cap_and_of_what_the_first_round_left(tmp_path, delta):
    regions = np.arange(3000)
    rows = pd.DataFrame(
        {"brokerage": regions, "state": regions.astype(str), "price": 64.0, "closed": pd.Timestamp("2025")}
    )
    listed, stated = {"column": "state", "values": list(rows["state"])}, SUM | {"bounds": [0, 64], "max_weight": 2}
    spec = spec_for(tmp_path, rows, [stated], {"delta": delta}, epsilon=10**5, regions=listed)
    noise = run_inline(spec).table("total")["value"] - 64

    budget = load_spec(spec).tier_budget(10**5).share(Fraction(85, 100))
    assert noise.abs().mean() == pytest.approx(128 / float(budget.pure_epsilon) * (0.798 if delta else 1), rel=0.12)


def test_adding_up_narrows_a_sums_interval(tmp_path):
    terms, stated = {"unit": None, "one_row_per_unit": True}, SUM | {"bounds": [0, 2**15]}
    regions = STATES | {"levels": ["all"]}
    release = load_spec(spec := spec_for(tmp_path, sales(), [stated], terms, epsilon=1, regions=regions))
    table = run_inline(spec).table("total")

    own = {
        level: np.log(10) * 2**15 / float(share) for level, share in release.level_shares(release.statistics[0]).items()
    }
    assert ((table["high"] - table["value"]) < 0.97 * table["level"].map(own)).all()


def test_an_infinite_value_is_no_value_unless_stated_bounds_clamp_it(tmp_path):
    rows = sales(200)
    infinite = pd.concat([rows, rows[:1].assign(brokerage=-1, state="CA", price=np.inf)])
    stated = SUM | {"name": "clamped", "bounds": [0, 10**6]}
    run = run_inline(spec_for(tmp_path, infinite, [*ALL_THREE, stated], epsilon=10**9))

    assert_plain(run, plain(rows) | {"clamped": plain(rows)["total"] + [10**6, 0]})
