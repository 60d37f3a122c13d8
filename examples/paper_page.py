"""What the two papers' examples share: calling `veilmark`, and a page of numbered tables and figures."""

import base64
import html
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

COLOURS = ("#0b6aa8", "#d2691e", "#2e8b57")

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<style>
body {{ max-width: 1000px; margin: auto; padding: 0 20px 60px; font: 15px/1.5 system-ui, sans-serif; }}
h2 {{ margin: 2em 0 .4em; font-size: 17px; }}
img {{ max-width: 100%; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; }}
th, td {{ padding: 3px 12px; border-bottom: 1px solid #dde1e5; text-align: right; }}
.notice {{ padding: 8px; background: #a4161a; color: #fff; font-weight: 600; text-align: center; }}
</style>
<p class="notice">NOT PRIVATE. This page shows true values. Here they are generated, and belong to nobody.</p>
<h1>{title}</h1>"""


def veilmark(folder: Path, *arguments: object) -> Any:
    """A command's JSON. The store is the example's own, so that no real ledger notes these studies."""
    command = [sys.executable, "-m", "veilmark", *map(str, arguments), "--store", str(folder / "store"), "--json"]
    finished = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if finished.returncode:
        sys.exit(finished.returncode)
    return json.loads(finished.stdout)


def panels(columns: int, rows: int = 1, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(min(10, 5 * columns), 3.1 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **options).ravel()


class Page:
    def __init__(self, folder: Path, title: str) -> None:
        self._folder, self._parts = folder, [_HEAD.format(title=html.escape(title))]

    def text(self, paragraph: str) -> None:
        self._parts.append(f"<p>{html.escape(paragraph)}</p>")

    def table(self, number: int, caption: str, table: pd.DataFrame, digits: int = 4) -> None:
        table.to_csv(self._folder / f"table-{number}.csv", index=False)

        def written(value: float) -> str:
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.{digits}f}"

        self._parts.append(f"<h2>Table {number}. {html.escape(caption)}</h2>")
        self._parts.append(table.to_html(index=False, border=0, na_rep="", float_format=written))

    def figure(self, number: int, caption: str, figure: Figure) -> None:
        path, caption = self._folder / f"figure-{number}.png", html.escape(caption)
        figure.savefig(path, dpi=100)
        picture = f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}"
        self._parts.append(f'<h2>Figure {number}. {caption}</h2><img src="{picture}" alt="{caption}">')

    def write(self, *studies: Any) -> None:
        path = self._folder / "index.html"
        path.write_text("\n".join(self._parts), encoding="utf-8")
        print(f"The paper's tables and figures: {path.resolve()}")
        for study in studies:
            print(f"The study behind them: {study['page']}")
