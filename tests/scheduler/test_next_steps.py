"""A run that waits or fails names its true cause, and its next step's commands work as they are pasted."""

import io
import re
import shlex
import shutil
import subprocess
from contextlib import nullcontext

import pytest

from tests.support.in_process import command_line
from tests.support.releases import HOMES, PRICE, Inline, run_inline, write_spec
from tests.support.served import served
from tests.support.servers import eventually
from tests.support.service import TRIGGER_TOKEN
from veilmark_steward.run import driving

MARKER = {"ready": "month={period}/_SUCCESS"}


@pytest.fixture
def home(folder):
    """A folder whose name a shell would split."""
    return shutil.copytree(folder / "sales", folder / "Bob's specs/sales").parent


@pytest.fixture
def veilmark(capsys, monkeypatch, folder):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(driving, "executor_for", lambda *_: nullcontext(Inline()))
    return command_line(capsys, monkeypatch)


@pytest.fixture
def stopped(veilmark, home):
    """Runs a spec that does not get through. Gives the run's status, with its commands by their second word."""

    def run(dataset=None, period="2025-01", *options, code=2, **changes):
        spec = write_spec(home, dataset, **{"statistic": [HOMES]} | changes)
        veilmark("run", spec, "--period", period, *options, code=code)
        status = veilmark("status", "--period", period, "--store", home / "veilmark-store", "--json").json[-1]
        return status | commands(status)

    return run


def commands(status):
    pasted = [shlex.split(each) for each in re.findall("`(.*?)`", status["next_step"])]
    return {words[1] if words[0] == "veilmark" else words[0]: words[1:] for words in pasted}


@pytest.mark.parametrize(("dataset", "state"), [(MARKER, "waiting"), ({}, "failed")])
def test_a_mistyped_path_is_named_as_such_with_or_without_a_marker(stopped, veilmark, home, dataset, state):
    status = stopped(dataset | {"path": "sails"})
    assert (status["status"], "dataset.path" in status["cause"], "marker" in status["cause"]) == (state, True, False)
    assert "sails" in veilmark(*status["check"], code=2).err
    write_spec(home, statistic=[HOMES])
    assert "Published prices/2025-01/1" in veilmark(*status["run"]).out


def test_a_mistyped_column_is_named_and_the_inputs_own_columns_are_not(stopped, veilmark):
    status = stopped(statistic=[PRICE | {"value": "roms"}])
    assert "the spec's column 'roms' is not in the input" in status["cause"]
    assert ("Correct the spec" in status["next_step"], "rooms" in str(status)) == (True, False)
    assert "did you mean 'rooms'" in veilmark(*status["check"], code=2).err


def test_a_period_that_is_not_over_needs_only_time(stopped):
    status = stopped(period="2999-01")
    assert status["next_step"].startswith("Wait until 2999-01 is over; nothing is wrong with the input. Then run `")


def test_a_missing_marker_can_be_looked_into_or_given_up(stopped, veilmark):
    status = stopped(MARKER)
    assert "ready marker" in status["cause"]
    assert "A run would wait" in veilmark(*status["check"]).err
    assert "is cancelled" in veilmark(*status["cancel"]).out


def test_a_damaged_file_is_named_only_by_the_stewards_commands(stopped, home):
    (home / "sales/month=2025-01/zebra.parquet").write_text("damaged")
    status = stopped()
    assert "zebra" not in str(status)
    assert "zebra" in subprocess.check_output(["cat", *status["cat"]], text=True)


@pytest.mark.parametrize("terms", [{}, {"delta": 1e-9}, {"budget_scope": "month"}])
def test_the_budget_that_is_suggested_is_just_enough_and_the_revision_keeps_its_reason(stopped, veilmark, home, terms):
    run_inline(write_spec(home, terms | {"budget": 1.2}, statistic=[HOMES]), "2025-01")
    status = stopped(terms | {"budget": 1.2}, "2025-01", "--revision", 2, "--reason", "it's $LATE", code=3)
    veilmark(*status["budget"])
    published = veilmark(*status["run"], "--json").json
    assert (published["revision"], float(published["budget"]["remaining"]) < 0.01) == (2, True)
    assert veilmark("status", "--store", home / "veilmark-store", "--json").json[-1]["reason"] == "it's $LATE"


def test_a_schedulers_step_names_the_address_that_its_reader_used(veilmark, home, redis_server, monkeypatch):
    write_spec(home, statistic=[PRICE | {"value": "roms"}])
    monkeypatch.setenv("VEILMARK_TRIGGER_TOKEN", TRIGGER_TOKEN)
    with served(home, redis_server) as http:
        http.put(path := "/v1/releases/prices/runs/2025-01")
        eventually(lambda: http.get(path).json()["status"] == "failed")
        behind_a_proxy = http.get(path, headers={"Host": "veilmark.example"}).json()
        assert commands(behind_a_proxy)["run"][-2:] == ["--server", "http://veilmark.example"]
        write_spec(home, statistic=[HOMES])
        eventually(lambda: http.get("/v1/releases/prices").json()["statistics"] == ["homes"])
        assert "Published" in veilmark(*commands(http.get(path).json())["run"]).out


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stdin", "code", "states"),
    [
        (Terminal("3\n1\n"), 0, ["withdrawn", "published"]),
        (Terminal("\n"), 2, ["published", "published"]),
        (io.StringIO(), 0, ["published", "withdrawn"]),
    ],
)
def test_withdraw_asks_a_terminal_which_revision_and_tells_a_script(veilmark, folder, monkeypatch, stdin, code, states):
    for revision in (1, 2):
        run_inline(write_spec(folder, statistic=[HOMES]), "2025-01", revision=revision)
    monkeypatch.setattr("sys.stdin", stdin)
    said = veilmark("withdraw", "prices", "--period", "2025-01", "--reason", "wrong", code=code).err
    assert ("Withdraw which revision (1, 2)?" if stdin.isatty() else "the newest is taken") in said
    assert [each["status"] for each in veilmark("status", "--json").json] == states
