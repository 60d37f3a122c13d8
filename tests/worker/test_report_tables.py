"""The pages of the specs that `veilmark mobility` writes, and the margins of a table's sums."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.in_process import command_line
from tests.support.releases import run_inline, write_spec
from tests.support.reports import downloaded, made_up
from tests.support.served import write_zips_release
from veilmark_steward.demo.panel import generate_panel

GREY = "rgb(233, 235, 236)"


def test_every_sum_of_modelled_cells_has_a_margin_that_holds_its_true_count(tmp_path, visit):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({name: random.binomial(9, 0.4, 6000) for name in "abc"} | {"state": ["x", "y", "z"] * 2000})
    rows.to_parquet(tmp_path / "rows.parquet")
    table = {"name": "t", "kind": "mwem", "columns": {name: list(range(10)) for name in "abc"}, "marginals": 3}
    dataset = {"path": "rows.parquet", "unit": None, "time": None, "one_row_per_unit": True}
    regions = {"column": "state", "values": ["x", "y", "z"]}
    run = run_inline(write_spec(tmp_path, dataset, epsilon=0.5, regions=regions, statistic=[table]))
    assert set(run.table("t")["status"]) == {"modelled"}
    assert not [path for path in run.manifest["files"] if "._" in path]
    page = visit(tmp_path / "veilmark-store/releases/prices/all/1/0.5/report.html")
    assert page.locator(".heatmap td small").count() == page.locator(".heatmap td").count() == 4 * 100
    shown = pd.DataFrame(downloaded(page, ".controls button")).astype(
        {"a": int, "b": int, "count": float, "margin": float}
    )
    truth = pd.concat([rows, rows.assign(state="all")]).value_counts(["state", "a", "b"])
    true = truth.reindex(pd.MultiIndex.from_frame(shown[["region", "a", "b"]]), fill_value=0).to_numpy()
    assert ((shown["count"] - true).abs() <= shown["margin"]).mean() > 0.8
    assert shown.query("region == 'all'")["count"].sum() == pytest.approx(run.table("t")["count"].sum(), rel=0.01)


def test_signed_figures_diverge_and_those_within_their_margin_of_zero_stay_grey(tmp_path, visit):
    query = {"coefficients": {"b": [-1, 1]}, "mean": True, "by": ["a"]}
    statistic = {"name": "t", "kind": "mwem", "columns": {"a": [1, 2, 3], "b": [1, 2]}, "queries": {"q": query}}
    counts = {"count": np.ones(6), "margin": np.ones(6)}
    page = visit(made_up(tmp_path, statistic, 1, counts, {"value": [-0.1, 0.9, 0.1], "margin": [0.01, 1.0, 0.01]}))
    page.get_by_label("Table").select_option("q")
    below, noise, above = page.locator(".heatmap td").evaluate_all("all => all.map((td) => td.style.backgroundColor)")
    (red, _, blue), (red_above, _, blue_above) = (map(int, re.findall(r"\d+", each)) for each in (below, above))
    assert (red > blue, noise, red_above < blue_above < 100) == (True, GREY, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), ["2003 to 2010", "0 (not employed)", "Decile of the new employer", "A match effect is"]),
        (("--histories",), ["2003 to 2010", "Class of the old employer"]),
        (("--protect", "employers"), ["2003 to 2010", "Shares of moves"]),
    ],
)
def test_a_mobility_report_explains_itself(tmp_path, visit, capsys, monkeypatch, options, words):
    generate_panel(1500).to_parquet(tmp_path / "panel.parquet")
    columns = ("--worker", "worker", "--employer", "plant", "--year", "year", "--wage", "wage", "--years", "2003-2010")
    terms = ("--dataset", "w", "--epsilon", 5, "--store", tmp_path / "store", "--out", tmp_path / "fit")
    command_line(capsys, monkeypatch)("mobility", tmp_path / "panel.parquet", *columns, *terms, *options)
    run_inline(tmp_path / "fit/spec.toml")
    page = visit(next((tmp_path / "store/releases").rglob("report.html")))
    text = page.inner_text("body")
    assert [each for each in words if each not in text] == []
    assert page.locator(".heatmap td small").count() == page.locator(".heatmap td").count() >= 100


def test_flows_are_shown_for_a_state_and_a_region_of_one_name(tmp_path, visit):
    (tmp_path / "nodes.csv").write_text("code\n1\n2\n3\n")
    flows = {"name": "f", "kind": "flows", "origin": "agent", "destination": "rooms", "nodes": "nodes.csv"}
    run = run_inline(write_zips_release(tmp_path, epsilon=900, statistic=[flows]), "2025-Q1")
    page = visit(Path(run.location, "900/report.html"), "#region=Oregon")
    leaving = run.table("f").query("origin == '1' and destination != '1' and region in ('Oregon', 'all')")
    shown = [float(each.split()[0]) for each in page.locator(".cut b").all_inner_texts()]
    assert shown[::-1] == pytest.approx(leaving.groupby("level", sort=False)["count"].sum().tolist(), abs=0.6)
