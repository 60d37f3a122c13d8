import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from veilmark_engine.hierarchy import add_up


@given(st.integers(0, 10_000))
def test_the_two_passes_give_weighted_least_squares(seed):
    rng = np.random.default_rng(seed)
    states = np.append(np.arange(3), rng.integers(3, size=6))
    design = np.vstack([np.ones(9), states == np.arange(3)[:, None], np.eye(9)])
    totals, variances = rng.normal(50, 30, 13), rng.uniform(0.1, 20, 13)

    estimates, errors = add_up(np.split(totals, [1, 4]), np.split(variances, [1, 4]), [np.zeros(3, int), states])

    covariance = design @ np.linalg.inv(design.T @ (design / variances[:, None])) @ design.T
    assert np.allclose(np.concatenate(estimates), covariance @ (totals / variances))
    assert np.allclose(np.concatenate(errors), np.diag(covariance))
