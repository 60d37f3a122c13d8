"""`never`, `missing`, `bounds` and `row_weight`, from the input file to the published tables."""

import numpy as np
import pandas as pd
import pytest

from tests.support.releases import run_inline, write_spec
from veilmark_engine.accounting import Budget
from veilmark_engine.weights import TICKS, Histogram
from veilmark_scheduler.reconciler import Observer
from veilmark_store.spec.table import TableStatistic
from veilmark_worker.kinds.table.draw import draw
from veilmark_worker.kinds.table.row_weights import with_row_weights

COLUMNS = {
    "age": {"edges": [15, 30, 60], "bounds": [0, 99]},
    "income": {"edges": [0, 20_000, 50_000], "bounds": [-1e4, 1e6], "missing": "N"},
    "married": ["N", 1, 2],
}
WIDE = COLUMNS | {f"c{axis}": list(range(20)) for axis in range(3)}
NEVER = [
    {"age": ["<15"], "married": [1, 2]},
    {"age": "<15", "income": {"first": "<0"}},
    {"age": {"but": "<15"}, "married": "N"},
]


def people(rows=1500):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"age": random.integers(0, 90, rows), "w": random.integers(1, 400, rows) / 4})
    frame["income"] = random.lognormal(10, 0.8, rows).round().astype(int).astype(str)
    frame["married"] = random.choice(["1", "2"], rows)
    frame.loc[frame["age"] < 15, ["income", "married"]] = "N"
    return frame.assign(home=np.arange(rows), **{f"c{axis}": random.integers(0, 2, rows) for axis in range(3)})


def publish(folder, frame, epsilon, dataset=None, **keys):
    """The run, and the steward's counts of the statistic's rows."""
    frame.to_csv(folder / "people.csv", index=False)
    terms = {"path": "people.csv", "unit": "home", "time": None, "budget": epsilon} | (dataset or {})
    statistic = {"name": "mix", "kind": "mwem", "columns": COLUMNS, "rows": True, "max_weight": 1} | keys
    tallies, observer = [], Observer()
    observer.prepared = tallies.append
    spec = write_spec(folder, terms, epsilon=epsilon, regions=None, statistic=[statistic])
    return run_inline(spec, store=str(folder / "store"), observer=observer), tallies[0].statistics["mix"]


@pytest.mark.parametrize("keys", [{}, {"method": "paper", "rounds": 5}, {"columns": WIDE}])
def test_no_cell_or_row_breaks_a_rule_however_loud_the_noise(tmp_path, keys):
    run, _ = publish(tmp_path, people(), 0.3, never=NEVER, **keys)
    rows, cells = run.table("mix.rows"), run.table("mix")
    assert len(rows) > 100
    assert ((rows["age"] < 15) == (rows["married"] == "N")).all()
    assert rows.loc[rows["age"] < 15, "income"].isna().all()
    ruled_out = cells[(cells["age"] == "<15") & cells["married"].isin(["1", "2"])]
    assert len(ruled_out) >= 2
    assert set(zip(ruled_out["count"], ruled_out["margin"], ruled_out["status"], strict=True)) == {(0, 0, "ok")}


def test_a_row_that_breaks_a_rule_is_counted_for_the_steward_and_takes_none_of_its_units_weight(tmp_path):
    frame = people()
    broken = frame.head(40).assign(age=9, married="1")
    run, fates = publish(tmp_path, pd.concat([frame, broken]), 1e9, never=NEVER)
    assert (fates["impossible"], fates["no_value"], fates["counted"]) == (40, 0, 1500)
    assert run.table("mix")["count"].sum() == pytest.approx(1500)


@pytest.mark.parametrize("dataset", [{}, {"missing_in": {"income": ["N"]}}])
def test_not_applicable_is_a_category_and_rows_hold_numbers_within_their_bands(tmp_path, dataset):
    frame = people()
    frame.loc[frame["age"] == 40, "income"] = ""
    run, _ = publish(tmp_path, frame, 1e9, dataset)
    rows, income = run.table("mix.rows"), pd.to_numeric(frame["income"], errors="coerce")
    assert run.table("mix").groupby("income")["count"].sum()["N"] == pytest.approx(income.isna().sum())
    assert (rows["married"] == "N").sum() == (frame["married"] == "N").sum()
    edges = [-1e4, 0, 20_000, 50_000, 1e6]
    assert np.histogram(rows["income"].dropna(), edges)[0].tolist() == np.histogram(income.dropna(), edges)[0].tolist()
    assert rows["age"].dtype == np.int64
    assert rows["age"].between(0, 99).all()
    # Spread evenly up to the bound, the top band would triple the mean.
    assert rows["income"].mean() == pytest.approx(income.mean(), rel=0.15)


def test_survey_weights_give_the_weighted_figures_of_pandas_and_the_statement_names_their_limit(tmp_path):
    frame = people()
    frame.loc[:4, "w"] = [np.nan, -3, 5000, 0, np.inf]
    values = {"married": [0, 10, 20]}
    queries = {"sum": {"coefficients": values}, "mean": {"coefficients": values, "mean": True}}
    run, fates = publish(tmp_path, frame, 1e10, row_weight={"column": "w", "max": 100}, queries=queries)
    expected = frame["w"].clip(0, 100).groupby(frame["married"]).sum()
    assert run.table("mix").groupby("married")["count"].sum().to_dict() == pytest.approx(expected.to_dict())
    total = 10 * expected["1"] + 20 * expected["2"]
    assert run.table("mix.queries")["value"].tolist() == pytest.approx([total, total / expected.sum()])
    assert len(run.table("mix.rows")) == pytest.approx(expected.sum(), abs=1)
    assert (fates["no_value"], fates["outside_bounds"]) == (1, 3)
    (statement,) = (tmp_path / "store").glob("**/statement.txt")
    assert "The weights are taken as given" in " ".join(statement.read_text(encoding="utf-8").split())


def weighted_table():
    keys = {"columns": {"a": list(range(100))}, "max_weight": 2, "row_weight": {"column": "w", "max": 30}}
    return TableStatistic.model_validate({"name": "mix", "kind": "mwem"} | keys)


def test_a_unit_with_survey_weights_moves_the_table_by_at_most_its_own_ticks():
    statistic, random = weighted_table(), np.random.default_rng(0)
    most = statistic.row_weight.most_steps
    for steps in (1, most // 3, most, 2 * most):
        cells, ticks = np.array([[0, steps]]), random.integers(0, 2**61, 1)
        before, after = (with_row_weights(statistic, Histogram(cells, ticks + unit)).ticks for unit in (0, 12_345))
        assert after - before == pytest.approx(12_345 * min(steps / most, 1), abs=1)
        assert after - before <= 12_345


def test_the_noise_is_sized_for_the_greatest_survey_weight():
    statistic = weighted_table()
    cells = np.column_stack([np.arange(100), np.full(100, statistic.row_weight.most_steps // 2)])
    drawn = draw(statistic, [Histogram(cells, np.full(100, 1000 * TICKS))] * 60, Budget.of(1))[""].to_pandas()
    errors = (drawn["count"] - 15_000).abs()
    assert errors.mean() == pytest.approx(2 * 30, rel=0.08)
    assert 0.88 < (errors <= drawn["margin"]).mean() < 0.94
