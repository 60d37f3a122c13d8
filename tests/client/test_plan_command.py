from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from tests.support.in_process import command_line
from tests.support.releases import HOMES, MIX, MONTHS, PRICE, run_inline, write_spec
from veilmark_store.errors import OverBudget


@pytest.fixture
def veilmark(capsys, monkeypatch):
    return command_line(capsys, monkeypatch)


@pytest.fixture
def plan(veilmark):
    return lambda spec, *options, code=0: veilmark("plan", spec, *options, "--json", code=code).json


def test_a_plan_reads_no_rows_and_writes_nothing(folder, plan):
    for file in folder.rglob("*.parquet"):
        file.write_bytes(b"not parquet")
    spec = write_spec(folder, epsilon=[0.1, 0.2])
    before = set(folder.rglob("*"))
    found = plan(spec, "--period", "2025-01")
    assert set(folder.rglob("*")) == before
    assert (found["status"], found["cost"], found["tasks"]) == ("ready", "0.3", 8)
    assert (found["budget"]["remaining"], found["budget_after"]["remaining"]) == ("10", "9.7")
    assert found["year"]["cost"] == "3.6"
    assert found["runs_out"] == {"period": "2027-10", "release": "prices", "runs_before": 33}


@pytest.mark.parametrize(
    ("dataset", "changes"),
    [
        ({"budget": 2.5}, {}),
        ({"budget": 3, "reserve": 1}, {"schedule": "0 6 3 * *"}),
        ({"budget": 1.5, "delta": 1e-9}, {}),
    ],
)
def test_the_ledger_refuses_the_very_period_that_was_forecast(folder, plan, veilmark, dataset, changes):
    spec = write_spec(folder, dataset, statistic=[HOMES], **changes)
    assert plan(spec, "--period", MONTHS[0])["runs_out"]["period"] == MONTHS[2]
    for month in MONTHS[:2]:
        run_inline(spec, month)
    with pytest.raises(OverBudget):
        run_inline(spec, MONTHS[2])
    refused = veilmark("plan", spec, "--period", MONTHS[2], code=3)
    assert "OVER BUDGET" in refused.out
    assert "prices/2025-01/1" in refused.err
    assert plan(spec, "--period", MONTHS[2], code=3)["status"] == "over_budget"
    paid = plan(spec, "--period", MONTHS[0])
    assert (paid["status"], paid["cost"], paid["runs_out"]["period"]) == ("charged", "0", MONTHS[2])
    assert plan(spec, "--period", MONTHS[0], "--revision", 2, code=3)["cost"] == "1"


@pytest.mark.parametrize(
    ("window", "budget", "per_run", "per_month", "end"),
    [(1, 1, "1", "1", None), (12, 24, "2", "24", None), (12, 23, "2", "24", "2025-12"), (3, 5, "2", "6", "2025-03")],
)
def test_overlapping_windows_charge_each_month_twice_a_run(folder, plan, window, budget, per_run, per_month, end):
    spec = write_spec(folder, {"budget_scope": "month", "budget": budget}, window=window)
    found = plan(spec, "--period", "2025-01")
    assert (found["cost_per_month"], found["year"]["cost_per_month"], found["year"]["cost"]) == (
        per_run,
        per_month,
        "12",
    )
    assert (found["runs_out"] or {}).get("period") == end


def test_with_a_delta_rho_adds_up_and_epsilon_does_not(folder, plan, veilmark):
    spec = write_spec(folder, {"delta": 1e-9})
    found = plan(spec, "--period", "2025-01")
    assert Fraction(found["year"]["cost_rho"]) == 12 * Fraction(found["cost_rho"])
    assert found["cost"] == "1"
    assert 3 < float(found["year"]["cost"]) < 4
    assert f"ε = 1 (ρ = {found['cost_rho']}) at δ = 1e-09" in veilmark("plan", spec, "--period", "2025-01").out


