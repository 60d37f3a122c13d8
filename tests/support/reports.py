"""Reports in Chromium."""

import csv
import json
import re
from pathlib import Path

import pyarrow as pa
import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import program
from veilmark_scheduler.planner import draft_plan
from veilmark_store.region_map import RegionMap
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import parse_spec
from veilmark_worker.report import Report, Tier

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on any script error, breach of its policy or further request."""
    page, troubles = browser.new_page(), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url))

    def open_page(path, fragment=""):
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    page.close()
    assert not troubles


def data_of(page):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', page, re.DOTALL)[1])


def made_up(tmp_path, statistic, regions, table, queries=None, **dataset):
    """The page for results that no mechanism drew."""
    terms = {"name": "d", "path": "d", "unit": "u", "budget": 1} | dataset
    release = parse_spec({"name": "r", "epsilon": 1, "dataset": terms, "statistic": [statistic]}, Path.cwd())
    plan = draft_plan(release, RunId("r", "all"), [])[0]
    plan = plan.model_copy(update={"region_map": RegionMap.of_values([f"R{number}" for number in range(regions)])})
    tables = {statistic["name"]: table} | ({f"{statistic['name']}.queries": queries} if queries else {})
    tier = Tier(0, {name: pa.table(columns) for name, columns in tables.items()})
    (tmp_path / "report.html").write_bytes(Report(plan).page(tier))
    return tmp_path / "report.html"


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
