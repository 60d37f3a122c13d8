"""What `veilmark mobility` writes for an unconditional release: one unit changes no other unit's rows, and no spec."""

from dataclasses import replace

import pandas as pd
import pytest

from tests.support.panels import job_years
from veilmark_steward.mobility import Options, prepare_release, private_classes


@pytest.fixture
def panel():
    """With second jobs, ties in pay and missing wages. Worker 0 is alone in the first year and in the last."""
    rows = job_years(600).round({"log_wage": 1}).drop(columns="effect")
    second = rows.sample(500, random_state=0).assign(employer=lambda jobs: (jobs.employer * 7 + 1) % 60)
    alone = pd.DataFrame({"worker": 0, "year": [2005, 2020], "employer": 3, "log_wage": 3.0})
    rows = pd.concat([rows, second, alone], ignore_index=True)
    return rows.assign(log_wage=rows.log_wage.mask(rows.index % 40 == 1))


def written(rows, options, folders):
    rows.to_parquet(options.data)
    prepare_release(options, lambda _: None)
    specs = [path.read_text().split("\n", 3)[3] for path in sorted(options.out.glob("*.toml"))]  # less their names
    tables = [pd.read_parquet(options.out / name).astype({"year": int}) for name in folders]
    return specs, tables


def assert_same_but_for(unit, gone, tables, others):
    for table, other in zip(tables, others, strict=True):
        kept = table[~table[unit].isin(map(str, gone))].reset_index(drop=True)
        assert len(other) < len(table)
        pd.testing.assert_frame_equal(kept, other)


def options_in(folder, **choices):
    columns = {"worker": "worker", "employer": ("employer",), "year": "year", "wage": "log_wage", "wage_is_log": True}
    return Options(
        data=str(folder / "panel.parquet"), out=folder / "fit", dataset="panel", budget="1000", **columns, **choices
    )


def test_given_the_bought_classes_no_worker_changes_anothers_rows(tmp_path, panel, monkeypatch):
    pd.DataFrame({"employer": range(58), "market": [code // 5 for code in range(58)]}).to_csv(
        tmp_path / "list.csv", index=False
    )
    table = options_in(
        tmp_path, classify="private", employers=str(tmp_path / "list.csv"), epsilon=("100",), allow_small=True
    )
    drive, runs = private_classes.drive, []

    def first_answer(*arguments):
        """Every panel gets the classes that the first one bought."""
        runs.append(runs[0] if runs else drive(*arguments))
        return runs[0]

    monkeypatch.setattr(private_classes, "drive", first_answer)
    for options, rows in ((table, "transitions"), (replace(table, histories=True), "job_years")):
        folders = [rows, "classes/job_years", "flows/moves"]
        specs, tables = written(panel, options, folders)
        for gone in (range(12), range(0, 600, 2)):
            other_specs, others = written(panel[~panel.worker.isin(gone)], options, folders)
            assert other_specs == specs
            assert_same_but_for("worker", gone, tables, others)
    assert not [spec for spec in specs if "conditional_on" in spec]


def test_no_employer_changes_anothers_rows(tmp_path, panel):
    options = options_in(tmp_path, protect="employers")
    specs, tables = written(panel, options, ["job_years"])
    for gone in ([0], [3], range(1, 60, 2)):
        other_specs, others = written(panel[~panel.employer.isin(gone)], options, ["job_years"])
        assert other_specs == specs
        assert_same_but_for("employer", gone, tables, others)
