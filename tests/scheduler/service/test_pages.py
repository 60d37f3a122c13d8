"""The operators' pages and a withdrawn report, in a browser at a phone's width."""

import shutil
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import program
from tests.support.releases import run_inline
from tests.support.served import served
from tests.support.service import READ_TOKEN
from veilmark_scheduler.service import history
from veilmark_store.published import Published

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)  # against a hang, and no test of speed
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def page(browser):
    login, errors = {"username": "anyone", "password": READ_TOKEN}, []
    with browser.new_context(viewport={"width": 390, "height": 500}, http_credentials=login) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        yield page
    assert errors == []


def overflowing(page):
    return page.evaluate("[...document.querySelectorAll('html, section')].some(e => e.scrollWidth > e.clientWidth)")


def test_every_run_leads_to_its_releases_page_with_its_files_margins_and_charges(page, served_http, store):
    page.goto(str(served_http.base_url))
    assert (page.locator("#runs a.report").count(), overflowing(page)) == (4 * 2, False)
    page.locator('[id="run/prices/2025-01/1"]').get_by_text("2025-01", exact=True).click()
    expect(page.locator("tr:target")).to_contain_text("Sales were <b>doubled</b>")
    for summary in page.locator("details:not([open]) summary").element_handles():
        summary.click()
    assert not overflowing(page)
    links = page.eval_on_selector_all("#runs a", "links => links.map(link => link.href)")
    assert len(links) > 3 * 2 * 5
    assert {served_http.get(link).status_code for link in links} == {200}

    margins = [row.split("\t") for row in page.locator('[id="accuracy/homes"] tbody tr').all_inner_texts()]
    standing = [
        each for each in Published.find(store, "prices", "2025-01", 2).manifest.accuracy if each.statistic == "homes"
    ]
    assert [row[:2] for row in margins] == [["2025-01", "2.75"], ["2025-01", "1.25"]]
    assert [float(row[2]) for row in margins] == pytest.approx(
        [each.median_margin for each in standing[::-1]], rel=0.01
    )
    assert page.locator('#budget td[data-label="spent"]').all_inner_texts() == ["16", "12", "8", "4"]
    expect(page.locator("#budget")).to_contain_text("This release has spent 12.")


def test_a_refresh_shows_a_new_run_and_keeps_the_focus_its_place_and_what_is_open(page, specs, tmp_path, redis_server):
    copy = shutil.copytree(specs, tmp_path / "specs", ignore=shutil.ignore_patterns("sources"))
    with served(copy, redis_server) as http:
        page.clock.install()
        page.goto(f"{http.base_url}/releases/prices")
        row = page.locator('[id="run/prices/2025-01/1"]')
        row.locator("summary").click()
        link = row.get_by_text("2.75/price.csv")
        link.focus()
        before = link.bounding_box()["y"]
        assert page.evaluate("scrollY") > 0

        run_inline(copy / "prices.toml", "2025-03")
        page.clock.fast_forward(10_000)
        expect(page.locator('[id="run/prices/2025-03/1"]')).to_contain_text("published")
        expect(link).to_be_focused()
        assert link.bounding_box()["y"] == pytest.approx(before, abs=2)
        assert page.locator("#accuracy svg").count() == 2
        expect(page.locator("#stale")).to_be_hidden()
    page.clock.fast_forward(10_000)
    expect(page.locator("#stale")).to_be_visible()


def test_a_withdrawn_report_keeps_its_notice_in_view_and_leads_to_the_correction(page, served_http):
    page.goto(f"{served_http.base_url}/v1/releases/prices/runs/2025-01/files/1.25/report.html?revision=1")
    assert page.inner_text("body").startswith("This report was withdrawn")
    page.evaluate("scrollTo({top: 900, behavior: 'instant'})")
    assert (page.evaluate("scrollY"), page.locator("#withdrawn").bounding_box()["y"]) == (900, 0)
    page.fill("#search", "94110")  # the page is sandboxed, and must still keep its address and offer downloads
    assert page.url.endswith("?revision=1#region=94110")
    assert page.locator("#search").bounding_box()["y"] >= page.locator("#withdrawn").bounding_box()["height"]
    with page.expect_download():
        page.get_by_text("Download CSV").first.click()
    page.get_by_text("Open revision 2").click()
    page.wait_for_url("**?revision=2")
    expect(page.locator("#withdrawn")).to_have_count(0)


def test_spending_is_drawn_as_steps_under_the_budget():
    days = [datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2, 5)]
    steps = [history.Spending(days[0], "a/1/1", "1", "1", "2"), history.Spending(days[1], None, None, "1", "4")]
    spent, budget = history.spending_chart(steps, until=days[2]).lines
    assert spent.points == [(0, 100), (0, 75), (25, 75), (25, 75), (100, 75)]
    assert budget.points == [(0, 50), (25, 50), (25, 0), (100, 0)]
