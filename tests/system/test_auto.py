"""`max_weight = "auto"` and `bounds = "auto"`, from files to published tables."""

import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from tests.support.in_process import command_line
from tests.support.releases import HOMES, MIX, Inline, reconciler, run_inline, write_months, write_spec
from veilmark_store.errors import BadInput
from veilmark_store.spec import load_spec

AUTO = {"max_weight": "auto"}
PAY = {"name": "pay", "kind": "quantiles", "value": "price", "bounds": "auto"} | AUTO
STATES = {"column": "state", "values": ["CA", "OR"]}


def careers(sizes, month="2025-01"):
    """Each unit has its size in rows, and a unit twice as large has values twice as high."""
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(len(sizes)), sizes)
    return pd.DataFrame(
        {
            "brokerage": unit,
            "agent": np.arange(len(unit)) // 2,
            "state": rng.choice(["CA", "OR"], len(unit)),
            "closed": pd.Timestamp(month),
            "price": np.round(1000 * np.asarray(sizes)[unit] * rng.lognormal(0, 0.5, len(unit))),
            "type": rng.choice(["house", "unit"], len(unit)),
            "rooms": rng.integers(1, 6, len(unit)),
        }
    )


def spec_for(folder, rows, statistics, dataset=None, **changes):
    write_months(folder / "sales", rows)
    terms = {"budget": 10**13, "time": "closed" if "window" in changes else None} | (dataset or {})
    return write_spec(folder, terms, **{"regions": STATES, "statistic": statistics, "epsilon": 300} | changes)


def published(folder, path, period="all"):
    return next(folder.glob(f"**/releases/prices/{period}/1/{path}")).read_text(encoding="utf-8")


def calibrations(folder, period="all"):
    accuracy = json.loads(published(folder, "manifest.json", period))["accuracy"]
    return {(each["statistic"], each["epsilon"]): each["calibration"] for each in accuracy}


@pytest.mark.parametrize("delta", [0, 1e-9])
def test_every_kind_gives_the_plain_figure_where_a_cap_of_three_would_not(tmp_path, delta):
    rows = careers(np.tile([1, 2, 4, 8, 16], 1500))
    spec = spec_for(tmp_path, rows, [PAY, HOMES | AUTO, MIX | AUTO], {"delta": delta})
    run = run_inline(spec)

    medians = run.table("pay").query("quantile == 0.5")
    assert list(medians.columns) == ["region", "epsilon", "quantile", "value", "margin", "low", "high", "status"]
    assert medians["value"].to_numpy() == pytest.approx(rows.groupby("state")["price"].median().to_numpy(), rel=0.05)
    assert (medians["low"] <= medians["value"]).all()
    assert (medians["value"] <= medians["high"]).all()
    counts = run.table("homes")
    assert list(counts.columns) == ["region", "epsilon", "count", "margin", "low", "high", "status"]
    assert counts["count"].to_numpy() == pytest.approx(rows.groupby("state").size().to_numpy(), rel=0.03)
    assert run.table("mix")["count"].sum() == pytest.approx(len(rows), rel=0.03)
    assert "calibration/v1+noisy_count/v1" in published(tmp_path, "300/statement.txt")
    assert "Large units dominate" not in published(tmp_path, "300/statement.txt")


def test_the_rounds_and_levels_of_a_statistic_share_exactly_its_budget(tmp_path):
    statistics = [PAY | {"quantiles": [0.5]}, HOMES | AUTO, MIX | AUTO, HOMES | {"name": "fixed"}]
    release = load_spec(write_spec(tmp_path, regions=STATES | {"levels": ["all"]}, statistic=statistics))
    first = [release.calibration_share(each) for each in release.statistics]
    assert first == [Fraction(19, 100), Fraction(1, 4), Fraction(1, 10), 0]
    for statistic, share in zip(release.statistics, first, strict=True):
        later = sum(release.budget_for(Fraction(1), statistic, level).amount for level in ("all", "region"))
        assert later + share / 4 == Fraction(1, 4)


