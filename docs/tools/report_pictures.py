"""Screenshots of the demo's report."""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

# The demo's tier of ε = 4, in every period and revision.
REPORTS = "veilmark-store/releases/agent-benchmarks/*/*/4/report.html"
# Each picture is of the window, once it has been scrolled to this element.
VIEWS = {"report-top.png": "body", "report.png": "#statistic-agent_volume"}
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def photograph_report(demo_folder: Path, images: Path) -> None:
    """Save each view of the newest report that `veilmark demo` has published in the folder."""
    report = max(demo_folder.glob(REPORTS))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1100, "height": 800})
        page.goto(report.as_uri())
        for name, selector in VIEWS.items():
            page.locator(selector).evaluate("element => element.scrollIntoView({behavior: 'instant'})")
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            # A palette makes the file a third of the size.
            picture.quantize(256, Image.Quantize.FASTOCTREE).save(images / name, optimize=True)
