import csv
import io
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support.commands import VEILMARK, veilmark
from tests.support.releases import HOMES, PRICE, run_inline, write_spec
from tests.support.servers import Process, eventually
from tests.support.shared import shared


def test_melbourne_runs_twice_for_one_charge_and_stops_at_its_budget(tmp_path):
    spec, store = shared("specs/melbourne.toml"), ("--store", tmp_path)
    show = ("show", "melbourne", "--period", "2018-03", "--statistic", "price", "--format", "csv", *store)
    first = veilmark("run", spec, "--period", "2018-03", "--json", *store)
    assert first.json["status"] == "published"
    assert f"Opened a new ledger for dataset melbourne-sales at {tmp_path}" in first.err
    numbers = veilmark(*show).out
    assert numbers.splitlines()[0] == "region,epsilon,quantile,value,margin,status"
    assert len(numbers.splitlines()) == 1 + 2 * 8 * 5

    assert "Nothing was charged" in veilmark("run", spec, "--period", "2018-03", *store).out
    assert veilmark(*show).out == numbers
    run_inline(spec, "2018-02", store=tmp_path)
    assert "has 2 left of 12" in veilmark("run", spec, "--period", "2018-01", *store, code=3).err
    budget = veilmark("budget", "show", "melbourne-sales", "--json", *store).json
    assert [budget[key] for key in ("budget", "spent", "remaining", "releases")] == [
        "12",
        "10",
        "2",
        {"melbourne": "10"},
    ]
    assert [run["status"] for run in veilmark("status", "--json", *store).json] == ["failed", "published", "published"]

    assert veilmark("budget", "set", "melbourne-sales", "15", "--json", *store).json["remaining"] == "5"
    assert run_inline(spec, "2018-01", store=tmp_path).status == "published"


def test_the_census_runs_unchanged(tmp_path):
    run = run_inline(shared("specs/census.toml"), store=tmp_path)
    assert list(run.table("people")) == ["region", "epsilon", "SEX", "AGEP", "OWN_RENT", "count", "margin", "status"]
    assert run.table("people")["count"].sum() == pytest.approx(27_253, abs=500)
    assert run.table("income")["region"].nunique() == 20


@pytest.mark.parametrize(
    ("changes", "period", "cause"),
    [
        ({"epsilon": -1}, "2025-01", "epsilon"),
        ({"dataset": {"path": "nowhere"}}, "2025-01", "nowhere"),
        ({"statistic": [PRICE | {"value": "cost"}]}, "2025-01", "no column 'cost'"),
        ({"regions": {"column": "state", "map": "none.csv"}}, "2025-01", "none.csv does not exist"),
        ({"dataset": {"store": "kept"}}, "2025-01", "keeps dataset sales in the store"),
        ({}, "January", "not a period"),
    ],
)
def test_bad_input_gets_one_message_and_costs_nothing(folder, changes, period, cause):
    refused = veilmark("run", write_spec(folder, **changes), "--period", period, "--store", folder / "store", code=2)
    (message,) = refused.err.splitlines()
    assert cause in message
    assert not list(folder.glob("*/ledger"))


def test_a_revision_stands_beside_the_old_answer_which_can_be_withdrawn(folder):
    spec = write_spec(folder, statistic=[HOMES])
    old = run_inline(spec, "2025-01")
    changed = ("run", write_spec(folder, statistic=[HOMES], epsilon=2), "--period", "2025-01")
    assert "other settings (epsilon)" in veilmark(*changed, code=4).err
    assert "--reason" in veilmark(*changed, "--revision", 2, code=2).err
    assert veilmark(*changed, "--revision", 2, "--reason", "late sales", "--json").json["budget"]["spent"] == "3"

    which = ("prices", "--period", "2025-01")
    veilmark("cancel", *which, cwd=folder, code=4)
    veilmark("withdraw", *which, "--revision", 1, "--reason", "incomplete", cwd=folder)
    assert {row["epsilon"] for row in veilmark("show", *which, "--json", cwd=folder).json} == {2}
    withdrawn = veilmark("show", *which, "--revision", 1, "--format", "csv", cwd=folder)
    assert "withdrawn: incomplete" in withdrawn.err
    counts = [float(row["count"]) for row in csv.DictReader(io.StringIO(withdrawn.out))]
    assert (old.status, counts) == ("withdrawn", old.table("homes")["count"].to_list())
    assert veilmark("budget", "show", "sales", "--json", cwd=folder).json["spent"] == "3"
    assert veilmark("verify", "--json", cwd=folder).json["runs"] == 2


