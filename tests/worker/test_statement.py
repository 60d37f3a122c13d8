from tests.support.releases import HOMES, PRICE, run_inline, write_spec
from veilmark_store.ledger import Ledger
from veilmark_store.objects import open_objects


def statement(spec, period, tier="1"):
    run_inline(spec, period)
    return (spec.parent / f"veilmark-store/releases/{spec.stem}/{period}/1/{tier}/statement.txt").read_text("utf-8")


def test_the_statement_gives_the_unit_the_spending_the_mechanism_and_the_limits(folder):
    where = {"type": ["house"], "rooms": {"min": 2}}
    spec = write_spec(folder, {"max_dropped": 1}, epsilon=[1, 2], where=where, statistic=[PRICE | {"max_weight": 5}])
    assert "Studies" not in statement(spec, "2025-01")
    Ledger(open_objects(str(folder / "veilmark-store")), "sales").note_study("prices", "2025-01")
    text = statement(spec, "2025-02")
    for words in (
        "one brokerage, with all its rows",
        "The guarantee is pure",
        "This tier spent ε = 1.",
        "together spent ε = 3.",
        "ε = 6 in total",
        "it repeats what this tier published for earlier periods",
        "joint_quantiles/v2",
        "min(1, 5/m)",
        "1,000 and 100,000,000",
        "large units count for less",
        "type is house; rooms is at least 2",
        "was refused",
        "That the run was not refused",
        "Studies of the real data by the steward (1,",
    ):
        assert words in text


def test_a_month_budget_is_called_weaker_and_shown_beside_the_lifetime_total(folder):
    text = statement(write_spec(folder, {"budget_scope": "month"}, window=2, statistic=[HOMES]), "2025-02")
    for words in ("which is weaker", "each month that it read ε = 2.", "ε = 1 in total"):
        assert words in text


def test_a_weaker_guarantee_is_named_in_its_own_run_and_in_later_totals(folder):
    terms = {"conditional_on": ["the cut points\nWhat was spent"], "not_protected": ["Employers."], "delta": 1e-9}
    text = statement(write_spec(folder, terms, name="first", statistic=[HOMES]), "2025-01")
    for words in ("The guarantee is conditional", "the cut points", "- Employers.", "at δ = 1e-09 (ρ = 0.01"):
        assert words in text
    assert text.splitlines().count("What was spent") == 1
    later = statement(write_spec(folder, {"delta": 1e-9}, statistic=[HOMES]), "2025-01")
    assert "The guarantee is zcdp" in later
    assert "The weakest guarantee in that total is conditional" in later
