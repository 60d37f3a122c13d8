import json
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest

from veilmark_engine.accounting import rho_for
from veilmark_store.errors import BadInput, Conflict, OverBudget, VeilmarkError
from veilmark_store.ledger import Charge, Ledger
from veilmark_store.ledger.chain import PACK
from veilmark_store.objects import open_objects
from veilmark_store.objects.disk import DiskObjects
from veilmark_store.spec.dataset import Dataset
from veilmark_store.spec.fields import amount


def dataset(**terms):
    return Dataset(**{"name": "sales", "path": "-", "unit": "brokerage", "budget": 1} | terms)


def opened(store, **terms):
    ledger = Ledger(open_objects(str(store)), "sales")
    ledger.register(dataset(**terms))
    return ledger


def charge(period, epsilon, **changes):
    fields = {"run": f"prices/{period}/1", "plan": "p", "epsilon": epsilon, "rho": None, "months": None}
    return Charge(**fields | {"guarantee": "pure", "mechanisms": (), "scheduled": False} | changes)


def test_amounts_are_exact_and_a_refusal_names_the_runs_that_spent_them(any_store):
    ledger = opened(any_store, budget="0.6")
    for period, epsilon in (("a", "0.1"), ("b", "0.2"), ("c", "0.3")):
        ledger.charge(charge(period, epsilon))
    assert ledger.account().summary()["remaining"] == "0"
    with pytest.raises(OverBudget, match=r"0\.000001.*prices/a/1 \(0\.1\), prices/b/1 \(0\.2\), prices/c/1 \(0\.3\)"):
        ledger.charge(charge("d", "0.000001"))


def test_the_first_charge_for_a_run_is_the_only_one(any_store):
    first = opened(any_store).charge(charge("a", 1))
    assert opened(any_store).charge(charge("a", "0.5", plan="other")) == first
    assert opened(any_store).account().spent == 1


def test_racing_writers_never_overspend(tmp_path):
    def race(number):
        try:
            return bool(opened(tmp_path, budget=3).charge(charge(number, 1)))
        except OverBudget:
            return False

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(race, range(16))) == 3


def test_a_write_whose_reply_was_lost_is_not_made_twice(tmp_path):
    class LosesReplies(DiskObjects):
        def create(self, key, data):
            super().create(key, data)
            return False

    ledger = Ledger(LosesReplies(str(tmp_path)), "sales")
    assert ledger.register(dataset())
    ledger.set_budget(Fraction(2), None, "approved")
    assert len(ledger.chain.links) == 2


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ({"budget": 2}, "budget = 1, but the spec states 2"),
        ({"unit": "agent"}, "unit = 'brokerage', but the spec states unit = 'agent'"),
        ({"unit": None, "one_row_per_unit": True}, "states one_row_per_unit"),
        ({"delta": "1e-9"}, "delta = 0, but"),
        ({"budget_scope": "month", "time": "day"}, "budget_scope"),
        ({"allow_random_dp": True}, "without allow_random_dp"),
        ({"reserve": "0.5"}, "reserve = 0, but"),
    ],
)
def test_terms_are_fixed_at_first_use(tmp_path, terms, cause):
    with pytest.raises(Conflict, match=cause):
        opened(tmp_path).account_for(dataset(**terms))


def test_the_budget_changes_on_the_record_and_the_old_figure_lifts_nothing(tmp_path):
    ledger = opened(tmp_path, budget=5)
    ledger.charge(charge("a", 1))
    ledger.set_budget(Fraction(2), None, "policy")
    assert ledger.account_for(dataset(budget=5)).remaining == 1
    assert ledger.chain.links[-1].event.reason == "policy"
    with pytest.raises(BadInput, match="already spent"):
        ledger.set_budget(Fraction(1, 2), None, None)


def test_scheduled_runs_cannot_spend_the_reserve(tmp_path):
    ledger = opened(tmp_path, budget=3, reserve=1)
    ledger.charge(charge("a", 2, scheduled=True))
    with pytest.raises(OverBudget, match="reserve of 1"):
        ledger.charge(charge("b", 1, scheduled=True))
    ledger.charge(charge("b", 1))
    assert ledger.account().remaining == 0


