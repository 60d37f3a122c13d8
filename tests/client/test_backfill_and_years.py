"""Ranges of periods, and a budget that must last."""

from fractions import Fraction

import pytest

from tests.support.in_process import command_line
from tests.support.releases import HOMES, MONTHS, PRICE, run_inline, write_spec
from tests.support.served import served
from tests.support.servers import Redis
from tests.support.service import TRIGGER_TOKEN
from veilmark_store.errors import OverBudget

QUARTER = ("--period", "2025-01..2025-03")


@pytest.fixture
def veilmark(capsys, monkeypatch):
    return command_line(capsys, monkeypatch)


def test_a_backfill_charges_nothing_unless_all_fits_and_skips_what_is_paid(folder, veilmark):
    spec = write_spec(folder, {"budget": 2.5}, statistic=[HOMES])
    refused = veilmark("run", spec, *QUARTER, code=3)
    assert ("costs ε = 3 in all" in refused.out, "before prices/2025-03/1 fit" in refused.err) == (True, True)
    assert not list(folder.glob("veilmark-store/*/*"))
    for wrong in ("2025-03..2025-01", "2025-01..2025-Q2", "2025-01..", "1000-01..9000-01"):
        veilmark("run", spec, "--period", wrong, code=2)
    run_inline(spec, MONTHS[0])
    assert veilmark("plan", spec, *QUARTER, "--json", code=3).json["cost"] == "2"
    done = veilmark("run", spec, "--period", "2025-01..2025-02", "--processes", 1, "--json").json
    assert [(each["period"], each["repeated"]) for each in done["runs"]] == [("2025-01", True), ("2025-02", False)]
    assert (done["cost"], done["budget"]["spent"]) == ("1", "2")


def test_through_a_server_it_keeps_off_the_reserve_and_a_revision_warns(folder, veilmark, monkeypatch):
    write_spec(folder, {"budget": 4, "reserve": 1}, statistic=[HOMES], schedule="0 6 3 * *")
    monkeypatch.setenv("VEILMARK_TRIGGER_TOKEN", TRIGGER_TOKEN)
    (folder / "redis").mkdir()
    with Redis(folder / "redis") as redis, served(folder, redis) as http:
        run = ("run", "prices", "--server", str(http.base_url))
        veilmark(*run, "--period", "2025-01..2025-04", code=3)
        assert http.get("/v1/runs").json() == []
        done = veilmark(*run, "--period", "2025-01..2025-02", "--json").json
        assert ([each["period"] for each in done["runs"]], done["budget"]["spent"]) == (list(MONTHS[:2]), "2")
        assert "prices/2025-03/1" in veilmark(*run, "--period", "2025-01", "--revision", 2, "--reason", "Late").err


@pytest.mark.parametrize(
    ("dataset", "window", "lost"),
    [
        ({"budget": 12}, 1, "prices/2026-01/1"),
        ({"budget": 1000}, 1, None),
        ({"budget": 4, "budget_scope": "month"}, 2, "prices/2025-03/1"),
        ({"budget": 2, "budget_scope": "month"}, 1, None),
    ],
)
def test_a_revision_names_the_later_run_that_it_makes_unaffordable(folder, veilmark, dataset, window, lost):
    spec = write_spec(folder, dataset, statistic=[HOMES], window=window, schedule="0 6 3 * *")
    run_inline(spec, MONTHS[1])
    warning = veilmark("plan", spec, "--period", MONTHS[1], "--revision", 2, "--json").json["revision_warning"]
    assert f"later run {lost}" in warning if lost else warning is None


def test_the_largest_epsilon_lasts_the_years_and_a_little_more_does_not(folder, veilmark):
    def plan(dataset, epsilon, *options):
        spec = write_spec(folder, {"budget": 12} | dataset, epsilon=epsilon, window=3, statistic=[PRICE, HOMES])
        return veilmark("plan", spec, "--period", MONTHS[0], "--units", 20_000, *options, "--json").json

    years = plan({}, [0.1, 0.2], "--years", 3)["years"]
    assert [float(option["epsilon"]) for option in years["options"]][::2] == pytest.approx([1 / 3, 2], rel=0.01)
    for option in years["options"]:
        terms = {"budget_scope": option["budget_scope"], "delta": float(option["delta"])}
        ends = [
            plan(terms, [float(Fraction(tier) * Fraction(by)) for tier in option["tiers"]])["runs_out"]
            for by in ("1", "1.02")
        ]
        assert ends[0] is None or ends[0]["runs_before"] >= 36
        assert ends[1]["runs_before"] < 36
        assert all(0 < each["trend_margin"] <= each["margin"] for each in option["accuracy"])
    advice = [plan({}, 1, "--years", 3, "--target-margin", each)["years"]["recommended"] for each in (1000, 0.01)]
    assert advice[0] == "lifetime" != advice[1]


def test_once_the_terms_are_fixed_the_years_count_what_is_spent(folder, veilmark):
    run_inline(spec := write_spec(folder, {"budget": 7}, statistic=[HOMES]), MONTHS[0])
    assert "Recommended: a lifetime budget, at epsilon = [0.5]" in veilmark("plan", spec, "--years", 1).out


def test_a_month_budgets_refusal_lists_what_each_run_cost_that_month(folder):
    spec = write_spec(folder, {"budget": 10, "budget_scope": "month"}, epsilon=4, window=2, statistic=[HOMES])
    run_inline(spec, MONTHS[1])
    with pytest.raises(OverBudget, match=r"needs ε = 8.*prices/2025-02/1 \(8\)"):
        run_inline(spec, MONTHS[2])
