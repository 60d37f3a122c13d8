"""Options given twice, the store that a written spec pins, and a clean exit."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.in_process import command_line
from tests.support.processes import needs_proc
from tests.support.releases import HOMES, run_inline, write_spec
from veilmark_steward.demo.brokerages import SPEC
from veilmark_store.errors import BadData
from veilmark_store.spec import load_spec


@pytest.fixture
def veilmark(capsys, monkeypatch, folder):
    monkeypatch.chdir(folder)
    return command_line(capsys, monkeypatch)


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("show prices --place 1 --place=2", "--place"),
        ("run prices.toml --period 2025-01 --period 2025-02", "--period"),
        ("withdraw prices --revision 1 --reason wrong --revision 2", "--revision"),
        ("budget set sales 5 --reason one --reason two", "--reason"),
    ],
)
def test_an_option_that_decides_the_answer_is_refused_if_repeated(veilmark, folder, line, option):
    write_spec(folder)
    assert f"{option} is given 2 times" in veilmark(*line.split(), code=2).err
    assert not (folder / "veilmark-store").exists()


def test_a_repeated_store_says_that_the_last_is_used_and_repeatable_options_say_nothing(veilmark, folder):
    finished = veilmark("status", "--store", "one", "--store", "two")
    assert (finished.err, finished.out.split("/")[-1]) == (
        "--store is given 2 times; only the last is used.\n",
        "two\n",
    )
    assert veilmark("init", "sales", "--missing", "a", "--missing", "b", "--json", "--json").err == ""


@pytest.fixture
def drafted(veilmark, folder):
    """What `init` drafts for `sales/`, filled in and then moved to another folder."""
    text = re.sub(r"(?m)^# (unit|budget|time|bounds) =", r"\1 =", veilmark("init", "sales").out)
    (folder / "moved").mkdir()
    (folder / "moved/spec.toml").write_text(re.sub(r"(?m)^time = .*", 'time = "closed"', text), encoding="utf-8")
    return folder / "moved/spec.toml"


def test_a_drafted_spec_keeps_its_store_wherever_it_goes(veilmark, folder, drafted):
    assert run_inline(drafted, "2025-01").location.startswith(f"{folder}/veilmark-store/")
    assert "dataset.store" in veilmark("run", drafted, "--period", "2025-01", "--store", "other", code=2).err
    assert not Path("other").exists()


def test_a_default_store_that_was_never_used_gives_way_with_a_warning(folder, drafted, capsys):
    assert run_inline(drafted, "2025-01", store="other").location.startswith(f"{folder}/other/")
    assert "will open a second budget" in capsys.readouterr().err


@pytest.mark.parametrize("mount_point_exists", [False, True])
def test_a_store_that_is_not_mounted_here_does_not_give_way(veilmark, folder, mount_point_exists):
    if mount_point_exists:
        (folder / "volume").mkdir()
    spec = write_spec(folder, {"store": "volume/veilmark-store"})
    assert "dataset.store" in veilmark("run", spec, "--period", "2025-01", "--store", "other", code=2).err
    assert not Path("other").exists()


def test_a_drafted_spec_refuses_an_empty_period_before_the_charge(veilmark, folder, drafted):
    (folder / "sales/month=2025-04").mkdir()
    (folder / "sales/month=2025-04/part-0.parquet").hardlink_to(folder / "sales/month=2025-01/part-0.parquet")
    run_inline(drafted, "2025-01")
    with pytest.raises(BadData, match="max_dropped"):
        run_inline(drafted, "2025-04")
    assert veilmark("budget", "show", "sales", "--json").json["spent"] == "1"


def test_the_demos_specs_pin_its_store_and_keep_it_when_it_is_run_from_elsewhere(veilmark, folder, monkeypatch):
    (folder / "demo").mkdir()
    (folder / "demo/agent-benchmarks.toml").write_text(SPEC, encoding="utf-8")  # spares writing the sales
    for place in (folder, folder / "sales"):
        monkeypatch.chdir(place)
        specs = [
            load_spec(each)
            for each in veilmark("demo", "--data-only", "--out", folder / "demo", "--json").json["specs"]
        ]
        assert [each.dataset.store for each in specs] == [str(folder / "veilmark-store")] * 2
    assert specs[0].dataset.max_dropped < 1


@needs_proc
def test_reading_a_result_starts_no_thread_that_could_outlive_the_command(folder):
    run_inline(write_spec(folder, statistic=[HOMES]), "2025-01")
    code = """
import os, pandas, pyarrow.parquet, runpy, sys
before, sys.argv = len(os.listdir("/proc/self/task")), "veilmark show prices --format csv".split()
try:
    runpy.run_module("veilmark", run_name="__main__")
finally:
    print(len(os.listdir("/proc/self/task")) - before, "more threads")
"""
    lines = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).splitlines()
    assert (lines[0].startswith("region,"), lines[-1]) == (True, "0 more threads")