def test_the_noise_is_sized_for_the_cap_that_was_chosen_and_for_what_the_first_round_left(tmp_path):
    run = run_inline(spec_for(tmp_path, careers([16] * 500), [HOMES | AUTO]))
    cap = calibrations(tmp_path)["homes", "300"]["cap"]
    assert cap >= 12
    assert run.table("homes")["margin"].tolist() == pytest.approx([np.log(10) * cap / (0.75 * 300)] * 2)
    assert f"min(1, {cap:g}/m)" in published(tmp_path, "300/statement.txt")


def test_the_first_round_runs_once_for_each_tier_before_any_draw(tmp_path):
    executor = Inline()
    run_inline(spec_for(tmp_path, careers([2] * 50), [HOMES | AUTO], epsilon=[1, 2]), executor=executor)
    assert [task.name for task in executor.sent[:4]] == ["scan-0", "calibrate-0", "calibrate-1", "privatize-0-0"]


def test_with_one_row_per_unit_auto_spends_nothing_and_still_gives_intervals(tmp_path):
    single = {"unit": None, "one_row_per_unit": True}
    statistics = [HOMES | AUTO, PAY | {"bounds": [0, 1e6]}]
    executor = Inline()
    run = run_inline(spec_for(tmp_path, careers([1] * 400), statistics, single), executor=executor)
    assert not any(task.name.startswith("calibrate") for task in executor.sent)
    assert run.table("homes")["margin"].tolist() == pytest.approx([np.log(10) / 150] * 2)
    assert run.table("pay")["low"].notna().all()


@pytest.mark.parametrize("scale", [1e-9, -1, 1e11])
@pytest.mark.parametrize("sum_per", [None, "agent"])
def test_auto_bounds_find_values_of_any_size_and_sign_and_cut_off_no_region(tmp_path, scale, sum_per):
    rows = careers([1] * 4000).assign(state=["CA"] * 3600 + ["OR"] * 400, agent=range(4000))
    rows["price"] *= scale * np.where(rows["state"] == "OR", 1000, 1)
    statistic = PAY | {"max_weight": 1} | ({"sum_per": sum_per} if sum_per else {})
    medians = run_inline(spec_for(tmp_path, rows, [statistic])).table("pay").query("quantile == 0.5")["value"]
    assert medians.to_numpy() == pytest.approx(rows.groupby("state")["price"].median().to_numpy(), rel=0.05, abs=0)
    low, high = calibrations(tmp_path)["pay", "300"]["likely"]
    assert low <= 1000 * scale <= high
    assert high - low <= abs(1e7 * scale)


@pytest.mark.parametrize("epsilon", [0.00001, 10**12])
@pytest.mark.parametrize("prices", [[np.nan], [0.0], [np.inf, -np.inf, 1e-300]])
def test_no_data_and_no_epsilon_fail_a_run_after_its_charge(tmp_path, epsilon, prices):
    rows = careers([len(prices)]).assign(price=prices)
    statistics = [PAY, PAY | {"name": "lone", "quantiles": [0.5], "step": 1}, HOMES | AUTO]
    run = run_inline(spec_for(tmp_path, rows, statistics, epsilon=epsilon))
    assert len(run.table("pay")) == 10
    assert np.isfinite(run.table("homes")[["low", "high"]]).all(axis=None)


