"""The report of a release with levels, breakdowns and earlier periods, as a broker uses it."""

import re

import numpy as np
import pandas as pd
import pytest

import veilmark
from tests.support.releases import HOMES, MIX, MONTHS, PRICE, run_inline
from tests.support.reports import data_of, downloaded, made_up
from tests.support.served import write_zips_release
from veilmark_engine.quantiles.rank_lookup import BoxPlots, place

TYPES = {"by": {"type": ["house", "unit"]}, "category_labels": {"type": {"unit": "Flat"}}}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regions")
    price = PRICE | {"label": "Sale price", "prefix": "$", "max_weight": "auto"}
    rate = {"name": "rate", "kind": "ratio", "value": "agent", "over": "rooms", "suffix": "%"}
    statistics = [price, price | TYPES | {"name": "typed"}, HOMES | TYPES, MIX, rate]
    spec = write_zips_release(folder, title="Home <b>prices</b>", epsilon=[1, 300], statistic=statistics)
    runs = [run_inline(spec, month) for month in MONTHS]
    return runs[-1], folder / "veilmark-store"


@pytest.fixture
def path(release):
    return release[1] / "releases/prices/2025-03/1/300/report.html"


def test_a_zip_brings_its_region_on_screen_beside_its_state_and_can_be_bookmarked(path, visit):
    page = visit(path)
    assert page.inner_text("h1") == "Home <b>prices</b>"
    page.type("#search", "94110")
    for _ in ("typed", "bookmarked"):
        assert page.inner_text("#found") == "94110 is in Mission"
        names = page.locator("#statistic-price .region .name").all_inner_texts()
        assert names == ["Mission", "California state", "All regions"]
        assert 0 < page.locator("#chosen").bounding_box()["y"] < 150
        page.reload()
    assert re.search(r"50%\t\$[\d,]+\t\$\S+ to \$", page.inner_text("#statistic-price .detail"))
    page.click("nav >> text=Privacy statement")
    assert page.url.endswith("#region=94110")


def test_a_state_and_a_region_of_one_name_each_have_an_address_and_back_returns(path, release, visit):
    medians = release[0].table("price", epsilon=300).query("quantile == 0.5 and region == 'Oregon'")
    page = visit(path, "#region=Oregon")
    page.focus("#chosen .about a")
    page.keyboard.press("Enter")
    assert (page.url.split("#")[1], page.inner_text(":focus")) == ("region=Oregon&level=state", "Oregon")
    for median in medians["value"]:
        assert f"50%\t${median:,.0f}\t" in page.inner_text("#statistic-price .detail")
        page.go_back()


def test_a_region_shows_its_breakdowns_and_its_own_tiers_trend(path, release, visit):
    page = visit(path, "#region=Willamette")
    assert page.locator("#statistic-homes .region .name").all_inner_texts()[3:] == ["all", "house", "Flat"]
    rate = release[0].table("rate", epsilon=300).query("region == 'Willamette'")["value"].item()
    assert float(page.inner_text("#statistic-rate .region .numbers")[:-1]) == pytest.approx(100 * rate, rel=0.01)
    series = veilmark.series("prices", "typed", store=release[1], epsilon=300, region="Willamette")
    series = series.query("quantile == 0.5 and type == 'unit'")
    trend = data_of(path.read_text("utf-8"))["statistics"][1]["blocks"][""]["trend"]
    assert trend["periods"] == list(MONTHS)
    np.testing.assert_allclose([trend["values"][-3:], trend["trends"][-3:]], series[["value", "trend"]].T, rtol=1e-4)
    assert page.locator("#statistic-typed .trend .dot").count() == 3
    assert "since 2025-02" in page.inner_text("#statistic-typed .trend")


def test_a_damaged_earlier_run_costs_the_trend_and_not_the_run(tmp_path):
    spec = write_zips_release(tmp_path, epsilon=1, statistic=[HOMES])
    run_inline(spec, "2025-01")
    (tmp_path / "veilmark-store/releases/prices/2025-01/1/1/homes.parquet").write_bytes(b"?")
    assert run_inline(spec, "2025-02").status == "published"
    page = (tmp_path / "veilmark-store/releases/prices/2025-02/1/1/report.html").read_text("utf-8")
    assert data_of(page)["statistics"][0]["blocks"][""]["trend"] == {}


def test_the_download_holds_the_published_figures(path, release, visit):
    rows = pd.DataFrame(downloaded(visit(path), "#statistic-typed .controls button"))
    table = release[0].table("typed", epsilon=300)
    assert rows[["region", "level"]].equals(table[["region", "level"]])
    np.testing.assert_array_equal(rows[["value", "low", "high"]].astype(float), table[["value", "low", "high"]])


