"""veilmark.synthesize, as its users call it."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import veilmark
from veilmark_engine import graphical
from veilmark_engine.accounting import Budget
from veilmark_engine.weights import TICKS

HUGE = 10**9


def counts(frame, domain, **options):
    rows = veilmark.synthesize(pd.DataFrame(frame), domain, epsilon=HUGE, **options).rows
    return rows[next(iter(domain))].value_counts(dropna=False).to_dict()


def test_a_small_table_comes_back_in_the_domains_own_values():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"rooms": random.integers(0, 4, 20_000), "pool": random.random(20_000) < 0.3, "secret": 1})
    frame["type"] = np.where(frame.rooms + frame.pool > 2, "house", "unit")
    domain = {"type": ["unit", "house"], "rooms": 4, "pool": [False, True]}
    rows = veilmark.synthesize(frame, domain, epsilon=1).rows
    assert list(rows.dtypes.astype(str).items()) == [("type", "str"), ("rooms", "int64"), ("pool", "bool")]
    assert rows.value_counts().sub(frame[list(domain)].value_counts(), fill_value=0).abs().sum() < 200


@pytest.mark.parametrize("marginals", [1, 2, [["a", "c"], ["b", "d"]]])
@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_independent_columns_stay_independent_whatever_the_row_order(order, marginals):
    frame = pd.DataFrame(np.indices((4, 4, 500)).reshape(3, -1).T[:, [0, 1, 0, 1]], columns=list("abcd"))
    frame = frame.sample(frac=1) if order == "shuffled" else frame
    domain = {"a": 4, "b": 4, "c": 20, "d": 20} if marginals != 2 else dict.fromkeys("abcd", 4)
    rows = veilmark.synthesize(frame, domain, epsilon=HUGE, marginals=marginals).rows
    for first, second in [(rows.a, rows.b), (rows.c, rows.d), (rows.index // 1000, rows.a), (rows.b.shift(), rows.b)]:
        assert stats.chi2_contingency(pd.crosstab(first, second)).pvalue > 1e-10


def test_rows_outside_the_domain_count_nowhere(recwarn):
    odd = ["rare", None, np.nan, np.inf, -1, 2.5, [1], {}, pd.NaT, Decimal("sNaN"), 10**400, b"\xff"]
    assert counts({"x": pd.Series([0, 1, 1, *odd], dtype=object)}, {"x": 3}) == {0: 1, 1: 2}
    assert counts({"x": [0, 1, 1], "y": ["a", "a", "rare"]}, {"x": 2, "y": ["a"]}) == {0: 1, 1: 1}
    assert not recwarn.list


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64", "Int64", "str", "category", "int64[pyarrow]", object])
def test_a_columns_type_does_not_change_its_keys(dtype):
    assert counts({"x": pd.Series([7, 7, 9]).astype(dtype)}, {"x": ["7", "9", "007"]}) == {"7": 2, "9": 1}


def test_keys_are_compared_as_canonical_text():
    column = pd.Series([True, 1, 1.0, " 1", "1.0", Decimal("1.00"), "01", np.True_, -0.0], dtype=object)
    assert counts({"x": column}, {"x": ["1", "01", "true", "0"]}) == {"1": 5, "01": 1, "true": 2, "0": 1}


@pytest.mark.parametrize("day", ["2026-03-01", date(2026, 3, 1), np.datetime64("2026-03-01", "ns")])
def test_a_date_matches_its_midnight(day):
    assert list(counts({"x": pd.to_datetime(["2026-03-01"] * 2 + ["2026-03-02"])}, {"x": [day]}).values()) == [2]


def test_none_in_a_domain_stands_for_missing_values():
    assert counts({"x": [1, np.nan, np.nan]}, {"x": [1, None]}) == {1: 1, None: 2}


def test_a_unit_weighs_at_most_max_weight_however_it_is_spelled():
    units = pd.Series([103378, 103378.0, "103378", " 103378.0"] * 25 + ["a", "b", "b", None, np.nan], dtype=object)
    frame = {"x": [0] * 100 + [1] * 5, "firm": units}
    assert counts(frame, {"x": 2}, unit="firm") == {0: 100, 1: 3}
    assert counts(frame, {"x": 2}, unit="firm", max_weight=3) == {0: 3, 1: 3}
    assert counts(frame, {"x": 2}, unit="firm", max_weight=1) == {0: 1, 1: 2}


@pytest.mark.parametrize(("options", "weight"), [({}, 1), ({"unit": "u", "max_weight": 5}, 5)])
def test_the_noise_is_scaled_to_what_one_unit_can_weigh(monkeypatch, options, weight):
    calls, fit = [], graphical.fit
    monkeypatch.setattr(
        graphical, "fit", lambda *arguments, **keys: calls.append(arguments[3:]) or fit(*arguments, **keys)
    )
    veilmark.synthesize(pd.DataFrame({"x": [0], "u": [0]}), {"x": 2}, epsilon=0.3, delta=1e-6, **options)
    assert calls == [(weight * TICKS, Budget.of("0.3", "1e-6"))]


def test_a_chosen_cap_sizes_the_noise_and_is_paid_for_from_the_same_budget(monkeypatch):
    calls, fit = [], graphical.fit
    monkeypatch.setattr(
        graphical, "fit", lambda *arguments, **keys: calls.append(arguments[3:]) or fit(*arguments, **keys)
    )
    made = veilmark.synthesize(pd.DataFrame({"x": 0, "u": np.arange(8000) // 8}), {"x": 2}, epsilon=10, unit="u")
    assert made.max_weight >= 6
    assert calls == [(made.max_weight * TICKS, Budget.of(9))]


@pytest.mark.parametrize("unit", [None, "u"])
@pytest.mark.parametrize("epsilon", [1e-12, 1, HUGE])
def test_an_empty_frame_gives_a_frame_of_modest_size(epsilon, unit):
    frame = pd.DataFrame(columns=["x", "y", "u"])
    rows = veilmark.synthesize(frame, {"x": 3, "y": ["a", "b"]}, epsilon=epsilon, unit=unit).rows
    assert list(rows.columns) == ["x", "y"]
    assert len(rows) <= 10_000


def test_the_number_of_rows_is_noisy_unless_it_is_given():
    frame = pd.DataFrame({"x": [0] * 5000})
    assert len({len(veilmark.synthesize(frame, {"x": 2}, epsilon=0.1).rows) for _ in range(12)}) > 1
    assert len(veilmark.synthesize(frame, {"x": 2}, epsilon=0.1, rows=77).rows) == 77


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame": [[1]]}, "must be a pandas DataFrame"),
        ({"frame": pd.DataFrame([[1, 1]], columns=["x", "x"])}, "more than one column 'x'"),
        ({"domain": {}}, "domain must map"),
        ({"domain": {"z": 2}}, "no column 'z'"),
        ({"domain": {"x": 0}}, "size above 0 or a list"),
        ({"domain": {"x": "ab"}}, "size above 0 or a list"),
        ({"domain": {"x": [1, "1.0"]}}, "lists '1' twice"),
        ({"domain": {"x": 10**12}}, "the limit is 100,000"),
        ({"marginals": ["x", "y"]}, "list of column lists"),
        ({"marginals": [["x", "y"]]}, "'y', which is not in the domain"),
        ({"marginals": 0}, "at least 1"),
        ({"unit": "firm"}, "no column 'firm'"),
        ({"unit": ["x", "y"]}, "one column"),
        ({"unit": "y", "max_weight": 0.5}, "max_weight must be a whole number"),
        ({"rows": -1}, "rows must be a whole number"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"delta": 1}, "delta must be"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    arguments = {"frame": pd.DataFrame({"x": [0], "y": [1]}), "domain": {"x": 2}, "epsilon": 1, **options}
    with pytest.raises(veilmark.BadInput, match=message):
        veilmark.synthesize(**arguments)


def test_no_synthetic_row_breaks_a_rule_and_a_real_one_that_does_counts_nowhere():
    ages = np.arange(3000) % 60
    frame = pd.DataFrame({"age": ages, "married": (ages >= 15) & (ages % 2 == 0)})
    frame = pd.concat([frame, pd.DataFrame({"age": [9] * 500, "married": True})])
    domain, never = {"age": 60, "married": [False, True]}, [{"age": range(15), "married": True}]
    rows = veilmark.synthesize(frame, domain, epsilon=2, never=never, measure=[["married", "age"]]).rows
    assert not ((rows["age"] < 15) & rows["married"]).any()
    assert len(rows) == pytest.approx(3000, abs=200)
    with pytest.raises(ValueError, match="never names 60, which is not in the domain of 'age'"):
        veilmark.synthesize(frame, domain, epsilon=2, never=[{"age": [3, 60]}])
