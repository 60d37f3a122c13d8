from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.intervals import value_intervals

pytestmark = pytest.mark.filterwarnings("error")

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
GRID = Grid.of((-1e9, 1e9), None, 6)


@pytest.mark.parametrize(
    ("law", "tolerance"),
    [(stats.lognorm(0.7, scale=4e5), 0.002), (stats.norm(37, 0.4), 0.002), (stats.norm(0, 9), 0.1)],
)
def test_the_ends_are_the_values_at_the_allowed_ranks(law, tolerance):
    low, high = value_intervals(GRID, LEVELS, law.ppf(LEVELS), 2, 3)
    assert low == pytest.approx(law.ppf(LEVELS - 0.02), rel=tolerance)
    assert high == pytest.approx(law.ppf(LEVELS + 0.03), rel=tolerance)


def test_a_withheld_value_has_no_interval_and_shapes_none():
    law = stats.lognorm(0.7, scale=4e5)
    low, high = value_intervals(GRID, LEVELS, np.where(LEVELS > 0.9, np.nan, law.ppf(LEVELS)), 10, 10)
    assert np.isnan([low[-1], high[-1]]).all()
    assert high[-2] == pytest.approx(law.ppf(0.85), rel=0.002)
    assert np.isnan(value_intervals(GRID, LEVELS, np.full(5, np.nan), 10, 10)).all()


@pytest.mark.parametrize("values", [[1, 1, 1, 1, 1], [0, 0, 0, 0, 0], [0, 0, 2, 4, 5], [3]])
def test_intervals_hold_their_values_and_keep_to_the_bounds_and_the_step(values):
    levels, values = (LEVELS if len(values) > 1 else [0.5]), np.array(values, dtype=float)
    low, high = value_intervals(Grid.of((0, 5), Fraction(1), 6), levels, values, 100, 100)
    assert ((low <= values) & (values <= high)).all()
    assert {*low, *high} <= {0, 1, 2, 3, 4, 5}