def test_a_pasted_list_is_placed_as_python_places_it(path, release, visit):
    page = visit(path)
    page.fill("#figures-price", "450k")
    assert "Choose your region" in page.inner_text("#statistic-price .answer")
    page.fill(
        "#figures-price", 'Agent,Zip,Sales\n<i>Ann</i>,94110,"$450,000"\nBo,97401-1234,1.2m\nCy,00000,5\nDi,94110,?'
    )
    assert page.locator("#statistic-price .region .mine").count() == 2
    assert "<i>Ann</i>" in page.inner_text("#statistic-price .ranks")
    rows = pd.DataFrame(downloaded(page, "#statistic-price .placer button"))
    own = pd.DataFrame({"region": [94110, 97401, 0, 94110], "value": [450e3, 1.2e6, 5, None]})
    expected = veilmark.place("prices", own, statistic="price", store=release[1])
    assert list(rows["rank_basis"]) == list(expected["rank_basis"])
    ranks = ["rank", "rank_low", "rank_high"]
    np.testing.assert_array_equal(rows[ranks].replace("", np.nan).astype(float), expected[ranks])


def test_figures_are_read_however_they_are_pasted(path, visit):
    page = visit(path, "#region=Mission")
    pastes = {
        "1,250,000\n$1.25 million\n1 250 000": ["1250000"] * 3,
        "500k, 1,250,000": ["500000", "1250000"],
        "Ann Lee, 1,250,000\nAgent 7,500000\nBo 2m": ["1250000", "500000", "2000000"],
        "94110\t5\n97401\t6": ["5", "6"],
        "Value;Year\n5;2025\n6;2025": ["5", "6"],
        "1,25\nAnn 1 250 000\n1.250.000": ["1,25", "Ann 1 250 000", "1.250.000"],
    }
    for text, values in pastes.items():
        page.fill("#figures-price", text)
        rows = downloaded(page, "#statistic-price .placer button")
        assert [(row["region"], row["value"]) for row in rows] == [("Mission", value) for value in values]


def test_the_page_gives_the_ranks_that_python_gives_for_every_shape_of_plot(tmp_path, visit):
    random, quantiles, regions = np.random.default_rng(0), np.array([0.05, 0.25, 0.5, 0.75, 0.95]), 40
    values = np.sort(random.lognormal(2, 1.5, (regions, 5)).round(-1) - random.choice([-1, 0, 15, 1e4], (regions, 1)))
    values[random.random(values.shape) < 0.25] = np.nan
    margins, widths = random.uniform(0, 9, values.shape), random.choice([0, 1, 5], (2, *values.shape))
    plots = BoxPlots(quantiles, values, margins, values - widths[0], values + widths[1])
    table = {name: getattr(plots, f"{name}s").ravel() for name in ("value", "margin", "low", "high")}
    page = visit(made_up(tmp_path, PRICE, regions, table | {"status": ["ok"] * values.size}))
    figures = np.column_stack([np.nan_to_num(values), np.nan_to_num(values) + random.normal(0, 9, values.shape)])
    groups = np.repeat(np.arange(regions), figures.shape[1])
    page.fill("#figures-price", "region\tvalue\n" + "\n".join(map("R{}\t{}".format, groups, figures.ravel())))
    page.wait_for_selector(f"text=of {figures.size} lines")
    rows = pd.DataFrame(downloaded(page, ".placer button"))[["rank", "rank_low", "rank_high"]]
    expected = place(plots, groups, figures.ravel())
    np.testing.assert_allclose(rows.replace("", np.nan).astype(float).T, expected, atol=0.1001)


def test_paper_gets_every_region_and_every_column(tmp_path, visit):
    statistic = {"name": "t", "kind": "mwem", "columns": {"a": [1, 2], "b": list(range(40))}}
    page = visit(made_up(tmp_path, statistic, 21, {"count": np.arange(1680.0), "margin": np.ones(1680)}))
    page.set_viewport_size({"width": 680, "height": 900})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".heatmap td").count() == (21 + 1) * 80
    assert page.evaluate("document.documentElement.scrollWidth") == 680


def test_a_phone_keeps_a_wide_tables_row_labels(tmp_path, visit):
    statistic = {"name": "t", "kind": "mwem", "columns": {"a": ["first"], "b": list(range(30))}}
    page = visit(made_up(tmp_path, statistic, 1, {"count": np.arange(30.0), "margin": np.ones(30)}))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator(".scrolling").evaluate("node => { node.scrollLeft = 9999; return node.scrollLeft }") > 500
    assert 0 < page.locator("tbody th").bounding_box()["x"] < 50


def test_scaling_is_stated_at_the_top(tmp_path, visit):
    table = {"count": [5.0], "margin": [1.0], "status": ["ok"]}
    page = visit(made_up(tmp_path, HOMES | {"max_weight": 20}, 1, table, large_units="scale"))
    assert "up to 20 rows" in page.inner_text("main > :first-child")
    assert "weighted" not in page.inner_text("main")
