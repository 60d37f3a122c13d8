"""`veilmark mobility` takes a panel in parts. How many there are, and the order of the rows, change nothing."""

import errno
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import veilmark
from tests.support.panels import job_years
from veilmark_steward.mobility import Options, prepare_release, reading
from veilmark_steward.mobility.sorting import SortedRows
from veilmark_steward.mobility.spill import Spill
from veilmark_store.errors import BadData, BadInput, VeilmarkError

FIT = {"covariates": ("tenure",), "min_plant_size": 2, "region": "region"}
PRIVATE = {"employers": "list.csv", "classify": "private", "epsilon": ("400",), "allow_small": True}


def untidy_panel():
    """With second jobs, missing cells, an island of two employers, and workers last by name who earn nothing.

    No random number enters it, so that its digests stay the same.
    """
    row = np.arange(2400)
    worker, year = row // 6, row % 6
    employer = (worker * 7 + (year + worker % 5) // 4 * (1 + worker % 11)) % 40
    rows = pd.DataFrame({"worker": worker, "year": 2010 + year, "employer": employer, "tenure": row * row % 13})
    rows["wage"] = 100.0 + 5 * employer + worker % 17 + row * 7919 % 31
    rows.loc[rows.worker == 7, "employer"] = 50 + rows.year % 2
    rows.loc[rows.worker.between(80, 99), "wage"] = 0
    rows = rows[(row % 9 > 0) & ((year != 3) | (worker % 3 > 0))]
    rows = pd.concat([rows, rows[::5].assign(employer=lambda jobs: (jobs.employer + 3) % 43)], ignore_index=True)
    rows = rows.assign(region=rows.employer % 3, trade=rows.worker % 2)
    for number, name in enumerate(rows.columns):
        rows[name] = rows[name].mask(rows.index % 97 == number)
    return rows.assign(worker=rows.worker.astype("Int64").astype("string").replace({"3": "é", "4": "Z"}))


@pytest.fixture
def options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    untidy_panel().to_parquet("panel.parquet")
    listed = pd.DataFrame({"employer": range(38), "market": np.arange(38) // 5})
    listed.to_csv("list.csv", index=False)
    listed.assign(employer_effect=listed.employer / 30).to_csv("effects.csv", index=False)
    columns = {"worker": "worker", "employer": ("employer",), "year": "year", "wage": "wage"}
    return Options(data="panel.parquet", out=tmp_path / "fit", dataset="panel", budget="1000", **columns)


def everything(options):
    notices = []
    outcome = prepare_release(options, notices.append)
    tables = {path: pd.read_parquet(path) for path in options.out.rglob("*.parquet")}
    texts = {path: path.read_text() for path in [*options.out.glob("*.toml*"), options.out / "fit.json"]}
    return (outcome.release, outcome.counts, notices, texts), {**tables, "table1": outcome.table1}


@pytest.mark.parametrize(
    "choices",
    [
        FIT | {"employer": ("employer", "trade"), "sample": 0.5},
        {"classification": "effects.csv", "employers": "list.csv", "years": (2010, 2011, 2013, 2014)},
        {"histories": True},
        {"protect": "employers", "max_weight": 3},
        PRIVATE | {"region": "region", "regions": ("0", "1")},
    ],
    ids=["frozen", "supplied", "histories", "employers", "private"],
)
def test_many_parts_of_shuffled_rows_give_what_one_part_gives(options, monkeypatch, choices):
    options = replace(options, **choices)
    said, tables = everything(options)
    untidy_panel().sample(frac=1, random_state=0).to_parquet("panel.parquet")
    monkeypatch.setattr(reading, "PART_CELLS", 500)
    said_again, other_tables = everything(options)
    assert said_again == said
    assert other_tables.keys() == tables.keys()
    for name, table in tables.items():
        if table is not None:
            pd.testing.assert_frame_equal(other_tables[name], table, rtol=0, atol=1e-8)


def test_the_order_of_a_jobs_equally_paid_rows_changes_nothing(options):
    rows = untidy_panel()
    twins = [rows.assign(tenure=rows.tenure**2 % 7), rows.assign(region=2 - rows.region), rows.assign(tenure=np.nan)]
    options, rows = replace(options, **FIT), pd.concat([rows, *twins], ignore_index=True)
    rows.to_parquet("panel.parquet")
    said, _ = everything(options)
    rows[::-1].to_parquet("panel.parquet")
    assert everything(options)[0] == said


@pytest.mark.parametrize(("choices", "digest"), [(FIT, "a85a05ace0dc8984"), ({"histories": True}, "b28c429d4c959e0d")])
def test_a_folder_that_an_earlier_version_wrote_keeps_its_digest_and_so_its_name(options, monkeypatch, choices, digest):
    monkeypatch.setattr(reading, "PART_CELLS", 2000)
    prepare_release(replace(options, **choices), lambda _: None)
    assert json.loads((options.out / "fit.json").read_text())["digest"].startswith(digest)


@pytest.mark.parametrize("part_rows", [1, 30, 400, 1000])
def test_parts_hold_whole_names_in_order_and_each_names_rows_as_they_came(part_rows):
    names = np.random.default_rng(0).choice(["m"] * 30 + ["é", "𝔸", "\uffee", "Z", *map(str, range(60))], 400)
    table = pa.table({"name": names, "row": range(400)})
    with Spill() as spill:
        parts = list(SortedRows([table[:0], table[:150], table[150:]], "name", part_rows, spill).parts())
    assert pa.concat_tables(parts)["row"].to_pylist() == sorted(range(400), key=lambda row: names[row].encode())
    held = [part["name"].to_pylist() for part in parts]
    assert sum(len(set(each)) for each in held) == len(set(names))
    assert all(each.index(each[-1]) < part_rows for each in held)
    assert all(len(each) >= part_rows for each in held[:-1])


def test_the_temporary_folder_shows_no_rows_and_is_left_empty_after_a_failure(options, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    seen = []
    with pytest.raises(BadInput, match="No job-year is left"):
        prepare_release(replace(options, min_plant_size=999), lambda _: seen.append(list(scratch.iterdir())))
    assert seen
    assert not any([*seen, *scratch.iterdir()])


STOPPED_WHILE = """
import os, pickle, sys
from veilmark_steward.mobility import folder, prepare_release, screening
options, number, step = pickle.load(sys.stdin.buffer)
owner, name = (screening.YearScreen, "kept") if step == "reading" else (folder.Folder, "_swap_in")
setattr(owner, name, lambda *_: os.kill(os.getpid(), number))
prepare_release(options, lambda _: None)
"""


@pytest.mark.parametrize(
    ("number", "step"), [(signal.SIGTERM, "reading"), (signal.SIGKILL, "reading"), (signal.SIGKILL, "writing")]
)
def test_a_stopped_command_removes_its_rows_and_a_killed_ones_are_private_until_the_next(
    options, tmp_path, monkeypatch, number, step
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    untidy_panel().to_csv("panel.csv", index=False)
    options = replace(options, data="panel.csv")
    asked, environment = pickle.dumps((options, number, step)), os.environ | {"TMPDIR": str(scratch)}
    stopped = subprocess.run([sys.executable, "-c", STOPPED_WHILE], input=asked, env=environment, check=False)

    def modes_of_leftovers():
        return [path.stat().st_mode & 0o777 for path in [*scratch.iterdir(), *options.out.glob(".*")]]

    expected = (143, []) if number == signal.SIGTERM else (-number, [0o700])
    assert (stopped.returncode, modes_of_leftovers()) == expected
    prepare_release(options, lambda _: None)
    assert modes_of_leftovers() == []


def test_a_command_leaves_alone_what_a_live_one_is_staging(options):
    untidy_panel().to_csv("panel.csv", index=False)
    options = replace(options, data="panel.csv")
    with subprocess.Popen([sys.executable, "-c", STOPPED_WHILE], stdin=subprocess.PIPE) as paused:
        try:
            with paused.stdin as asked:
                pickle.dump((options, signal.SIGSTOP, "writing"), asked)
            assert os.WIFSTOPPED(os.waitpid(paused.pid, os.WUNTRACED)[1])
            (staged,) = options.out.glob(".*")
            prepare_release(options, lambda _: None)
            assert list(options.out.glob(".*")) == [staged]
        finally:
            paused.kill()


def test_a_full_disk_is_named(options, monkeypatch):
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: Full())
    with pytest.raises(VeilmarkError, match=r"too full to hold the panel.*TMPDIR"):
        prepare_release(options, lambda _: None)
    assert not options.out.exists()


def test_classes_that_were_bought_are_used_though_their_years_have_no_wage(options):
    unpaid = job_years(600).assign(wage=0)
    alone = pd.DataFrame({"worker": [0], "year": [2005], "employer": [3], "wage": [20]})
    pd.concat([unpaid, alone]).query("worker > 0 or year == 2005").to_parquet("panel.parquet")
    # A worker weighs 1, so a year of one worker's stays far below the threshold at this ε, and the others far above.
    notices = []
    outcome = prepare_release(replace(options, **PRIVATE | {"epsilon": ("16",)}), notices.append)
    assert any("too thin to stand out from the noise: the years 2005" in notice for notice in notices)
    assert outcome.counts["job_years"] == 0 < outcome.counts["transitions"]
    assert outcome.table1.isna().all(axis=None)


def stayers():
    """600 workers who never move, in 2010 and 2011."""
    worker = np.repeat(np.arange(600), 2)
    rows = {"worker": worker, "year": np.tile([2010, 2011], 600), "employer": worker % 30, "wage": 20.0 + worker % 7}
    return pd.DataFrame(rows).assign(region="north")


@pytest.mark.parametrize("choices", [{}, {"region": "region", "regions": ("north",)}, {"histories": True}])
def test_classes_that_were_bought_give_a_release_though_their_years_have_no_new_job(options, choices):
    entrant = stayers()[:1].assign(worker=600, year=2012)
    pd.concat([stayers(), entrant]).to_parquet("panel.parquet")
    notices = []
    outcome = prepare_release(replace(options, **PRIVATE | {"epsilon": ("16",)} | choices), notices.append)
    assert outcome.counts["transitions"] == 0
    assert any("no new job lies in the years that were bought" in notice for notice in notices)
    assert veilmark.run(outcome.spec).manifest["guarantee"] == "pure"


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("wage", [1e200, -1e308])
def test_a_huge_log_wage_leaves_figures_that_can_be_printed_after_the_charge(options, wage):
    rows = job_years(600).rename(columns={"log_wage": "wage"})
    rows.assign(wage=rows.wage.mask((rows.worker < 20) & (rows.year > 2012), wage)).to_parquet("panel.parquet")
    outcome = prepare_release(replace(options, wage_is_log=True, **PRIVATE), lambda _: None)
    assert not np.isinf(outcome.table1).any(axis=None)
    assert outcome.table1.loc["employer_effect", "std"] > 0


@pytest.mark.parametrize(
    ("edit", "choices", "cause"),
    [
        (lambda rows: rows.assign(employer=rows.employer.mask(rows.year == 2010, 99)), {}, "No job starts"),
        (lambda rows: rows.assign(employer=rows.index % 30), {"sample": 1e-9}, "No job starts"),
        (lambda rows: rows.assign(employer=rows.index % 30, year=rows.year + 543), {}, "Years after 2199"),
        (lambda rows: rows.assign(employer=rows.index % 30).query("year == 2010 or worker == 0"), {}, "too small"),
    ],
    ids=["every origin is unlisted", "nobody is sampled", "another calendar", "one year of two is thin"],
)
def test_a_panel_that_can_give_no_release_is_refused_before_its_classes_are_charged(options, edit, choices, cause):
    edit(stayers()).to_parquet("panel.parquet")
    with pytest.raises((BadInput, BadData), match=cause):
        prepare_release(replace(options, **PRIVATE | {"epsilon": ("16",)} | choices), lambda _: None)
    assert not list(options.out.rglob("ledger/*/*.json"))


def test_listed_employers_with_any_padding_get_their_classes(options):
    padded = {number: f"{number}{space}" for number, space in enumerate("\u3000\u2003\x0b\x1c\x85")}
    rows = job_years(600).rename(columns={"log_wage": "wage"})
    rows.assign(employer=[padded.get(each, str(each)) for each in rows.employer]).to_parquet("panel.parquet")
    pd.DataFrame({"employer": [padded.get(each, each) for each in range(60)]}).to_csv("list.csv", index=False)
    assert prepare_release(replace(options, **PRIVATE), lambda _: None).counts["job_years"] == len(rows)
    assert set(pd.read_parquet("fit/classes/job_years").employer) == set(map(str, range(60)))


@pytest.mark.parametrize(("reading", "workers", "new_jobs"), [("numbers", 600, 30), ("text", 1200, 600)])
def test_ids_that_spell_one_number_in_two_ways_are_refused_until_the_steward_says_how_to_read_them(
    options, reading, workers, new_jobs
):
    rows = stayers()
    rows.loc[(rows.year == 2011) & (rows.worker < 30), "employer"] += 1
    rows.assign(worker=np.where(rows.year == 2011, "0", "") + rows.worker.astype(str)).to_parquet("panel.parquet")
    options = replace(options, years=(2010, 2011), **PRIVATE)
    with pytest.raises(BadData, match="holds both"):
        prepare_release(options, lambda _: None)
    assert not list(options.out.rglob("ledger/*/*.json"))
    outcome = prepare_release(replace(options, unit_ids=reading), lambda _: None)
    assert (outcome.counts["workers"], outcome.counts["transitions"]) == (workers, new_jobs)
    assert f'unit_ids = "{reading}"' in outcome.spec.read_text()


@pytest.mark.parametrize("spelling", [int, "{:03}".format])
def test_protected_employers_can_be_read_as_numbers(options, spelling):
    stayers().assign(employer=lambda rows: rows.employer.map(spelling)).to_parquet("panel.parquet")
    prepare_release(replace(options, protect="employers", unit_ids="numbers"), lambda _: None)
    assert set(pd.read_parquet("fit/job_years").employer) == set(map(str, range(30)))