def test_other_releases_are_found_beside_the_spec_and_in_the_ledger(folder, plan, veilmark):
    terms = {"budget": 20}
    gone = write_spec(folder, terms, name="gone", epsilon=0.5, statistic=[HOMES])
    run_inline(gone, "2025-01")
    gone.unlink()
    write_spec(folder, terms, name="quarterly", epsilon=2, period="quarter", schedule="0 6 3 * *")
    write_spec(folder, terms, name="twice", epsilon=0.25, schedule="0 6 3 1,7 *")
    write_spec(folder, {"name": "other"}, name="unrelated")
    write_spec(folder, terms | {"store": "elsewhere"}, name="away")
    (folder / "pyproject.toml").write_text("[project]\nname = 'x'\n")
    spec = write_spec(folder, terms)
    found = plan(spec, "--period", "2025-02")
    assert [tuple(each.values()) for each in found["year"]["releases"]] == [
        ("prices", "spec", 12, "12"),
        ("gone", "ledger", 12, "6"),
        ("quarterly", "spec", 4, "8"),
        ("twice", "spec", 2, "0.5"),
    ]
    # By October: 0.5 + 9 × 1.5 + 3 × 2 + 0.25 would be 20.25, and `gone` comes last.
    assert found["runs_out"] == {"period": "2025-10", "release": "gone", "runs_before": 9}
    assert found["runs_out_alone"]["period"] == "2026-09"
    assert "ε = 26.5 for 30 runs of 4 releases" in veilmark("plan", spec, "--period", "2025-02").out


def test_without_a_period_it_plans_the_next_one(folder, plan):
    spec = write_spec(folder, statistic=[HOMES])
    run_inline(spec, "2025-Q1")
    found = plan(spec)
    assert (found["period"], found["status"], found["year"]["cost"]) == ("2025-Q2", "waiting", "4")
    assert "no partition" in found["input_problem"]


def test_a_dataset_with_no_time_and_no_files_yet_is_told_how_many_runs_fit(tmp_path, veilmark):
    text = veilmark("plan", write_spec(tmp_path, {"time": None}, epsilon=3)).out
    assert "NOT READY" in text
    assert "after 3 more runs" in text
    assert "large units count for less" in text


def test_the_expected_margin_is_the_one_that_a_run_publishes(tmp_path, plan):
    prices = np.random.default_rng(0).lognormal(13, 1, 50_000)
    pd.DataFrame({"brokerage": np.arange(50_000) // 5, "price": prices}).to_parquet(tmp_path / "sales.parquet")
    spec = write_spec(tmp_path, {"path": "sales.parquet", "time": None}, regions=None, epsilon=4)
    (light,) = plan(spec, "--units", 10_000)["accuracy"]
    (heavy,) = plan(spec, "--units", 10_000, "--rows-per-unit", 5)["accuracy"]
    assert (light["unit_weight"], heavy["unit_weight"]) == (1, 3)
    assert light["margin_at_max_weight"] == heavy["margin"] < light["margin"] / 2.9
    assert run_inline(spec).table("price")["margin"].max() == pytest.approx(heavy["margin"], rel=0.06)


@pytest.mark.parametrize("delta", [0, 1e-9])
def test_the_epsilon_or_the_units_for_a_target_just_reach_it(tmp_path, plan, delta):
    def first(epsilon, *options):
        spec = write_spec(tmp_path, {"delta": delta, "budget": 1000}, epsilon=epsilon, statistic=[PRICE, MIX, HOMES])
        return plan(spec, *options)["accuracy"]

    needs = first(1, "--target-margin", 5, "--units", 200)
    for index, need in enumerate(needs):
        epsilon = float(need["epsilon_needed"])
        assert first(epsilon, "--units", 200)[index]["margin"] <= 5
        assert first(round(0.98 * epsilon, 4), "--units", 200)[index]["margin"] >= 5
    units = needs[0]["units_needed"]
    assert first(1, "--units", units)[0]["margin"] <= 5 <= first(1, "--units", int(0.98 * units))[0]["margin"]
    assert first(1, "--target-margin", 1, "--units", 7)[0]["epsilon_needed"] is None


def test_statistics_without_a_margin_say_so(tmp_path, veilmark):
    sampled = {"name": "five", "kind": "quantiles", "value": "price", "bounds": [0, 1e7], "method": "sampled"}
    spec = write_spec(tmp_path, {"allow_random_dp": True}, statistic=[sampled, MIX | {"method": "paper"}])
    text = veilmark("plan", spec, "--target-margin", 5).out
    for words in ("none (sampled)", "none (modelled)", "no formal privacy guarantee"):
        assert words in text


@pytest.mark.parametrize("option", [("--target-margin", "nan"), ("--rows-per-unit", 0), ("--period", "2025-13")])
def test_a_bad_option_is_refused(tmp_path, veilmark, option):
    assert veilmark("plan", write_spec(tmp_path), *option, code=2).err.startswith("veilmark: ")


def test_a_workload_that_cannot_fit_is_refused_with_its_size(tmp_path, veilmark):
    columns = {name: list(range(100)) for name in "abcde"}
    huge = {"name": "huge", "kind": "mwem", "columns": columns, "marginals": [list(columns)]}
    assert "10,000,000,000 cells" in veilmark("plan", write_spec(tmp_path, statistic=[huge]), code=2).err
