"""The series over HTTP."""

import io

import pandas as pd

import veilmark
from tests.support.in_process import command_line
from tests.support.service import bearer

SERIES = "/v1/releases/prices/series/price"


def test_it_gives_the_python_functions_table_as_json_and_as_csv(served_http, store):
    expected = veilmark.series("prices", "price", store=store.url)
    reply = served_http.get(SERIES).json()
    assert list(reply["withdrawn"]) == ["2025-02"]
    assert [list(row) for row in reply["rows"]] == [list(expected.columns)] * len(expected)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(served_http.get(f"{SERIES}?format=csv").text)), expected)
    for path in (f"{SERIES}s", f"{SERIES}?epsilon=9", f"{SERIES}?region=Atlantis", "/v1/releases/none/series/price"):
        assert served_http.get(path).status_code == 404


def test_a_customer_gets_its_own_rows_with_the_trend_that_everyone_sees(served_http, store, capsys, monkeypatch):
    limits = ("--release", "prices", "--region", "94110", "--epsilon", "1.25", "--store", store.url)
    headers = bearer(command_line(capsys, monkeypatch)("token", "add", "series-reader", *limits).out.strip())
    own = {("all", "all", 1.25), ("state", "California", 1.25), ("region", "Mission", 1.25)}
    rows = [
        row for row in served_http.get(SERIES).json()["rows"] if (row["level"], row["region"], row["epsilon"]) in own
    ]
    assert len(rows) == 30
    assert served_http.get(SERIES, headers=headers).json()["rows"] == rows
    for path in (f"{SERIES}?epsilon=2.75", f"{SERIES}?region=Eastbay", "/v1/releases/rents/series/homes"):
        assert served_http.get(path, headers=headers).status_code == 403


def test_a_series_that_is_computed_one_region_at_a_time_is_the_same(served_http, monkeypatch):
    whole = served_http.get(SERIES).json()
    monkeypatch.setattr("veilmark_store.series.table.BLOCK_ROWS", 1)
    assert served_http.get(SERIES).json() == whole


def test_a_series_that_would_not_fit_in_memory_is_refused(served_http, monkeypatch):
    monkeypatch.setattr("veilmark_scheduler.service.release_reader.MAX_SERIES_ROWS_AT_ONCE", 10)
    reply = served_http.get(SERIES)
    assert (reply.status_code, "`veilmark series`" in reply.json()["detail"]) == (422, True)