def test_where_large_units_dominate_the_statement_and_the_manifest_say_so_and_which_way(tmp_path):
    sizes = np.maximum(1, 4000 // np.arange(1, 4001))
    regions = {"column": "state", "values": ["CA", "OR", *(f"empty {number}" for number in range(3000))]}
    run_inline(spec_for(tmp_path, careers(sizes), [HOMES | AUTO], regions=regions, epsilon=30))
    found, text = calibrations(tmp_path)["homes", "30"], published(tmp_path, "30/statement.txt")
    assert found["dominated"]
    assert found["leans"] == "low"
    assert "Large units dominate homes" in text
    assert "probably too low" in text
    assert "an estimate and no bound" in text


def test_a_later_period_keeps_the_cap_while_it_fits(tmp_path):
    # With units of one size, any smaller cap is as good, so only the first period can have chosen this one.
    first = careers(np.tile([1, 8], 2000), "2025-01")
    rows = pd.concat([first, careers([32] * 800, "2025-02"), careers(np.tile([1, 64], 400), "2025-03")])
    spec = spec_for(tmp_path, rows, [PAY | {"bounds": [0, 1e7]}], window=1, epsilon=20)
    caps = []
    for period in ("2025-01", "2025-02", "2025-03"):
        run_inline(spec, period)
        caps.append(calibrations(tmp_path, period)["pay", "20"]["cap"])
    assert 6 <= caps[0] == caps[1] < 48 <= caps[2]
    assert "chose in prices/2025-02/1 is kept if it still fits" in published(tmp_path, "20/statement.txt", "2025-03")


def test_a_run_builds_on_no_withdrawn_run_and_no_later_one(tmp_path):
    months = ("2025-01", "2025-02", "2025-03", "2025-04")
    spec = spec_for(tmp_path, pd.concat([careers([2] * 20, month) for month in months]), [HOMES | AUTO], window=1)
    for period in ("2025-04", "2025-01", "2025-02"):
        run_inline(spec, period)
    reconciler(spec, "2025-02")[0].withdraw("wrong input")
    run_inline(spec, "2025-03")
    assert "is kept if it still fits" not in published(tmp_path, "300/statement.txt", "2025-01")
    assert "chose in prices/2025-01/1 is kept" in published(tmp_path, "300/statement.txt", "2025-03")


def test_the_sampled_method_takes_a_chosen_cap_and_has_no_intervals(tmp_path):
    sampled = PAY | {"bounds": [0, 1e6], "method": "sampled"}
    table = run_inline(spec_for(tmp_path, careers([2] * 50), [sampled], {"allow_random_dp": True})).table("pay")
    assert list(table.columns) == ["region", "epsilon", "quantile", "value", "margin", "status"]


def test_plan_and_check_say_what_the_default_cap_costs_and_check_gives_the_true_gap(tmp_path, capsys, monkeypatch):
    veilmark, rows = command_line(capsys, monkeypatch), careers([1] * 300 + [30] * 20)
    stated = {"name": "pay", "kind": "quantiles", "value": "price", "bounds": [0, 1e6]}
    spec = spec_for(tmp_path, rows, [stated, HOMES | {"max_weight": 30}, MIX | AUTO], regions=None)
    assert "max_weight is not set for pay, so it is 3" in veilmark("plan", spec).out
    checked = veilmark("check", spec, "--json").json
    assert any("max_weight is not set for pay, so it is 3" in warning for warning in checked["warnings"])
    pay, homes = checked["weighting"]
    weights = np.minimum(1, 3 / rows.groupby("brokerage")["price"].transform("size"))
    weighted = np.quantile(rows["price"], 0.5, weights=weights, method="inverted_cdf")
    assert (pay["kept"], homes["kept"]) == pytest.approx((0.4, 1))
    assert pay["weighting_median_shift"] == pytest.approx(weighted / rows["price"].median() - 1, abs=0.005)
    assert "leaves 40.0% of the rows' weight" in veilmark("check", spec).out


def test_auto_is_a_setting_of_its_own_and_survives_storage(tmp_path):
    release = load_spec(write_spec(tmp_path, statistic=[PAY]))
    stored = type(release).model_validate_json(release.model_dump_json())
    assert stored.statistics[0].chooses_cap
    assert stored.statistics[0].finds_bounds
    fixed = load_spec(write_spec(tmp_path, statistic=[PAY | {"max_weight": 1, "bounds": [-1e18, 1e18]}]))
    assert sorted(release.differences(fixed)) == ["statistic.pay.bounds", "statistic.pay.max_weight"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_weight": "automatic"}, 'from 1 to 100,000, or "auto"'),
        ({"max_weight": True}, 'from 1 to 100,000, or "auto"'),
        ({"bounds": "any"}, 'or "auto"'),
        ({"method": "sampled"}, "state them in place of"),
    ],
)
def test_a_bad_use_of_auto_is_refused_with_its_cause(tmp_path, change, message):
    with pytest.raises(BadInput, match=message):
        load_spec(write_spec(tmp_path, statistic=[PAY | change]))
