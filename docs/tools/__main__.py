"""python -m docs.tools [TUTORIAL ...]: makes the manual's pictures and the tutorials' output again."""

import argparse
import tempfile
from pathlib import Path

from docs.tools.blocks import with_fresh_output
from docs.tools.report_pictures import photograph_report
from docs.tools.system_picture import system_svg

DOCS = Path(__file__).resolve().parents[1]
TUTORIALS = {page.stem: page for page in sorted(DOCS.glob("tutorials/*.md"))}

parser = argparse.ArgumentParser(prog="python -m docs.tools")
parser.add_argument("names", nargs="*", metavar="TUTORIAL", help=f"any of {', '.join(TUTORIALS)}; by default all")
names = parser.parse_args().names or list(TUTORIALS)
if unknown := set(names) - set(TUTORIALS):
    parser.error(f"no such tutorial: {', '.join(sorted(unknown))}")

(DOCS / "images/system.svg").write_text(system_svg(), encoding="utf-8")
for name in names:
    print(f"Running {name}", flush=True)
    page = TUTORIALS[name]
    with tempfile.TemporaryDirectory() as folder:
        page.write_text(with_fresh_output(page.read_text(encoding="utf-8"), Path(folder)), encoding="utf-8")
        # The pictures come from this tutorial's own run, so that they agree with the figures that it prints.
        if name == "first-report":
            photograph_report(Path(folder), DOCS / "images")
