import multiprocessing

import numpy as np
import pandas as pd
import pytest

from veilmark_engine.accounting import Budget
from veilmark_engine.curator import Curator
from veilmark_engine.mwem import confidential
from veilmark_engine.mwem.sparse import threshold
from veilmark_engine.weights import TICKS, Histogram
from veilmark_store.spec.table import TableStatistic
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import Earlier
from veilmark_worker.kinds.table.draw import draw

COLUMNS = {"type": ["house", "unit"], "rooms": {"edges": [2, 3]}, "floor": [0, 1, 2, 3]}
WIDE = COLUMNS | {f"c{axis}": list(range(20)) for axis in range(3)}
HEIGHTS = [-1.5, 0.1, 3, 7]
QUERIES = {
    "all": {},
    "height": {"coefficients": {"floor": HEIGHTS}, "mean": True, "by": ["rooms", "type"]},
    "upstairs": {"within": {"floor": {"first": 1}, "type": "unit"}, "coefficients": {"rooms": [1, 2, 3]}},
    "bands": {"ranges": "floor", "by": "type"},
}


def table(**keys):
    return TableStatistic.model_validate({"name": "mix", "kind": "mwem", "columns": COLUMNS} | keys)


def region(statistic, rows, weight=1.0):
    """A histogram, and its rows as labels."""
    codes = np.random.default_rng(rows).integers(0, statistic.shape, (rows, len(statistic.shape)))
    frame = pd.DataFrame(
        {name: np.take(labels, codes[:, i]) for i, (name, labels) in enumerate(statistic.labels.items())}
    )
    return Histogram.of(codes, np.full(rows, int(weight * TICKS))), frame


def test_at_a_huge_epsilon_counts_answers_and_rows_equal_those_of_pandas():
    statistic = table(queries=QUERIES, rows=True)
    histogram, frame = region(statistic, 600, weight=0.5)
    tables = draw(statistic, [region(statistic, 0)[0], histogram], Budget.of(1e9))
    counts, answers, rows = (tables[name].to_pandas().query("region == 1") for name in ("", "queries", "rows"))
    expected = frame.value_counts() / 2

    assert list(counts) == ["region", *COLUMNS, "count", "margin", "status"]
    assert counts.set_index(list(COLUMNS))["count"].to_dict() == pytest.approx(expected.to_dict())
    assert set(counts["status"]) == set(answers["status"]) == {"ok"}
    assert len(rows) == 300
    assert (rows[list(COLUMNS)].value_counts() - expected).abs().max() < 1

    assert list(answers) == ["region", "query", *COLUMNS, "value", "margin", "status"]
    of = dict(list(answers.groupby("query")))
    heights = frame["floor"].astype(int).map(HEIGHTS.__getitem__).groupby([frame["type"], frame["rooms"]]).mean()
    assert of["height"].set_index(["type", "rooms"])["value"].to_dict() == pytest.approx(heights.to_dict())
    assert of["height"]["floor"].isna().all()
    upstairs = frame.query("type == 'unit' and floor != '0'")["rooms"].map({"<2": 1, "[2,3)": 2, ">=3": 3})
    assert of["upstairs"]["value"].item() == pytest.approx(upstairs.sum() / 2)
    assert of["all"]["value"].item() == pytest.approx(300)
    band = of["bands"].query("type == 'house' and floor == '1..2'")["value"].item()
    assert band == pytest.approx(len(frame.query("type == 'house' and floor in ['1', '2']")) / 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("keys", "status"), [({}, "ok"), ({"method": "paper", "rounds": 4}, "modelled")])
def test_a_region_that_grows_from_nothing_keeps_its_shape_and_status(keys, status):
    sums = {name: query for name, query in QUERIES.items() if not query.get("mean")}
    statistic = table(queries=sums, rows=True, **keys)
    drawn = [draw(statistic, [region(statistic, rows)[0]], Budget.of(1)) for rows in range(12)]
    for tables in drawn:
        assert tables["rows"].schema == drawn[0]["rows"].schema
        for name, figure in [("", "count"), ("queries", "value")]:
            assert tables[name].drop([figure, "margin"]) == drawn[0][name].drop([figure, "margin"])
            assert np.isfinite(tables[name][figure]).all()
            assert set(tables[name]["status"].to_pylist()) == {status}
            assert tables[name]["margin"].null_count == (0 if status == "ok" else len(tables[name]))


