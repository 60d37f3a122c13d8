"""The Python functions read a caller's columns as a run reads a file's."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import veilmark
from tests.support.preparing import prepared
from tests.support.releases import MIX, write_spec
from veilmark_engine.weights import TICKS
from veilmark_worker.reading.frames import rows_of_unit

ODD_KEYS = [Decimal.from_float(0.1), Decimal("1e999999"), b"\xff", "\udc80", 10**400]


def test_odd_keys_are_units_like_any_other():
    column = pd.Series([*ODD_KEYS, *ODD_KEYS, 7, Decimal("7.00"), None, " "], dtype=object)
    frame = pd.DataFrame({"unit": column, "kind": ["a"] * 6 + ["b"] * 6 + ["c"] * 2})
    made = veilmark.synthesize(frame, {"kind": ["a", "b", "c"]}, epsilon=1e9, marginals=1, unit="unit", max_weight=1)
    assert sorted(made.rows["kind"]) == ["a"] * 3 + ["b"] * 3  # six units, each of two rows that weigh a half


def test_odd_categories_count_nowhere():
    frame = pd.DataFrame({"kind": pd.Series([*ODD_KEYS, *["a"] * 4], dtype=object)})
    assert veilmark.synthesize(frame, {"kind": ["a", "b"]}, epsilon=1e9, marginals=1).rows["kind"].tolist() == ["a"] * 4


def test_missing_values_are_dropped_and_huge_ones_clamped():
    values, units = [1, 2, pd.NA, 10**400, 10**400, 10**400], [*ODD_KEYS, "last"]
    plot = veilmark.quantiles(values, epsilon=1e9, bounds=(0, 10), quantiles=[0.3, 0.7], units=units)
    assert plot.values == pytest.approx([2, 10])


BIG_IDS = [2**60 + number for number in range(6)] + [2**61, 2**62, None]


@pytest.mark.parametrize(
    "units",
    [
        BIG_IDS,
        pd.array(BIG_IDS, dtype="Int64"),
        pd.Series(BIG_IDS, dtype="UInt64"),
        pd.Series(BIG_IDS, dtype="int64[pyarrow]"),
        pd.Series(BIG_IDS, dtype="Int64").astype("category"),
        pa.array(BIG_IDS),
        np.ma.masked_equal([each or 0 for each in BIG_IDS], 0),
    ],
)
def test_a_missing_id_merges_no_other_units(units):
    options = {"max_weight": 1, "epsilon": 1e6, "bounds": (0, 365), "quantiles": [0.5]}
    assert veilmark.quantiles([100] * 6 + [1] * 3, units=units, **options).values == pytest.approx([100])


def test_ids_that_floats_have_already_merged_are_refused():
    with pytest.raises(veilmark.BadInput, match="Int64"):
        veilmark.quantiles([1] * 9, units=pd.Series(BIG_IDS, dtype=float), epsilon=1, bounds=(0, 365))


RATES = pd.Series([0.1, 0.2, 0.7], dtype="float32")


@pytest.mark.parametrize(
    ("column", "domain"),
    [
        (pd.Series([True, False, True]), 2),
        (pd.Series([True, False, True], dtype="boolean"), ["True", "False"]),
        (pd.Series([1, 0, 1]), [False, True]),
        (pd.Series(["t", "f", "t"], dtype="string[python]"), [False, True]),
        (pd.Series(["a", "b", None], dtype="string[pyarrow]"), ["a", "b", None]),
        (pd.Series([0, 1, 0], dtype="Sparse[int]"), 2),
        (pd.Series(["0.10", "0.2", Decimal("0.70")]), [0.1, 0.2, 0.7]),
        (pd.Series([0.1, 0.2, 0.7]), RATES),
        *((RATES.astype(dtype), [0.1, 0.2, 0.7]) for dtype in ("float32", "Float32", "category", "float32[pyarrow]")),
    ],
)
def test_every_dtype_finds_its_categories(column, domain):
    assert len(veilmark.synthesize(column.to_frame("x"), {"x": domain}, epsilon=1e9, marginals=1).rows) == 3


DAYS = np.array([10, 20, "NaT"], "timedelta64[D]")


@pytest.mark.parametrize("values", [DAYS, pd.Series(DAYS), list(DAYS), [*DAYS.astype("m8[ns]"), None]])
def test_lengths_of_time_are_refused_with_the_way_to_count_them(values):
    with pytest.raises(veilmark.BadInput, match="Timedelta"):
        veilmark.quantiles(values, epsilon=1, bounds=(0, 365))


def test_a_multiindex_is_refused_with_the_way_to_name_a_column():
    frame = pd.DataFrame([[0, 1]], columns=pd.MultiIndex.from_tuples([("home", "rooms"), ("home", "owner")]))
    with pytest.raises(veilmark.BadInput, match="name each by its tuple"):
        veilmark.synthesize(frame, {"home": 2}, epsilon=1)
    with pytest.raises(veilmark.BadInput, match="take one level"):
        veilmark.quantiles([1, 2], units=frame.columns, epsilon=1, bounds=(0, 9))


@pytest.mark.skipif(np.finfo(np.longdouble).bits == 64, reason="longdouble is float64 here")
@pytest.mark.parametrize("dtype", [np.longdouble, np.clongdouble])
def test_keys_of_extended_precision_are_refused(dtype):
    frame = pd.DataFrame({"rooms": [0, 1], "owner": np.arange(2).astype(dtype)})
    with pytest.raises(veilmark.BadInput, match="use text, integers or float64"):
        veilmark.quantiles(frame["rooms"], units=frame["owner"], epsilon=1, bounds=(0, 9))
    for domain, unit in [({"rooms": 2}, "owner"), ({"owner": 2}, None)]:
        with pytest.raises(veilmark.BadInput, match="use text, integers or float64"):
            veilmark.synthesize(frame, domain, unit=unit, epsilon=1)


def test_units_of_either_byte_order_are_read():
    for dtype in (">i8", "<i8"):
        assert rows_of_unit(pd.Series(np.array([7, 8, 7], dtype)), np.ones(3, bool)).tolist() == [2, 1, 2]


def test_a_frame_gets_the_weights_that_a_run_gives_its_file(tmp_path):
    units = ["7", " 7.0", "7,0", "\ufeff7\0", "a", "A", "a\u00a0", "", None, "b\u2003", "b"]
    frame = pd.DataFrame({"brokerage": units, "row": range(len(units))})
    frame.to_parquet(tmp_path / "sales.parquet")
    table = MIX | {"columns": {"row": list(frame["row"])}, "marginals": 1, "max_weight": 1}
    ticks, _ = prepared(write_spec(tmp_path, {"time": None, "path": "sales.parquet"}, statistic=[table], regions=None))
    by_run = [ticks.get(("mix", "all", (row,)), 0) for row in frame["row"]]
    assert [size and TICKS // size for size in rows_of_unit(frame["brokerage"], np.ones(len(frame), bool))] == by_run
    assert by_run[0] == TICKS // 4
