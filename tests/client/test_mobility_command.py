import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import veilmark
from tests.support.in_process import main
from tests.support.shared import shared
from veilmark_steward.demo.panel import generate_panel, write_mobility_release

COLUMNS = "--worker worker --employer plant --employer occupation --year year --wage wage --dataset workers"


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VEILMARK_STORE", raising=False)
    monkeypatch.delenv("VEILMARK_BROKER", raising=False)


@pytest.fixture
def answer(monkeypatch, capsys):
    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["veilmark", *line.split(), *map(str, more), "--json"])
        with pytest.raises(SystemExit):
            main()
        printed = capsys.readouterr()
        return json.loads(printed.out) | {"notices": printed.err}

    return run


def test_baseball_salaries_reach_a_release_with_a_conditional_guarantee(answer):
    columns = "--worker playerID --employer teamID --year yearID --wage salary --region lgID --regions AL,NL"
    line, data = f"mobility {columns} --dataset players", shared("data/lahman_salaries.csv.gz")
    fit = answer(f"{line} --out fit", data)
    assert (fit["job_years"], fit["employers"]) == (26_428 - 105 - 2, 35)
    table = veilmark.run(fit["spec"]).table("transitions")
    assert table.groupby("region").size().to_dict() == {"AL": 1100, "NL": 1100}
    published = "".join(path.read_text() for path in Path("veilmark-store/releases").rglob("statement.txt"))
    for phrase in ("conditional", "β", "cut points", "connected set", "plant filter", "Employers are not protected"):
        assert phrase in published


def test_a_release_counts_each_worker_within_bounds_and_its_refits_draw_on_the_same_budget(answer):
    generate_panel(1500).to_csv("panel.csv", index=False)
    line = f"mobility panel.csv {COLUMNS} --epsilon 1e6 --max-weight 2 --match-sd 0.2"
    fit = answer(f"{line} --out fit --budget 1.5e6")
    assert "opens a new budget" in fit["notices"]
    run = veilmark.run(fit["spec"])
    rows = pd.read_parquet("fit/transitions")
    rows["weight"] = np.minimum(1, 2 / rows.groupby("worker").worker.transform("size"))
    cell = ["origin", "destination", "match"]
    counts = run.table("transitions").astype(dict.fromkeys(cell, int)).set_index(cell)["count"]
    assert counts.sub(rows.groupby(cell).weight.sum(), fill_value=0).abs().max() < 0.01

    means = 0.2 * norm.ppf((np.arange(10) + 0.5) / 10)
    cuts = json.loads(Path("fit/classification/model.json").read_text())["match_cuts"]
    means[(np.searchsorted(cuts, 0, "left") + np.searchsorted(cuts, 0, "right")) // 2] = 0
    entrants = rows[(rows.origin == 0) & (rows.destination == 5)]
    answers = run.table("transitions.queries").astype({"origin": int, "destination": int}).set_index(cell[:2])
    assert answers.value[0, 5] == pytest.approx(
        np.average(means[entrants.match - 1], weights=entrants.weight), abs=1e-3
    )

    for options in ("--out fit --years 2004-2010", "--out elsewhere"):
        refit = answer(f"{line} {options}")
        assert "opens a new budget" not in refit["notices"]
        with pytest.raises(veilmark.OverBudget):
            veilmark.run(refit["spec"])
    assert answer(f"{line} --out third --budget 9e6")["exit_code"] == 4


@pytest.mark.parametrize("option", ["--years 2010-2003", "--encoding klingon", "--regions North"])
def test_a_bad_option_is_named_with_exit_code_2(answer, option):
    refusal = answer(f"mobility panel.csv {COLUMNS} --out fit {option}")
    assert refusal["exit_code"] == 2
    assert refusal["notices"].startswith(f"veilmark: {option.split()[0]}")


def test_the_demo_writes_the_same_spec_each_time(tmp_path):
    first = write_mobility_release(tmp_path / "demo").read_text()
    assert write_mobility_release(tmp_path / "demo").read_text() == first
