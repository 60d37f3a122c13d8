"""What prepare keeps for a cap that is chosen later."""

import pytest

from tests.support.preparing import in_small_pieces, prepared
from tests.support.releases import HOMES, MIX, PRICE, sales, write_months, write_spec
from veilmark_engine.weights import TICKS

WIDE = {"name": "wide", "kind": "mwem", "columns": {name: {"edges": list(range(200))} for name in "abcdef"}}
STATISTICS = [PRICE | {"digits": 2}, PRICE | {"name": "by_agent", "sum_per": "agent"}, MIX, HOMES, WIDE]


def histograms(folder, rows, max_weight, cap=None):
    write_months(folder / "sales", rows.assign(**dict.fromkeys("abcdef", rows["rooms"])))
    spec = write_spec(folder, {"time": None}, statistic=[each | {"max_weight": max_weight} for each in STATISTICS])
    return prepared(spec, buckets=2, cap=cap)[0]


@pytest.mark.parametrize("cap", [6, 256])
def test_a_cap_chosen_after_prepare_weighs_as_the_same_cap_stated_before(tmp_path, cap):
    stated = histograms(tmp_path, sales(300), cap)
    with in_small_pieces(600):
        chosen = histograms(tmp_path, sales(300), "auto", cap)
    assert chosen == stated


def test_adding_a_unit_moves_the_histograms_by_at_most_the_chosen_cap(tmp_path):
    rows = sales(600)
    largest = rows["brokerage"] == rows["brokerage"].mode()[0]
    without, with_unit = (histograms(tmp_path, each, "auto", 3) for each in (rows[~largest], rows))
    for name in (each["name"] for each in STATISTICS):
        moves = [ticks - without.get(key, 0) for key, ticks in with_unit.items() if key[0] == name]
        assert min(moves) >= 0
        assert 2.99 * TICKS < sum(moves) <= 3 * TICKS
