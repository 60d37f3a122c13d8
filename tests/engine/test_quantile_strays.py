from fractions import Fraction

import numpy as np
import pytest

from veilmark_engine.accounting import Budget
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.joint import Draw, JointQuantiles
from veilmark_engine.quantiles.margins import Margins
from veilmark_engine.quantiles.ranks import Points

pytestmark = pytest.mark.filterwarnings("error")

BOX_PLOT = (0.05, 0.25, 0.5, 0.75, 0.95)
OFFICES = [7e5, 2.5e6, 5e6, 1.2e7, 4e7]


def judged(values, count, bounds=(1000, 1e10), quantiles=BOX_PLOT, step=None):
    """The margins, and the positions of the values that are not believed."""
    grid = Grid.of(bounds, step, 6)
    drawn = Draw(count, False, Points(grid.cells(np.array(values, float)), np.zeros(len(values))))
    margins, doubtful = Margins(JointQuantiles(grid, quantiles, 1, Budget.of(1))).of_draw(drawn)
    return margins, np.flatnonzero(doubtful).tolist()


@pytest.mark.parametrize(
    ("values", "count", "bounds", "strays"),
    [
        (OFFICES, 350, (1000, 1e10), []),
        ([*OFFICES[:4], 8e9], 350, (1000, 1e10), [4]),
        ([*OFFICES[:4], 8e9], 900, (1000, 1e10), []),
        ([2000, *OFFICES[1:]], 350, (1000, 1e10), [0]),
        ([0, *OFFICES[1:]], 350, (0, 1e10), [0]),
        ([0, 0, 0, 9000, 4e4], 350, (0, 1e9), []),
        ([*OFFICES[:3], 2e9, 3e9], 90, (1000, 1e10), [0, 3, 4]),
        ([5, 25, 50, 75, 95], 350, (0, 100), []),
        ([-3e17, -3e9, 4e5, 6e5, 2e17], 90, (-1e18, 1e18), [0, 1, 4]),
        ([-3e17, 3e5, 4e5, 6e9, 2e17], 90, (-1e18, 1e18), [0, 3, 4]),
        ([2e5, 3e5, 4e5, 6e5, 9e5], 350, (-1e18, 1e18), []),
        ([36.3, 36.7, 37, 37.3, 45], 350, (0, 1000), [4]),
        ([-9e5, -1.2e4, -2000, 8000, 2.2e4], 600, (-1e6, 1e6), [0]),
    ],
)
def test_a_value_beyond_a_very_wide_gap_is_believed_only_in_a_large_enough_region(values, count, bounds, strays):
    assert judged(values, count, bounds)[1] == strays


def test_ratings_never_look_stray():
    assert judged([1, 3, 4, 5, 5], 270, (1, 5), step=Fraction(1))[1] == []


def test_a_lone_quantile_needs_a_larger_region_since_no_gap_can_show_that_it_strayed():
    assert [judged([5e6], count, quantiles=(0.5,))[1] for count in (60, 70)] == [[0], []]


def test_a_strays_margin_reaches_the_end_and_its_neighbours_widen():
    usual, beside_a_stray = (judged([*OFFICES[:4], top], 350)[0] for top in (4e7, 8e9))
    assert usual[4] < 5 == beside_a_stray[4]
    assert beside_a_stray[2] == pytest.approx(1.5 * usual[2], rel=0.01)