def test_a_run_over_several_months_charges_each_twice(tmp_path):
    ledger = opened(tmp_path, budget=3, budget_scope="month", time="day")
    january = 12 * 2025
    ledger.charge(charge("a", 1, months=(january, january + 1)))
    ledger.charge(charge("b", 1, months=(january, january + 2)))
    with pytest.raises(OverBudget, match="month 2025-01"):
        ledger.charge(charge("c", "0.1", months=(january, january + 3)))
    ledger.charge(charge("d", 3, months=(january + 2, january + 3)))
    summary = ledger.account().summary()
    assert summary["months"] == {"2025-01": "3", "2025-02": "2", "2025-03": "3"}
    assert (summary["spent"], summary["lifetime"]) == ("3", "5")


@pytest.mark.parametrize("terms", [{"time": "listed"}, {"timezone": "Asia/Tokyo"}, {"date_format": "%M/%d/%Y"}])
def test_what_a_month_is_cannot_change_under_month_budgets(tmp_path, terms):
    monthly = {"budget_scope": "month", "time": "day", "date_format": "%m/%d/%Y"}
    with pytest.raises(Conflict, match=next(iter(terms))):
        opened(tmp_path, **monthly).account_for(dataset(**monthly | terms))


def test_every_amount_that_is_accepted_can_be_read_back(tmp_path):
    opened(tmp_path).set_budget(amount("9e29", "the budget"), amount("1e-50", "the reserve"), None)
    assert opened(tmp_path).account().reserve == Fraction(1, 10**50)
    with pytest.raises(BadInput, match="30 digits"):
        amount("1e30", "the budget")


def test_in_zcdp_twice_the_distance_costs_four_times_rho():
    assert charge("a", 1, rho="0.01", months=(0, 2)).amount_per_month == Fraction("0.04")


def test_a_ledger_with_delta_adds_rho_and_shows_epsilon(tmp_path):
    ledger = opened(tmp_path, budget=2, delta="1e-9")
    assert ledger.account().summary()["remaining"] == "2"
    rho = rho_for(Fraction(1), Fraction("1e-9"))
    ledger.charge(charge("a", 1, rho=rho, guarantee="zcdp"))
    assert ledger.account().summary()["spent"] == "1"
    for period in "bc":
        ledger.charge(charge(period, 1, rho=rho, guarantee="zcdp"))
    with pytest.raises(OverBudget):
        ledger.charge(charge("d", 1, rho=rho, guarantee="zcdp"))
    summary = ledger.account().summary()
    assert Fraction(summary["rho"]["spent"]) == 3 * rho
    assert 1.7 < float(summary["spent"]) < 1.8
    assert summary["guarantee"] == "zcdp"


def test_a_total_shows_the_weakest_guarantee_in_it(tmp_path):
    ledger = opened(tmp_path, budget=3)
    for period, guarantee in (("a", "conditional"), ("b", "none"), ("c", "pure")):
        ledger.charge(charge(period, 1, guarantee=guarantee))
    assert ledger.account().guarantee == "none"
    assert ledger.account_after(2).guarantee == "conditional"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "missing"),
        (lambda path: path.write_text(path.read_text().replace('"0.5"', '"0.1"')), "hash chain breaks"),
        (lambda path: path.write_text("{"), "damaged"),
        (lambda path: path.write_text(json.dumps({"format": 99})), "format 99.*upgrade"),
    ],
)
def test_a_damaged_ledger_refuses_charges_and_refills_nothing(tmp_path, damage, cause):
    ledger = opened(tmp_path)
    for period in "ab":
        ledger.charge(charge(period, "0.5"))
    damage(tmp_path / ledger.chain.key(2))
    with pytest.raises(VeilmarkError, match=cause):
        opened(tmp_path).charge(charge("c", "0.1"))


@pytest.mark.parametrize("lost", [(2,), (1, 2)])
def test_a_ledger_that_lost_its_end_refills_nothing(tmp_path, lost):
    ledger = opened(tmp_path)
    ledger.charge(charge("a", 1))
    for number in lost:
        (tmp_path / ledger.chain.key(number)).unlink()
    with pytest.raises(VeilmarkError, match=r"000000002\.json was written but is gone"):
        opened(tmp_path).charge(charge("b", 1))
    with pytest.raises(VeilmarkError, match="is gone"):
        Ledger(open_objects(str(tmp_path)), "sales").note_study("prices", "a")


def test_a_long_ledger_opens_from_its_packs(tmp_path):
    class Counting(DiskObjects):
        reads = 0

        def get(self, key, span=None):
            self.reads += 1
            return super().get(key, span)

    ledger = opened(tmp_path, budget=1000)
    for period in range(2 * PACK + 4):
        ledger.charge(charge(period, 1))
    objects = Counting(str(tmp_path))
    assert Ledger(objects, "sales").account().spent == 2 * PACK + 4
    assert objects.reads == 2 + 5
