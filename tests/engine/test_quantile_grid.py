from fractions import Fraction

import numpy as np
import pytest

from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.quantiles.prior import prior_for

GRIDS = [
    Grid.of(bounds, step and Fraction(step), digits)
    for digits in (2, 6, 9)
    for bounds, step in [
        ((0, 1e9), None),
        ((1000, 1e9), None),
        ((-1e50, 1e50), None),
        ((-7.5, -0.001234567891), None),
        ((1e9, 1e9 + 2), None),
        ((0, 1e-40), None),
        ((-1e-30, 5), None),
        ((1, 5), "1"),
        ((0, 1), "1"),
        ((-3.3, 7.1), "0.25"),
        ((0, 1e12), "0.01"),
        ((-1e50, 1e50), "1e-50"),
    ]
]


def some_cells(grid):
    ends = np.clip([0, 1, 2, grid.size - 3, grid.size - 2, grid.size - 1], 0, grid.size - 1)
    return np.unique(np.append(ends, np.random.default_rng(0).integers(grid.size, size=300)))


@pytest.mark.parametrize("grid", GRIDS)
def test_cells_are_in_order_within_the_bounds_and_hold_their_own_values(grid):
    cells = some_cells(grid)
    values = grid.values(cells)
    assert 2 <= grid.size < 2**40
    assert (np.diff(values) > 0).all()
    assert (values[0], values[-1]) == (grid.low, grid.high)
    assert np.array_equal(grid.cells(values), cells)
    assert grid.cells(np.array([-np.inf, -1e308, 1e308, np.inf])).tolist() == [0, 0, grid.size - 1, grid.size - 1]


@pytest.mark.parametrize("grid", GRIDS)
def test_every_cell_has_prior_mass_and_is_found_by_it(grid):
    prior, cells = prior_for(grid), some_cells(grid)
    below, through = prior.mass_below(cells), prior.mass_below(cells + 1)
    assert (below[:, 0] == 0).all()
    assert (through > below).all()
    assert (below[:, 1:] >= through[:, :-1]).all()
    whole = np.zeros_like(cells), np.full_like(cells, grid.size)
    for scale in range(len(below)):
        assert np.array_equal(prior.cell_at(np.full(len(cells), scale), below[scale], *whole), cells)
        assert np.array_equal(prior.cell_at(np.full(len(cells), scale), through[scale] - 1, *whole), cells)


@pytest.mark.parametrize("likely", [(2500, 3.3e6), (-40, 7.5), (0, 1e-2), (5, 5)])
def test_a_likely_range_has_nearly_all_of_the_prior_and_every_other_cell_has_some(likely):
    grid = Grid.of((-1e15, 1e15), None, 6)
    prior, (first, last), cells = prior_for(grid, likely), grid.cells(np.array(likely)), some_cells(grid)
    before, through, total = prior.mass_below(np.array([first, last + 1, grid.size])).T
    assert (through - before) / total == pytest.approx(0.999, abs=0.0006)
    assert (prior.mass_below(cells + 1) > prior.mass_below(cells)).all()


def test_numbers_with_few_digits_come_back_exactly():
    grid = Grid.of((-1e9, 1e9), None, 6)
    typed = np.array([0, 0.07, 19.99, -19.99, 1000, 99_999.9, 499_999, 1_250_000, 1e8])
    assert np.array_equal(grid.values(grid.cells(typed)), typed)


def test_other_numbers_are_rounded_to_the_nearest():
    grid = Grid.of((0, 1e9), None, 6)
    assert grid.values(grid.cells(np.array([1_234_567, 999_999.6, 3.14159265]))).tolist() == [1_234_570, 1e6, 3.14159]


def test_a_step_gives_only_its_multiples():
    grid = Grid.of((0.05, 0.55), Fraction("0.1"), 6)
    assert grid.values(np.arange(grid.size)).tolist() == [0.1, 0.2, 0.3, 0.4, 0.5]
