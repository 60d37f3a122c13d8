"""`large_units = "scale"`: every row counts in full, and a unit's loss grows with its size."""

import json
from fractions import Fraction

import numpy as np
import pytest

from tests.support.in_process import command_line
from tests.support.releases import HOMES, MIX, run_inline, write_spec
from tests.system.test_totals import ALL_THREE, MEAN, RATIO, SUM, assert_plain, plain, published, sales, spec_for
from veilmark_engine.accounting import epsilon_for, rho_for
from veilmark_scheduler.planner import draft_plan
from veilmark_store.errors import BadInput, Conflict
from veilmark_store.ledger.entries import Terms
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import load_spec

SCALE = {"large_units": "scale"}
TWO = {"max_weight": 2}
PRICES = {"name": "prices", "kind": "quantiles", "value": "price", "bounds": [0, 10**6]}
TEN_TIMES = "up to 2 rows. A unit ten times that size has ten times the ε"


@pytest.fixture
def veilmark(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("VEILMARK_STORE", str(tmp_path / "store"))
    return command_line(capsys, monkeypatch)


def test_every_kind_gives_the_plain_figure_and_says_what_that_costs_large_units(tmp_path, veilmark):
    rows, statistics = sales(800), [each | TWO for each in (*ALL_THREE, PRICES, HOMES, MIX)]
    spec = spec_for(tmp_path, rows, statistics, SCALE)
    run = run_inline(spec)

    assert_plain(run, plain(rows), rel=0.01)
    medians, counts = run.table("prices").query("quantile == 0.5"), run.table("homes")
    assert medians["value"].to_numpy() == pytest.approx(rows.groupby("state")["price"].median(), rel=0.01)
    assert counts["count"].to_numpy() == pytest.approx(rows.groupby("state").size(), abs=0.1)
    assert run.table("mix")["count"].sum() == pytest.approx(len(rows), abs=1)
    assert {"low", "high"} <= {*medians.columns} & {*counts.columns}
    manifest, statement = json.loads(published(tmp_path, "manifest.json")), published(tmp_path, "1000000/statement.txt")
    assert manifest["guarantee"] == "scaled"
    assert TEN_TIMES in statement
    assert "count for less" not in statement
    assert TEN_TIMES in " ".join(published(tmp_path, "1000000/report.html").split()).partition('id="statistic-')[0]
    store = load_spec(spec).dataset.store or tmp_path / "store"
    assert TEN_TIMES in veilmark("budget", "show", manifest["dataset"], "--store", store).out


@pytest.mark.parametrize(("first", "then"), [({}, SCALE), (SCALE, {})])
def test_the_choice_is_fixed_at_a_datasets_first_run(tmp_path, first, then):
    run_inline(spec_for(tmp_path, sales(20), [HOMES | TWO], first))
    with pytest.raises(Conflict, match="is registered with large_units"):
        run_inline(spec_for(tmp_path, sales(20), [HOMES | TWO], then, name="other"))


def test_terms_that_were_written_without_the_key_mean_weigh(tmp_path):
    written = Terms.of(load_spec(write_spec(tmp_path)).dataset).model_dump_json(exclude={"large_units"})
    assert Terms.model_validate_json(written).large_units == "weigh"


@pytest.mark.parametrize(
    ("statistic", "dataset", "message"),
    [
        (HOMES, {}, "needs a stated max_weight"),
        (SUM, {}, "needs a stated max_weight"),
        (HOMES | {"max_weight": "auto"}, {}, "needs a stated max_weight"),
        (PRICES | TWO | {"method": "sampled"}, {"allow_random_dp": True}, '"sampled" is not ε-DP'),
        (HOMES, {"unit": None, "one_row_per_unit": True}, "no unit is large"),
        (
            {
                "name": "paths",
                "kind": "histories",
                "employer": "firm",
                "year": "year",
                "log_wage": "wage",
                "years": [1, 3],
                "employer_class": "class",
            },
            {},
            "bounds each unit's whole history",
        ),
    ],
)
def test_what_would_not_lose_in_proportion_to_its_size_is_refused_by_name(tmp_path, statistic, dataset, message):
    with pytest.raises(BadInput, match=message):
        load_spec(write_spec(tmp_path, SCALE | dataset, statistic=[statistic]))


@pytest.mark.parametrize("delta", [0, 1e-6])
def test_check_tells_how_many_units_keep_the_whole_guarantee_and_what_the_largest_has(tmp_path, veilmark, delta):
    spec = spec_for(
        tmp_path, sales(40), [HOMES | TWO, SUM | TWO | {"sum_per": "agent"}], SCALE | {"delta": delta}, epsilon=1
    )
    homes, total = veilmark("check", spec, "--json").json["scaling"]

    exact = Fraction(str(delta))
    largest = epsilon_for(16 * rho_for(Fraction(1), exact), exact) if delta else 4
    assert (homes["units"], homes["whole"], homes["largest_rows"], homes["largest_epsilon"]) == (40, 20, 8, largest)
    assert (
        total["largest_rows"] == sales(40).groupby(["brokerage", "state", "agent"]).size().groupby(level=0).size().max()
    )
    assert "20 of 40 units (50%) have at most 2 rows" in veilmark("check", spec).out


@pytest.mark.parametrize("own", ["weigh", "scale"])
def test_a_study_compares_the_two_choices(tmp_path, veilmark, own):
    statistics = [SUM | TWO | {"bounds": [0, 10**4]}, MEAN | TWO, RATIO | TWO, HOMES | TWO]
    spec = spec_for(tmp_path, sales(400), statistics, {"large_units": own}, epsilon=10**5)
    figures = veilmark("study", spec, "--runs", 3, "--max-weight", "2,4", "--json").json

    for name, statistic in figures["statistics"].items():
        choices = {(case["large_units"], case["max_weight"]): case for case in statistic["choices"]}
        scaled, weighed = choices["scale", 4], choices["weigh", 2]
        assert (scaled["whole_guarantee"], scaled["largest_epsilon"]) == (0.75, 2 * 10**5)
        assert (weighed["whole_guarantee"], weighed["largest_epsilon"]) == (1, 10**5)
        assert {case["large_units"] for case in statistic["weighting"] + statistic["by_region"]} == {own}
        assert sum(case["rows"] for case in statistic["by_region"]) == 1500
        if name in ("total", "average"):
            assert scaled["relative_error"] < 0.01 < 0.1 < weighed["relative_error"]
    true_ratios = [case["true_value"] for case in figures["statistics"]["per_room"]["by_region"]]
    assert true_ratios == pytest.approx(np.array(plain(sales(400))["per_room"]), rel=1e-6)
    assert "Weigh or scale" in next(tmp_path.glob("**/study.html")).read_text(encoding="utf-8")


@pytest.mark.parametrize(("delta", "rows_to_share"), [(0, 30), (1e-6, 900)])
def test_in_the_first_round_each_row_has_its_part_of_a_units_budget(tmp_path, delta, rows_to_share):
    release = load_spec(spec_for(tmp_path, sales(4), [SUM | {"max_weight": 30}], SCALE | {"delta": delta}, epsilon=1))
    plan, (statistic,) = draft_plan(release, RunId(release.name, "all"), [])[0], release.statistics

    first, later = plan.calibration_budget(0, statistic), plan.finest_budget(0, statistic)
    assert rows_to_share * first.amount + later.amount == plan.amounts[0]


def test_no_row_of_a_sum_counts_for_more_than_the_chosen_bound_and_the_noise_is_for_max_weight_of_them(tmp_path):
    """One row is vast. If it could fill the whole cap, a unit of two rows would lose more than two rows' share."""
    rows = sales(4000).assign(price=lambda rows: np.where(rows.index == 0, 1e15, 100.0))
    rows["state"] = np.where(rows.index == 0, "OR", "CA")
    regions = {"column": "state", "values": ["CA", "OR", *map(str, range(3000))]}
    run = run_inline(spec_for(tmp_path, rows, [SUM | {"max_weight": 5}], SCALE, epsilon=1000, regions=regions))

    cap = json.loads(published(tmp_path, "manifest.json"))["accuracy"][0]["calibration"]["cap"]
    lone = run.table("total").set_index("region").loc["OR"]
    assert 100 <= cap < 1000
    assert lone["value"] == pytest.approx(cap, rel=0.2)
    assert lone["value"] - lone["low"] == pytest.approx(np.log(10) * 5 * cap / 850, rel=0.01)
