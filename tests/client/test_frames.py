"""No one value in a caller's column may raise an error, since that would tell of it."""

from decimal import Decimal

import pandas as pd
import pytest

import veilmark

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
