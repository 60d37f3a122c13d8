import math

import numpy as np
import pytest
from scipy import stats

from veilmark_engine.audit import Counts, Guesser, least_loss

RISK = 1e-10


def table(*features):
    """Draws of one table with one region."""
    return [np.column_stack(features)[:, None, :]]


def bound(without, with_unit, draws, zcdp=False):
    guesser = Guesser.learn(without(draws // 3), with_unit(draws // 3), draws, RISK, zcdp=zcdp)
    return least_loss(guesser.count(without(draws), with_unit(draws)), RISK, zcdp=zcdp)


@pytest.mark.parametrize("zcdp", [False, True])
@pytest.mark.parametrize(("often", "seldom"), [(0.5, 0.5), (0.7, 0.3), (0.3, 0.05)])
def test_a_bound_passes_the_true_loss_no_more_often_than_its_risk(often, seldom, zcdp):
    orders = 1 + np.geomspace(1e-4, 100, 2000)
    renyi = np.log(often**orders * seldom ** (1 - orders) + (1 - often) ** orders * (1 - seldom) ** (1 - orders))
    truth = (renyi / (orders * (orders - 1))).max() if zcdp else math.log(often / seldom)
    counts = np.arange(31)
    chances = np.outer(stats.binom.pmf(counts, 30, often), stats.binom.pmf(counts, 30, seldom))
    bounds = np.array([[least_loss(Counts(hits, alarms, 30), 0.2, zcdp=zcdp) for alarms in counts] for hits in counts])
    assert 0 < chances[bounds > truth + 1e-9].sum() <= 0.2


def test_a_perfect_guess_proves_what_its_number_of_draws_allows():
    edge = (RISK / 2) ** (1 / 1000)
    assert least_loss(Counts(1000, 0, 1000), RISK) == pytest.approx(math.log(edge / (1 - edge)))


@pytest.mark.parametrize("zcdp", [False, True])
@pytest.mark.parametrize("counts", [Counts(0, 0, 50), Counts(50, 50, 50), Counts(0, 50, 50), Counts(1, 0, 1)])
def test_counts_that_show_nothing_give_zero(counts, zcdp):
    assert least_loss(counts, RISK, zcdp=zcdp) == 0


def test_laplace_noise_is_bounded_closely_among_features_that_say_nothing():
    rng = np.random.default_rng(0)

    def side(centre):
        return lambda draws: table(rng.normal(size=draws), rng.laplace(centre, 1, draws), np.ones(draws))

    assert 0.85 < bound(side(0), side(1), 60_000) <= 1


def test_gaussian_noise_is_bounded_in_rho():
    rng = np.random.default_rng(1)
    without, with_unit = (lambda draws, centre=centre: table(rng.normal(centre, 1, draws)) for centre in (0, 1))
    assert 0.25 < bound(without, with_unit, 60_000, zcdp=True) <= 0.5


def test_evidence_adds_up_over_regions_and_tables():
    rng = np.random.default_rng(2)

    def side(centre):
        return lambda draws: [rng.laplace(centre, 1, (draws, 4, 1)) for _ in range(2)]

    assert 2 < bound(side(0), side(0.5), 30_000) <= 4


def test_an_outcome_that_only_the_smaller_dataset_can_give_is_found():
    rng = np.random.default_rng(3)
    assert bound(lambda draws: table(rng.binomial(1, 0.2, draws)), lambda draws: table(np.zeros(draws)), 3000) > 2


def test_equal_laws_give_zero_however_many_features_there_are_to_overfit():
    rng = np.random.default_rng(4)

    def either(draws):
        return [rng.normal(size=(draws, 1, 100))]

    assert bound(either, either, 600) == 0
