"""`veilmark mobility` with private classes, histories, flows, and employers as the unit."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import veilmark
from tests.support.in_process import command_line
from tests.support.panels import class_variances, job_years

LINE = "mobility panel.parquet --worker worker --employer employer --year year --wage log_wage --wage-is-log"
LINE += " --dataset people --out fit --budget 1000"
PRIVATE = "--employers list.csv --classify private"


@pytest.fixture
def panel(tmp_path, monkeypatch):
    """The list lacks employer 59, and has 60 to 69, where nobody works."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VEILMARK_STORE", raising=False)
    monkeypatch.delenv("VEILMARK_BROKER", raising=False)
    rows = job_years()
    rows.to_parquet("panel.parquet")
    codes = np.delete(np.arange(70), 59)
    listed = {"Employer": codes, "name": [f"Firm {code}" for code in codes], "market": codes // 4, "area": codes // 20}
    pd.DataFrame(listed).to_csv("list.csv", index=False)
    return rows


@pytest.fixture
def command(panel, capsys, monkeypatch):
    veilmark_command = command_line(capsys, monkeypatch)
    return lambda line, code=0: veilmark_command(*line.split(), code=code)


def charges():
    events = [json.loads(path.read_text())["event"] for path in sorted(Path("veilmark-store/ledger").glob("*/*.json"))]
    return [(event["epsilon"], event["guarantee"]) for event in events if event["kind"] == "charge"]


def job_to_job(rows, column):
    pairs = rows.merge(rows.assign(year=rows.year - 1), on=["worker", "year"]).query("employer_x != employer_y")
    return pairs.groupby([f"{column}_x", f"{column}_y"]).size()


def test_private_classes_and_their_table_cost_epsilon_together_and_once(panel, command):
    fit = command(f"{LINE} {PRIVATE} --epsilon 400 --max-weight 5 --json").json
    assert charges() == [("300", "pure")]
    table = veilmark.run(fit["spec"]).table("transitions").astype({"origin": int, "destination": int})
    assert charges() == [("300", "pure"), ("100", "pure")]

    published = veilmark.run("fit/classes.toml").table("effects").astype({"employer": int}).set_index("employer")
    assert published.index.tolist() == pd.read_csv("list.csv").Employer.tolist()
    kept = pd.read_parquet("fit/classification/employers.parquet")
    assert kept.employer_decile.tolist() == published["class"].tolist()
    assert panel.effect.corr(panel.employer.map(published.value)) > 0.95
    plain = job_to_job(panel.assign(decile=panel.employer.map(published["class"])), "decile")
    counts = table.query("origin > 0").set_index(["origin", "destination"])["count"]
    assert counts.sub(plain.rename_axis(counts.index.names), fill_value=0).abs().max() < 2

    again = command(f"{LINE} {PRIVATE} --json").json
    assert (again["release"], again["classes_release"]) == (fit["release"], fit["classes_release"])
    assert len(charges()) == 2
    assert "over budget" in command(f"{LINE} {PRIVATE} --epsilon 700", code=3).err
    assert len(charges()) == 2


def test_a_command_that_is_killed_after_the_charge_resumes_the_same_run(command):
    line = f"{LINE} {PRIVATE} --epsilon 40"
    killed = subprocess.Popen([sys.executable, "-m", "veilmark", *line.split()], start_new_session=True)
    while not charges() and killed.poll() is None:
        time.sleep(0.005)
    os.killpg(killed.pid, signal.SIGKILL)
    killed.wait()
    assert not Path("fit/spec.toml").exists()
    command(line)
    assert charges() == [("30", "pure")]


def test_histories_give_the_decomposition_of_the_real_panel(panel, command):
    fit = command(f"{LINE} --histories --epsilon 200 --json").json
    run = veilmark.run(fit["spec"])
    rows = run.table("histories.rows")
    assert list(rows.columns[2:]) == ["worker", "year", "job", "employer_class", "log_wage"]
    assert not rows.duplicated(["worker", "year"]).any()
    assert sorted(set(rows.year)) == sorted(set(panel.year))
    classes = pd.read_parquet("fit/classification/employers.parquet").astype({"employer": int})
    real = panel.merge(classes, on="employer")
    assert class_variances(rows) == pytest.approx(class_variances(real, "employer_decile"), rel=0.25)
    assert run.manifest["guarantee"] == "conditional"
    assert "support no other relation" in Path(run.location, "200/statement.txt").read_text()


def test_with_employers_as_the_unit_every_job_counts_and_nothing_is_conditional(panel, command):
    second_jobs = panel.query("worker < 100").assign(employer=1000)
    pd.concat([panel, second_jobs]).to_parquet("panel.parquet")
    fit = command(f"{LINE} --protect employers --epsilon 1000 --max-weight 2000 --years 2010-2015 --json").json
    assert (fit["job_years"], fit["table1"]) == (len(panel) + len(second_jobs), None)
    run = veilmark.run(fit["spec"])
    assert (run.manifest["unit"], run.manifest["guarantee"]) == ("employer", "pure")
    assert run.table("transitions")["count"].sum() == pytest.approx(job_to_job(panel, "employer").sum(), abs=700)
    assert 'unit = "employer"' in Path(fit["spec"]).read_text()
    assert "registered with unit = 'employer'" in command(LINE, code=4).err


def test_a_list_of_employers_gives_the_moves_and_a_spec_of_flows(panel, command):
    fit = command(f"{LINE} --employers list.csv --epsilon 900 --max-weight 5 --years 2010-2015 --json").json
    run = veilmark.run(fit["flows_spec"])
    assert run.manifest["guarantee"] == "pure"
    assert run.table("flows.nodes").set_index("node").group["7"] == "1"
    plain = job_to_job(panel.query("employer != 59").eval("market = employer // 4"), "market")
    assert run.cut(3)["count"].item() == pytest.approx(plain[3].drop(3).sum(), abs=1)

    command(f"{LINE} --employers list.csv --nodes employer --node-groups area")
    assert Path("fit/flows/nodes.csv").read_text().splitlines()[:2] == ["code,group", "0,0"]
    assert command(f"{LINE} --json").json["release"] == json.loads(Path("fit/fit.json").read_text())["release"]
    assert not Path("fit/flows").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--classify private", "needs a public list"),
        (f"{PRIVATE} --covariate effect", "cannot be combined with --covariate"),
        (f"{PRIVATE} --region effect", "list them with --regions"),
        (f"{PRIVATE} --epsilon 40 --nodes town", "must name a column of the list"),
        (f"{PRIVATE} --epsilon 40 --nodes area --node-groups market", "exactly one value"),
        (f"{PRIVATE} --epsilon 0.1", "Give them with --years"),
        (f"{PRIVATE} --epsilon 0.1 --years 2010-2015", "too small for private classes"),
        (f"{PRIVATE} --histories --years 2010-2015", "too small for histories"),
        (f"{PRIVATE} --epsilon 1001", "over the budget"),
        ("--protect employers --histories", "cannot be combined with --histories"),
        ("--histories --sample 0.5", "cannot be combined with --sample"),
    ],
)
def test_what_cannot_work_is_refused_before_any_charge(command, options, cause):
    assert cause in command(f"{LINE} {options}", code=2).err
    assert charges() == []


@pytest.mark.parametrize("options", ["--histories", "--protect employers"])
def test_a_small_panel_gets_a_warning_where_nothing_is_charged_yet(command, options):
    assert "too small" in command(f"{LINE} {options}").err
    assert "too small" not in command(f"{LINE} {options} --epsilon 1000").err


def test_a_folder_of_the_stewards_own_is_never_replaced(command):
    command(LINE)
    Path("fit/flows").mkdir()
    assert "in the way" in command(f"{LINE} --employers list.csv", code=2).err
    command(f"{LINE} --histories")
    assert Path("fit/flows").is_dir()
    assert not Path("fit/transitions").exists()
