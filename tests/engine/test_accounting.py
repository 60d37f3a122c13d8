import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opendp import combinators, domains, measurements, metrics, mod

from veilmark_engine.accounting import Budget, epsilon_for, rho_for
from veilmark_engine.weights import TICKS, Histogram, row_ticks


@pytest.mark.parametrize("epsilon", ["0.01", "1", "8", "100"])
@pytest.mark.parametrize("delta", ["1e-5", "1e-9"])
def test_rho_gives_the_epsilon_that_opendp_finds_and_no_more(epsilon, delta):
    mod.enable_features("contrib")
    sigma = math.sqrt(1 / (2 * rho_for(Fraction(epsilon), Fraction(delta))))
    gaussian = measurements.make_gaussian(
        domains.atom_domain(T=float, nan=False), metrics.absolute_distance(T=float), sigma
    )
    found = combinators.make_zCDP_to_approxDP(gaussian).map(1.0).epsilon(float(delta))
    assert float(epsilon) * (1 - 1e-6) < found <= float(epsilon)


@pytest.mark.parametrize("epsilon", ["0.000001", "1e12"])
def test_the_extreme_tiers_convert(epsilon):
    delta = Fraction("1e-9")
    assert float(epsilon) * 0.999 < epsilon_for(rho_for(Fraction(epsilon), delta), delta) <= float(epsilon)


@given(st.fractions(Fraction(1, 10**9), 10**6))
def test_pure_mechanisms_never_cost_more_rho_than_they_are_given(rho):
    budget = Budget(rho, zcdp=True)
    assert rho * Fraction("0.999999") < budget.pure_epsilon**2 / 2 <= rho
    assert rho * Fraction("0.999999") < budget.softmax_epsilon**2 / 8 <= rho


@given(st.integers(1, 10**9), st.integers(1, 100_000))
def test_a_unit_weighs_at_most_max_weight(rows, max_weight):
    ticks = int(row_ticks(np.array([rows]), max_weight)[0])
    assert min(rows, max_weight) * TICKS - rows < rows * ticks <= min(rows, max_weight) * TICKS


def test_sums_of_ticks_are_not_rounded():
    histogram = Histogram.of(np.array([[7, 1], [2, 5], [7, 1]]), np.array([2**60, 5, 1]))
    assert (histogram.cells.tolist(), histogram.ticks.tolist()) == ([[2, 5], [7, 1]], [5, 2**60 + 1])
