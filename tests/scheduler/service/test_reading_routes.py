"""Results and files as a reader asks for them."""

import io
import time

import pandas as pd
import pytest

from veilmark_store.objects.disk import DiskObjects
from veilmark_store.published import Published
from veilmark_store.records import digest

RELEASE = "/v1/releases/prices"
RUN = f"{RELEASE}/runs/2025-01"


@pytest.fixture
def http(served_http):
    return served_http


@pytest.mark.parametrize("typed", ["Mission", " mission ", "94110", "94110-1234"])
def test_a_region_is_found_by_its_name_or_a_zip(http, store, typed):
    expected = Published.find(store, "prices", "2025-01").table("price").to_pylist()
    rows = http.get(f"{RUN}/results/price", params={"region": typed}).json()["rows"]
    assert rows == [row for row in expected if row["region"] == "Mission"] != []


def test_an_unknown_region_gets_a_suggestion_and_a_level_parts_regions_of_one_name(http):
    missing = http.get(f"{RUN}/results/homes?region=Mision")
    assert (missing.status_code, "'Mission'" in missing.json()["detail"]) == (404, True)
    for query, levels in [("", ["state", "region"]), ("&level=State", ["state"])]:
        rows = http.get(f"{RUN}/results/homes?epsilon=1.25&region=Oregon{query}").json()["rows"]
        assert [row["level"] for row in rows] == levels
    assert http.get(f"{RUN}/results/homes?level=county").status_code == 422


def test_latest_passes_over_a_withdrawn_period(http):
    latest = http.get(f"{RELEASE}/latest/results/price").json()
    assert (latest["period"], latest["revision"], latest["withdrawn"]) == ("2025-01", 2, False)
    assert latest == http.get(f"{RUN}/results/price").json()
    assert http.get(f"{RELEASE}/latest").json()["revision"] == 2
    assert http.get(f"{RELEASE}/latest/files/1.25/price.csv").headers["Veilmark-Run"] == "prices/2025-01/2"
    assert http.get("/v1/releases/unknown/latest/results/price").status_code == 404


@pytest.mark.parametrize("query", [{}, {"region": "94110"}])
def test_csv_holds_the_same_rows_as_json(http, query):
    reply = http.get(f"{RUN}/results/homes", params=query | {"format": "csv"})
    assert reply.headers["Content-Type"] == "text/csv; charset=utf-8"
    assert reply.headers["Content-Disposition"] == 'attachment; filename="prices-2025-01-2-homes.csv"'
    expected = pd.DataFrame(http.get(f"{RUN}/results/homes", params=query).json()["rows"])
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(reply.text)), expected)


def test_csv_of_one_tier_is_the_published_file_and_other_formats_are_refused(http):
    assert http.get(f"{RUN}/results/price?format=csv&epsilon=1.25").text == http.get(f"{RUN}/files/1.25/price.csv").text
    assert http.get(f"{RUN}/results/price?format=xlsx").status_code == 422


@pytest.mark.parametrize("path", [f"{RUN}/results/price", RUN, RELEASE, f"{RUN}/results/unknown"])
def test_a_get_names_a_parameter_that_it_does_not_know_and_answers_as_before(http, path):
    plain, mistyped = http.get(path), http.get(path, params={"regoin": "94110"})
    assert (mistyped.status_code, mistyped.json()) == (
        plain.status_code,
        plain.json() | {"ignored_parameters": ["regoin"]},
    )
    assert "ignored_parameters" not in plain.json()


@pytest.mark.parametrize("path", ["/v1/runs?", f"{RUN}/results/price?format=csv&", f"{RUN}/files/1.25/price.csv?"])
def test_a_reply_that_is_no_object_names_them_in_a_header(http, path):
    assert http.get(f"{path}zip=1&a%0d%0ab=2").headers["Veilmark-Ignored-Parameters"] == "a%0D%0Ab, zip"


def test_a_parameter_with_two_values_is_refused(http):
    assert "more than once" in http.get(f"{RUN}/results/price?region=94110&region=94612").json()["detail"]


def test_a_withdrawn_report_begins_with_the_reason_and_the_stored_file_keeps_its_hash(http, store):
    url = f"{RUN}/files/1.25/report.html"
    page = http.get(url, params={"revision": 1}).text
    first = page.partition("<body>")[2].lstrip()[:900]
    assert first.startswith('<div id="withdrawn"')
    assert ("Sales were &lt;b&gt;doubled&lt;/b&gt; in Zürich" in first, 'href="?revision=2"' in first) == (True, True)
    assert "<title>WITHDRAWN: " in page
    stored = http.get(url, params={"revision": 1, "original": True}).content
    assert digest(stored) == Published.find(store, "prices", "2025-01", 1).manifest.files["1.25/report.html"]
    assert 'id="withdrawn"' not in http.get(url).text


def test_other_withdrawn_files_say_so_without_changing_what_a_program_gets(http):
    url = f"{RUN}/files/1.25/statement.txt?revision=1"
    assert http.get(url, headers={"Accept": "text/html"}).text.startswith("WITHDRAWN on ")
    assert http.get(url).content == http.get(f"{url}&original=true").content
    for path in ("files/1.25/price.csv?", "results/price?format=csv&"):
        headers = http.get(f"{RUN}/{path}revision=1").headers
        assert (headers["Veilmark-Status"], "WITHDRAWN-" in headers["Content-Disposition"]) == ("withdrawn", True)


def test_the_open_routes_do_not_list_the_store_on_every_call(http, monkeypatch):
    listings, keys = [], DiskObjects.keys
    monkeypatch.setattr(
        DiskObjects, "keys", lambda self, folder, **more: listings.append(folder) or keys(self, folder, **more)
    )
    began = time.monotonic()
    for path in ["/metrics", "/readyz"] * 20:
        assert http.get(path).status_code == 200
    assert listings.count("runs") <= 2 + (time.monotonic() - began)