def test_a_run_that_is_killed_after_its_charge_resumes_from_a_plain_script(folder):
    spec = write_spec(folder, regions={"column": "state", "values": list(range(30))})
    with Process([*VEILMARK, "run", spec, "--period", "2025-01"], folder / "log") as run:
        eventually((folder / "veilmark-store/ledger/sales/000000002.json").exists)
        run.process.send_signal(signal.SIGKILL)
    (folder / "script.py").write_text(f"import veilmark\nprint(veilmark.run({str(spec)!r}, period='2025-01').status)")
    assert subprocess.check_output([sys.executable, folder / "script.py"], text=True) == "published\n"
    assert len(list(folder.glob("veilmark-store/ledger/sales/*"))) == 2


def test_ctrl_c_during_a_scan_leaves_no_copy_of_the_rows(tmp_path):
    (tmp_path / "temporary").mkdir()
    (tmp_path / "sales.csv").write_text("brokerage,state,price\n" + 'a,CA,"$1,000"\n' * 2_000_000)
    spec = write_spec(tmp_path, {"path": "sales.csv", "time": None})
    with Process([*VEILMARK, "run", spec], tmp_path / "log", {"TMPDIR": str(tmp_path / "temporary")}) as run:
        eventually(lambda: list(tmp_path.glob("temporary/**/*.csv")))
        os.killpg(run.process.pid, signal.SIGINT)
        assert run.process.wait() != 0
    assert "Traceback" not in run.log.read_text()
    assert not list(tmp_path.glob("temporary/veilmark*"))


def test_only_a_terminal_gets_the_progress_bar_and_the_true_counts(folder):
    controller, terminal = pty.openpty()
    command = [*VEILMARK, "run", write_spec(folder), "--period", "2025-01"]
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(controller, 4096):
                shown += chunk
    os.close(controller)
    assert re.search(r"Reading.*0/5", shown.decode())
    assert "are outside the regions" in shown.decode()
    assert veilmark(*command[len(VEILMARK) : -1], "2025-02").err == ""


def test_check_counts_the_rows_warns_when_none_counts_and_is_free(folder):
    checked = veilmark("check", write_spec(folder, where={"type": "House"}), "--period", "2025-01", "--json")
    assert checked.json["rows"]["filtered"] == checked.json["rows"]["read"] > 0
    assert checked.json["first_rows"][0]["closed"] == "2025-01"
    assert "WARNING: no row counts towards price" in checked.err
    assert not (folder / "veilmark-store").exists()


@pytest.mark.parametrize(
    ("data", "options", "facts", "period"),
    [
        ("melbourne_sales", (), ("unit", "time", "date_format"), "2017"),
        ("king_county_sales", (), ("unit", "time"), "2014-Q4"),
        ("nist_acs_national2019", ("--missing", "N"), ("one_row_per_unit",), None),
    ],
)
def test_a_drafted_spec_publishes_once_its_public_facts_are_filled_in(tmp_path, data, options, facts, period):
    spec = tmp_path / "spec.toml"
    veilmark("init", shared(f"data/{data}.csv.gz"), "--out", spec, *options)
    with pytest.raises(ValueError, match="budget is missing"):
        run_inline(spec, period)
    spec.write_text(re.sub(rf"(?m)^# ({'|'.join([*facts, 'budget', 'bounds'])}) =", r"\1 =", spec.read_text()))
    run = run_inline(spec, period)
    (statistic,) = run.manifest["statistics"]
    assert 10_000 < run.table(statistic)["value"][2] < 2_000_000


def test_help_imports_nothing_heavy():
    code = "import sys, veilmark.__main__; print({'numpy', 'pydantic', 'duckdb', 'celery', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
