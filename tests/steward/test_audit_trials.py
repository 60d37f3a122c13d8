from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

from veilmark_engine import noise
from veilmark_engine.weights import TICKS
from veilmark_steward.audit.cases import NO_WEIGHTING, PER_REGION
from veilmark_steward.audit.kinds import all_cases
from veilmark_steward.audit.neighbours import Prepared
from veilmark_steward.audit.trial import Trial, conduct
from veilmark_store.runs.plan import Plan

RISK = 1e-9
CASES = {(case.mechanism, case.name): case for case in all_cases()}


def weight_of_unit(case, fault):
    without, with_unit = (Prepared.of(case, fault, with_unit=side).histograms for side in (False, True))
    pairs = zip(*(side["statistic_0", "0"] for side in (without, with_unit)), strict=True)
    return sum(larger.ticks.sum() - smaller.ticks.sum() for smaller, larger in pairs) / TICKS


@pytest.mark.parametrize(("fault", "weight"), [(None, 3), (PER_REGION, 12), (NO_WEIGHTING, 20)])
def test_the_neighbours_differ_by_one_unit_of_full_weight_unless_a_fault_is_planted(fault, weight):
    case = replace(CASES["count", "a unit in many regions"], rows=5, regions=4)
    assert weight_of_unit(case, fault) == pytest.approx(weight)


@pytest.mark.parametrize(("mechanism", "name"), [key for key in CASES if not Trial(CASES[key], effort=0.1).can_fail])
def test_a_case_that_a_quick_audit_skips_draws_its_mechanism_and_can_fail_in_a_full_one(mechanism, name):
    case = CASES[mechanism, name]
    prepared = Prepared.of(case, None, with_unit=True)
    plan = prepared.plan
    assert mechanism == plan.release.guarantee or all(mechanism in each for each in plan.mechanisms)
    assert all(table.shape[0] == 2 and np.isfinite(table).all() for table in prepared.draws(2))
    assert Trial(case).can_fail


def test_the_case_at_the_switch_takes_both_branches():
    prepared = Prepared.of(CASES["auto", "whole or selected"], None, with_unit=False)
    margins_of_the_units_cell = prepared.draws(60)[0][:, 0, -1]
    assert margins_of_the_units_cell.min() < 0 < margins_of_the_units_cell.max()


def too_little_noise(monkeypatch):
    real = noise.add_laplace
    monkeypatch.setattr(noise, "add_laplace", lambda values, scale: real(values, scale * 2 / 3))


def no_weights(monkeypatch):
    weigh = import_module("veilmark_worker.prepare.histograms")
    real = weigh.row_ticks
    monkeypatch.setattr(weigh, "row_ticks", lambda rows, max_weight: real(rows, 1000))


def shares_forgotten(monkeypatch):
    real = Plan.budget
    monkeypatch.setattr(Plan, "budget", lambda self, tier, *rest: real(self, len(self.amounts) - 1, *rest).share(2))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("an empty region", too_little_noise),
        ("a unit with many rows", no_weights),
        ("two statistics, two tiers", shares_forgotten),
    ],
)
def test_a_fault_in_the_real_code_fails_an_ordinary_trial(name, damage, monkeypatch):
    damage(monkeypatch)
    assert not conduct(Trial(CASES["count", name], effort=0.2), RISK).passed


@pytest.mark.parametrize(
    "key", [key for key, case in CASES.items() if case.own is not None and not case.control], ids=str
)
def test_a_split_unit_is_caught_in_a_panel(key):
    assert not conduct(Trial(CASES[key], CASES[key].exposes), RISK).passed
