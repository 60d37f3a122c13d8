import csv
import json
import re

import numpy as np
import pyarrow as pa
import pytest

from tests.support.releases import HOMES, MIX, PRICE, run_inline, sales, write_months, write_spec
from tests.support.reports import data_of, downloaded, made_up
from veilmark_store.region_map import RegionMap
from veilmark_store.spec.regions import Regions
from veilmark_worker.kinds.table import report as table_report
from veilmark_worker.report.geography import geography

SCRIPT = "</script><script>document.title='ran'</script><img src=x onerror=alert(1)><!--"
QUERIES = {
    "size": {"coefficients": {"rooms": [1, 3, 5]}, "mean": True, "by": ["type"]},
    "bands": {"ranges": ["rooms"], "by": ["type"]},
    "total": {},
}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_months(folder / "sales", sales())
    places = [
        ("CA", "Côte Ouest", 36, -120),
        ("OR", SCRIPT, 44, -121),
        ("TX", "=1+1", 31, -99),
        ("WA", "Empty", 47, -120),
    ]
    with (folder / "map.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("code", "region", "lat", "lon"), *places])
    price = {key: value for key, value in PRICE.items() if key != "max_margin"}
    mix = MIX | {"columns": {"type": ["house", "unit", SCRIPT], "rooms": {"edges": [2, 4]}}, "queries": QUERIES}
    spec = write_spec(
        folder,
        {"budget": 5000, "not_protected": [SCRIPT]},
        epsilon=[1, 3000],
        regions={"column": "state", "map": "map.csv"},
        statistic=[price, price | {"name": "filled", "overall_share": 0.5}, mix | {"rows": True}, HOMES],
    )
    return run_inline(spec, "2025-Q1"), folder / "veilmark-store/releases/prices/2025-Q1/1"


def test_each_tier_has_a_report_with_its_own_figures_alone(published):
    run, folder = published
    table, listed = run.table("price"), json.loads((folder / "manifest.json").read_text())["files"]
    for tier in (1, 3000):
        assert f"{tier}/report.html" in listed
        held = data_of((folder / f"{tier}/report.html").read_text("utf-8"))["statistics"][0]["blocks"][""]["values"]
        np.testing.assert_array_equal(np.array(held, float), table[table["epsilon"] == tier]["value"])


def test_a_reader_finds_a_region_and_sees_its_published_figures(published, visit):
    run, folder = published
    page = visit(folder / "3000/report.html")
    text = page.inner_text("main")
    for words in ("Whiskers: 5% and 95%", "Large units count for less", "The margin leaves that out", "ε = 3000"):
        assert words in text
    assert page.locator("#statistic-price .box").count() == 1 + 3  # the key's, and one for each region with rows
    assert page.locator("#statistic-filled .region .stand-in").count() == 5
    assert "Withheld" in page.locator("#statistic-price .region").last.inner_text()
    for typed in ("cote", "CA"):
        page.fill("#search", typed)
        assert page.inner_text("#chosen h2") == "Côte Ouest"
    page.fill("#search", "ouest")
    own = "epsilon == 3000 and region == 'Côte Ouest'"
    shown = page.locator("#statistic-price .detail td:first-of-type").all_inner_texts()
    assert [float(cell.replace(",", "")) for cell in shown] == run.table("price").query(own)["value"].tolist()
    page.get_by_label("Show").select_option("weighted counts")
    own_cells = page.locator("#statistic-mix .heatmap").first.locator("td")
    cells = [float(cell.split()[0]) for cell in own_cells.all_inner_texts()]
    assert cells == pytest.approx(run.table("mix").query(own)["count"].tolist(), abs=0.56)
    for name in QUERIES:
        page.select_option("#statistic-mix select", name)
        shown = own_cells.all_inner_texts()
        cells = [float("nan" if cell == "–" else cell.split()[0]) for cell in shown]
        answers = run.table("mix.queries").query(f"{own} and query == '{name}'")["value"]
        assert cells == pytest.approx(answers.tolist(), rel=0.006, abs=1e-4 if name == "size" else 0.56, nan_ok=True)
    page.fill("#search", "nowhere")
    assert "No region" in page.inner_text("#statistic-homes")


def test_a_dot_on_the_map_chooses_its_region(published, visit):
    page = visit(published[1] / "3000/report.html")
    page.fill("#search", "TX")
    page.click("#map canvas")  # the only dot found is in the middle
    assert page.inner_text("#chosen h2") == "=1+1"
    assert {row["region"] for row in downloaded(page, "#statistic-price .controls button")} == {"'=1+1"}


def test_users_text_stays_text_in_the_page_and_in_a_spreadsheet(published, visit):
    folder = published[1] / "1"
    page = visit(folder / "report.html")
    assert page.title() != "ran"
    assert (page.locator("script").count(), page.locator("img").count()) == (2, 0)
    for place in ("#statistic-price", "#statistic-mix table", "#statement"):
        assert SCRIPT in page.text_content(place)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for file in folder.glob("*.csv"):
        with file.open(encoding="utf-8", newline="") as lines:
            assert not [cell for row in csv.reader(lines) for cell in row if cell.startswith("=")]
    assert "'=1+1" in (folder / "price.csv").read_text("utf-8")


@pytest.mark.parametrize(
    "values",
    [[None] * 5, [0.0] * 5, [-1e50, -1.0, 0.0, 1e-50, 1e50], [np.nan, -np.inf, 7.0, np.inf, None], [5e-324] * 5],
)
def test_no_value_breaks_a_box_plot(tmp_path, visit, values):
    table = {"value": pa.array(values, pa.float64()), "margin": [None, 1e300, 3.0, 0.0, np.nan], "status": ["ok"] * 5}
    page = visit(made_up(tmp_path, PRICE, 1, table))
    assert page.locator(".region").count() == 1
    assert not re.search("NaN|Infinity|undefined|∞", page.inner_html("main"))


def test_an_estimated_figure_looks_different_and_shows_its_interval(tmp_path, visit):
    table = {"value": [10.0, 20, 30, 40, 50], "margin": [9.0] * 5, "low": [5.0] * 5, "high": [70.0] * 5}
    table["status"] = ["estimated", "ok", "ok", "ok", "estimated"]
    page = visit(made_up(tmp_path, PRICE | {"borrow": True}, 1, table))
    assert re.findall(r"≈(\d+)", page.inner_text(".region .numbers")) == ["10", "50"]
    assert page.locator(".region .estimated .whisker").count() == 3
    assert page.locator(".region .estimated .box").count() == 0
    assert "5%\t≈10\t5 to 70\t0 to 14, estimated" in page.inner_text(".detail")


def test_the_sampled_method_is_shown_with_its_extremes_and_a_warning(tmp_path, visit):
    sampled = {"name": "five", "kind": "quantiles", "value": "v", "bounds": [0, 9], "method": "sampled"}
    table = {"value": [1.0, 2, 3, 4, 5], "margin": pa.nulls(5, pa.float64()), "status": ["ok"] * 5}
    text = visit(made_up(tmp_path, sampled, 1, table, allow_random_dp=True)).inner_text("main")
    assert "Whiskers: Min and Max" in text
    assert "no formal privacy guarantee" in text


def test_fifty_thousand_regions_are_searchable_and_few_are_drawn(tmp_path, visit):
    size = 5 * 50_000
    table = {"value": np.arange(size, dtype=float), "margin": np.full(size, 2.0), "status": ["ok"] * size}
    page = visit(made_up(tmp_path, PRICE, 50_000, table))
    assert page.locator(".region").count() == 12
    page.click(".more")
    assert page.locator(".region").count() == 60
    assert page.inner_text(":focus") == "R12"
    page.select_option(".statistic select", "highest median")
    assert page.inner_text(".region .name") == "R49999"
    page.fill("#search", "r31415")
    assert "157,077" in page.inner_text(".detail")


def test_a_table_of_three_columns_is_summed_or_sliced(tmp_path, visit):
    statistic = {"name": "t", "kind": "mwem", "columns": {"a": [1, 2], "b": [1, 2], "c": ["x", "y"]}}
    page = visit(made_up(tmp_path, statistic, 1, {"count": 10.0 * np.arange(8), "margin": np.full(8, 2.0)}))
    assert page.locator(".heatmap td").all_inner_texts()[-1].split() == ["46.4%", "±1.1%"]
    page.get_by_label("Show").select_option("weighted counts")
    assert page.locator(".heatmap td").all_inner_texts() == [f"{count}\n±3" for count in (10, 50, 90, 130)]
    page.locator(".controls select").last.focus()
    for _ in ("x", "y"):
        page.keyboard.press("ArrowDown")
    assert [cell.split() for cell in page.locator(".heatmap td").all_inner_texts()] == [
        [count, "±2"] for count in ("10", "30", "50", "70")
    ]


def test_a_table_of_a_thousand_columns_shows_each_marginal(tmp_path, visit):
    statistic = {"name": "t", "kind": "mwem", "columns": {f"c{number}": [0, 1] for number in range(1000)}}
    page = visit(made_up(tmp_path, statistic, 1, {"count": np.arange(2000.0), "margin": pa.nulls(2000, pa.float64())}))
    page.select_option(".controls select", "c999")
    page.get_by_label("Show").select_option("weighted counts")
    assert page.locator(".heatmap td").all_inner_texts() == ["1,998", "1,999"]
    assert "modelled" in page.inner_text(".note")


def test_a_table_too_large_for_the_page_is_summed_and_says_so(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(table_report, "TABLE_FIGURES", 8)
    statistic = {"name": "t", "kind": "mwem", "columns": {"a": [1, 2], "b": [1, 2], "c": [1, 2]}}
    page = visit(made_up(tmp_path, statistic, 3, {"count": np.arange(24.0), "margin": np.ones(24)}))
    page.get_by_label("Show").select_option("weighted counts")
    assert page.locator(".heatmap td").all_inner_texts() == ["1", "5", "9", "13", "17", "21", "25", "29"]
    assert "first 2 regions" in page.inner_text(".files")
    assert "too large" in page.inner_text(".files")


@pytest.mark.parametrize(
    ("column", "codes", "located"),
    [
        ("office_zip", ["2134", "94110-1234"], True),
        ("code", [f"{number}" for number in range(10001, 10031)], True),
        ("postcode", [f"{number}" for number in range(3031, 3061)], False),
        ("county", [f"{number:05}" for number in range(6001, 6117, 2)], False),
        ("zip", ["CA", "OR"], False),
        ("zip", ["3053", "3054"], False),
    ],
)
def test_only_what_is_plainly_a_us_zip_gets_a_us_centre(column, codes, located):
    dots = geography(RegionMap.of_values(codes), Regions(column=column, values=codes))["dots"]
    assert (dots is not None) == located
    if codes[0] == "2134":
        assert dots[0] == pytest.approx([42.35, -71.13], abs=0.05)


def test_a_wide_tables_marginals_and_queries_reach_the_page_as_published(folder, visit):
    columns = {"type": ["house", "unit"], "agent": list(range(300)), "rooms": list(range(300))}
    queries = {"houses": {"within": {"type": ["house"]}}}
    wide = MIX | {"columns": columns, "marginals": [["type", "rooms"], ["type"]], "queries": queries}
    dataset = {"unit": None, "one_row_per_unit": True}
    run = run_inline(write_spec(folder, dataset, regions=None, statistic=[wide]), "2025-Q1")
    page = visit(folder / "veilmark-store/releases/prices/2025-Q1/1/1/report.html")
    assert "Only the first 60 rows and 30 columns" in page.inner_text(".note")
    assert "Everyone counts once" in page.inner_text(".guide")
    expected = {"type": run.table("mix")["count"][-2:], "houses": run.table("mix.queries")["value"]}
    for view, figures_published in expected.items():
        page.select_option(".controls select", view)
        shown = [float(cell.split()[0].replace(",", "")) for cell in page.locator(".heatmap td").all_inner_texts()]
        assert shown == pytest.approx(figures_published.tolist(), abs=0.56)
