"""The private steps on a panel: what one unit can change, the law of the noise, and what comes out."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from tests.support.laws import BY_CHANCE, fit
from tests.support.panels import class_variances, job_years
from tests.support.replay import losses, quick_noise
from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.panels.bounding import Terms, bounded_sums, measure_sums
from veilmark_engine.panels.effects import estimate_effects
from veilmark_engine.panels.employer_moves import Payrolls, measure_moves, weighted_moves
from veilmark_engine.panels.histories import synthesize
from veilmark_engine.panels.job_years import JobYears, find_years, least_in_a_year
from veilmark_engine.weights import TICKS

YEARS = np.arange(2010, 2016)
pytestmark = pytest.mark.filterwarnings("error")


def by_worker(rows, place=None):
    worker, employer = (np.unique(rows[key], return_inverse=True)[1] for key in ("worker", "employer"))
    place = rows.employer % 10 if place is None else place
    return JobYears.of(worker, rows.year.to_numpy(), employer, np.asarray(place), rows.log_wage.to_numpy())


def by_employer(rows):
    worker, employer = (np.unique(rows[key], return_inverse=True)[1] for key in ("worker", "employer"))
    return Payrolls.of(employer, worker, rows.year.to_numpy(), rows.log_wage.to_numpy())


MECHANISMS = {
    "effects": (
        "worker",
        lambda rows, years, budget: estimate_effects(by_worker(rows, rows.employer), 60, years, budget),
    ),
    "histories": ("worker", lambda rows, years, budget: synthesize(by_worker(rows), 10, years, budget)),
    "moves": ("employer", lambda rows, years, budget: measure_moves(by_employer(rows), years, 3, budget)),
}


@pytest.fixture(scope="module")
def messy():
    """With second jobs and missing wages. Worker 7 moves every year, at wild wages."""
    rows = job_years(500).query("worker != 7")
    second = rows.sample(600, random_state=0).assign(employer=lambda jobs: (jobs.employer * 7 + 1) % 60)
    wild = {"worker": 7, "year": YEARS, "employer": [1, 12, 3, 44, 5, 59], "log_wage": [1e9, -9, 20, -np.inf, 8, -4]}
    rows = pd.concat([rows, second, pd.DataFrame(wild)], ignore_index=True)
    rows.loc[::50, "log_wage"] = np.nan
    return rows


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(noise, "measure", quick_noise)


def test_a_unit_moves_bounded_sums_by_at_most_the_bound_whatever_its_terms():
    rng = np.random.default_rng(0)
    others = Terms(rng.integers(1, 50, 400), rng.integers(5, size=400), rng.normal(size=400))
    for values in ([0.3], [1e300, -np.inf, np.nan], rng.normal(size=999), np.full(7, 0.1)):
        own = Terms(np.zeros(len(values), int), np.arange(len(values)) % 5, np.array(values))
        gap = bounded_sums(Terms.joined(own, others), 5, 0.7) - bounded_sums(others, 5, 0.7)
        assert np.array_equal(gap, bounded_sums(own, 5, 0.7))
        assert 0 < np.abs(gap).sum() <= TICKS
    assert np.abs(gap).sum() > 0.999 * TICKS


def test_bounded_sums_have_the_noise_of_their_bound_and_share():
    nothing = Terms.ones(np.zeros(0, int), np.zeros(0, int))
    noisy = measure_sums(Curator(nothing, Budget.of(2)), lambda terms: terms, 10_000, 3, Fraction(1, 4))
    counts = np.bincount(np.abs(noisy.values).astype(int).clip(max=99), minlength=100)
    fits = [fit(counts, np.exp(-np.arange(100) * off / 6)) for off in (1, 0.7, 1.3)]
    assert fits[0] > BY_CHANCE > max(fits[1:])


@pytest.mark.parametrize("years", [YEARS, None], ids=["public years", "bought years"])
@pytest.mark.parametrize("name", MECHANISMS)
def test_on_neighbouring_panels_no_step_loses_more_than_it_paid(messy, name, years):
    unit, mechanism = MECHANISMS[name]
    budget = Budget.of(200)
    for gone in (0, 1, 7, messy[unit].max()):
        steps = losses(lambda rows: mechanism(rows, years, budget), messy, messy[messy[unit] != gone])
        assert all(lost <= paid for lost, paid in steps)
        assert sum(paid for _, paid in steps) == budget.amount
        assert sum(lost for lost, _ in steps) > budget.amount / 10


@pytest.mark.parametrize("max_weight", [1, 5, 30])
def test_removing_any_employer_keeps_the_table_within_its_bound(messy, max_weight):
    def table(rows):
        return weighted_moves(by_employer(rows).in_years(YEARS), len(YEARS), np.linspace(2.6, 3.4, 9), max_weight)

    whole = table(messy)
    changes = [np.abs(whole - table(messy[messy.employer != gone])).sum() for gone in messy.employer.unique()]
    assert 0.4 * max_weight * TICKS < max(changes) <= 2 * max_weight * TICKS


def test_a_second_job_does_not_take_over_the_move_of_a_removed_employer():
    """Each worker joins employer 0 and one of their own. Promoting those would move the table by 50."""
    jobs = [(w, year, e, float(e > 0)) for w in range(50) for year, e in ((0, 100 + w), (1, 0), (1, 200 + w))]
    rows = pd.DataFrame(jobs, columns=["worker", "year", "employer", "log_wage"])
    tables = [weighted_moves(by_employer(each), 2, np.array([0.5]), 2) for each in (rows, rows[rows.employer > 0])]
    assert tables[1].tolist() == [[0, 0], [0, 50 * TICKS]]
    assert np.abs(tables[0] - tables[1]).sum() <= 2 * TICKS


def test_under_the_cap_the_employers_table_is_the_plain_one():
    rows = job_years(500)
    cuts = np.linspace(2.6, 3.4, 9)
    rows["pay"] = np.searchsorted(cuts, rows.groupby("employer").log_wage.transform("mean"))
    pairs = rows.merge(rows.assign(year=rows.year - 1), on=["worker", "year"]).query("employer_x != employer_y")
    plain = np.bincount(pairs.pay_x * 10 + pairs.pay_y, minlength=100).reshape(10, 10)
    assert np.array_equal(weighted_moves(by_employer(rows).in_years(YEARS), 6, cuts, 10_000), plain * TICKS)


@pytest.mark.parametrize("epsilon", ["1e-6", 1, "1e12"])
@pytest.mark.parametrize("name", MECHANISMS)
def test_no_panel_makes_a_draw_fail(messy, quick, monkeypatch, name, epsilon):
    monkeypatch.setattr("veilmark_engine.panels.histories.MAX_ROWS", 2000)
    panels = [
        messy[:0],
        messy[:1],
        messy.query("worker == 7"),
        messy.assign(log_wage=np.nan),
        messy.assign(log_wage=1.0),
    ]
    for rows in [*panels, messy.assign(employer=3), messy.assign(year=9999)]:
        for years in (YEARS, YEARS[:2], None):
            drawn = MECHANISMS[name][1](rows, years, Budget.of(epsilon))
            figures = {"effects": "employer_effects", "histories": "wage_changes", "moves": "cuts"}[name]
            assert np.isfinite(getattr(drawn, figures)).all()
            assert name != "histories" or np.isfinite(drawn.rows.wage).all()


@pytest.mark.parametrize("times_fuller", [1, 3, 30])
def test_a_year_of_the_least_weight_is_found_beside_a_fuller_one(monkeypatch, times_fuller):
    monkeypatch.setattr(noise, "measure", lambda values, *_: values)
    budget = Budget.of(1)
    thin = int(least_in_a_year(budget)) + 1
    year = np.repeat([2010, 2011], [times_fuller * thin, thin])
    assert find_years(Curator((np.arange(len(year)), year), budget), lambda data: data).tolist() == [2010, 2011]


def test_effects_find_the_years_their_growth_and_who_pays_well(quick):
    rows = job_years(20_000)
    found = estimate_effects(by_worker(rows, rows.employer), 60, None, Budget.of(8))
    assert found.years.tolist() == YEARS.tolist()
    assert np.diff(found.year_effects) == pytest.approx(0.02, abs=0.012)
    assert np.corrcoef(found.employer_effects[rows.employer], rows.effect)[0, 1] > 0.95
    assert found.employment.sum() == pytest.approx(20_000, rel=0.02)


@pytest.mark.parametrize("years", [2, 20])
def test_histories_keep_the_decomposition_and_the_durations(quick, years):
    rows = job_years(200_000 // years, 200, years)
    real = by_worker(rows, pd.qcut(rows.effect.rank(method="dense"), 10, labels=False)).in_years(
        2010 + np.arange(years)
    )
    synthetic = synthesize(real, 10, np.arange(years), Budget.of(20)).rows

    def summary(panel):
        frame = pd.DataFrame({"worker": panel.worker, "employer_class": panel.place, "log_wage": panel.wage})
        durations = np.bincount(np.bincount(np.cumsum(~panel.stays))[1:], minlength=21)
        return class_variances(frame), durations / durations.sum()

    (variances, durations), wanted = summary(synthetic), summary(real)
    assert variances == pytest.approx(wanted[0], rel=0.15)
    assert np.abs(durations - wanted[1]).sum() / 2 < 0.02