def test_many_empty_regions_all_appear_with_noise_of_their_own():
    statistic = table()
    counts = draw(statistic, [region(statistic, 0)[0]] * 300, Budget.of(1))[""].to_pandas()
    assert counts["region"].value_counts().to_dict() == dict.fromkeys(range(300), 24)
    totals = counts.groupby("region")["count"].sum()
    assert totals[totals > 0].round(9).nunique() > 80


def put_empty_regions(queue):
    queue.put(tuple(draw(table(), [region(table(), 0)[0]] * 60, Budget.of(1))[""]["count"].to_pylist()))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_do_not_repeat_each_others_noise():
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    put_empty_regions(queue)  # the children inherit a sampler that is already in use
    workers = [context.Process(target=put_empty_regions, args=(queue,), daemon=True) for _ in range(2)]
    drawn = [queue.get(timeout=60)]
    for worker in workers:
        worker.start()
    drawn += [queue.get(timeout=60) for _ in workers]
    for worker in workers:
        worker.join()
    assert len(set(drawn)) == 3


def test_the_noise_is_scaled_to_the_weight_of_a_unit():
    statistic = table(max_weight=7)
    histogram = Histogram(np.argwhere(np.ones(statistic.shape)), np.full(24, 1000 * TICKS))
    counts = draw(statistic, [histogram] * 200, Budget.of(2))[""]["count"].to_numpy()
    assert np.abs(counts - 1000).mean() == pytest.approx(7 / 2, rel=0.1)


@pytest.mark.parametrize("columns", [COLUMNS, WIDE])
def test_noise_alone_cannot_make_a_flood_of_rows(columns):
    statistic = table(columns=columns, rows=True)
    tables = draw(statistic, [region(statistic, 0)[0]] * 2, Budget.of(1e-12))
    assert len(tables["rows"]) <= 20_000
    assert np.isfinite(tables[""]["count"]).all()


@pytest.mark.parametrize("columns", [("a", "b"), ("a", "b", "c", "d")], ids=["dense", "wide"])
def test_a_run_that_was_charged_as_the_first_version_measures_no_query_and_uses_no_threshold(monkeypatch, columns):
    queries = {"total": {"coefficients": {"a": list(range(40))}}}
    statistic = table(columns={name: list(range(40)) for name in columns}, queries=queries, max_weight=1)
    histogram = Histogram(np.repeat(np.arange(40)[:, None], len(columns), axis=1), np.full(40, 50 * TICKS))
    steps, measure = [], Curator.measure

    def recorded(curator, *terms):
        steps.append((noisy := measure(curator, *terms)).shape)
        return noisy

    monkeypatch.setattr(Curator, "measure", recorded)
    monkeypatch.setattr(confidential, "threshold", lambda *terms: steps.append("threshold") or threshold(*terms))
    newest, first = statistic.drawable_mechanisms
    assert first in ("mwem_auto/v1", "mwem_graphical/v1")
    for mechanism in (newest, first):
        steps.clear()
        kind_of(statistic, Earlier(mechanism=mechanism)).draw([histogram], Budget.of(1))
        assert ((1,) in steps) == ("threshold" in steps) == (mechanism == newest)


def test_a_wide_table_publishes_its_marginals_its_answers_and_rows():
    statistic = table(columns=WIDE, marginals=[["floor", "type"], ["c0"]], queries={"height": QUERIES["height"]})
    histogram, frame = region(statistic, 2000)
    tables = draw(statistic, [histogram, region(statistic, 0)[0]], Budget.of(1e4, 1e-9))
    assert len(tables[""]) == 2 * (8 + 20)
    counts, answers, rows = (tables[name].to_pandas().query("region == 0") for name in ("", "queries", "rows"))

    pairs = counts[counts["c0"].isna()].set_index(["type", "floor"])
    assert pairs["count"].to_dict() == pytest.approx(frame[["type", "floor"]].value_counts().to_dict(), abs=5)
    assert pairs["rooms"].isna().all()
    assert ((counts["status"] == "modelled") == counts["margin"].isna()).all()
    heights = frame["floor"].astype(int).map(HEIGHTS.__getitem__).groupby([frame["type"], frame["rooms"]]).mean()
    assert answers.set_index(["type", "rooms"])["value"].to_dict() == pytest.approx(heights.to_dict(), abs=0.1)
    assert list(rows) == ["region", *WIDE]
    assert len(rows) == pytest.approx(2000, abs=5)
