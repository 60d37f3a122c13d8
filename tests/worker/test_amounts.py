"""What prepare keeps for sums and ratios, and for a dataset that scales its noise."""

import numpy as np
import pytest

from tests.support.preparing import in_small_pieces, prepared
from tests.support.releases import HOMES, MIX, PRICE, sales, write_months, write_spec
from veilmark_engine.totals.amounts import ROWS_CELL
from veilmark_engine.weights import TICKS

SUM = {"name": "total", "kind": "sum", "value": "price"}
RATIO = {"name": "per_room", "kind": "ratio", "value": "price", "over": "rooms"}
MEAN = {"name": "average", "kind": "mean", "value": "price"}
AMOUNTS = [SUM, RATIO, SUM | {"name": "by_agent", "sum_per": "agent"}]


def rows_and_largest_unit():
    rows = sales(400)
    rows["price"] = rows["price"] * np.random.default_rng(0).choice([-1e-3, 0.1, 1e6], len(rows))
    return rows, rows["brokerage"] == rows["brokerage"].mode()[0]


def histograms(folder, rows, statistics, buckets=2, **terms):
    write_months(folder / "sales", rows)
    return prepared(write_spec(folder, {"time": None, **terms}, statistic=statistics), buckets=buckets)[0]


def moves(without, with_unit, name):
    keys = {key for key in without | with_unit if key[0] == name}
    return {key[1:]: with_unit.get(key, 0) - without.get(key, 0) for key in keys}


def test_no_order_of_rows_and_no_split_into_tasks_changes_a_tick(tmp_path):
    rows, _ = rows_and_largest_unit()
    whole = histograms(tmp_path, rows, AMOUNTS, buckets=0)
    with in_small_pieces(120):
        assert histograms(tmp_path, rows[::-1], AMOUNTS) == whole


def test_a_unit_adds_at_most_one_whole_weight_to_each_column_in_cells_of_its_own_size(tmp_path):
    rows, largest = rows_and_largest_unit()
    without, with_unit = (
        histograms(tmp_path, each.assign(price=each["price"].abs()), AMOUNTS) for each in (rows[~largest], rows)
    )
    for statistic, columns in zip(AMOUNTS, (1, 2, 1), strict=True):
        moved = {
            key: ticks
            for key, ticks in moves(without, with_unit, statistic["name"]).items()
            if ticks and key[1] != ROWS_CELL
        }
        assert len({cell // 2 for _, cell in moved}) == 1
        for column in range(columns):
            assert 0.98 * TICKS < sum(abs(ticks) for (_, cell), ticks in moved.items() if cell % 2 == column) <= TICKS


def test_where_noise_is_scaled_a_unit_moves_each_histogram_by_its_rows_and_no_more(tmp_path):
    """Each mechanism's loss is in proportion to that, so k times `max_weight` rows lose k times the ε."""
    rows, largest = rows_and_largest_unit()
    statistics = [each | {"max_weight": 2} for each in (PRICE, MIX, HOMES, MEAN, SUM)]
    without, with_unit = (
        histograms(tmp_path, each, statistics, large_units="scale") for each in (rows[~largest], rows)
    )
    own = sum(moves(without, with_unit, HOMES["name"]).values()) // TICKS
    assert own > 20
    for name in (each["name"] for each in statistics[:-1]):
        assert sum(map(abs, moves(without, with_unit, name).values())) == own * TICKS
    of_sum = sum(abs(ticks) for (_, cell), ticks in moves(without, with_unit, "total").items() if cell != ROWS_CELL)
    assert of_sum == pytest.approx(own * TICKS, rel=0.1)
    assert of_sum <= own * TICKS
