"""The panels, and the plain figures that releases from them are compared with."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import veilmark
from tests.support.panels import job_years
from veilmark_engine.panels.effects import classes_by_weight
from veilmark_steward.mobility import Options, prepare_release

SHARED = Path(__file__).resolve().parents[3] / "shared"
COLUMNS = ["worker", "employer", "year", "log_wage"]


@dataclass
class Panel:
    name: str
    rows: pd.DataFrame
    employers: pd.DataFrame

    def __post_init__(self):
        rows = self.rows[COLUMNS].astype({"employer": str}).sort_values(["worker", "year", "log_wage"])
        self.rows = rows.drop_duplicates(["worker", "year"], keep="last").reset_index(drop=True)

    @cached_property
    def effects(self):
        fit = veilmark.akm(self.rows, wage="log_wage", worker="worker", employer="employer", year="year")
        return fit.employer_effects

    @cached_property
    def employment(self):
        return self.rows.employer.value_counts()

    def deciles(self, values):
        """Tenths of employment, by a figure for each employer."""
        return pd.Series(
            classes_by_weight(values.to_numpy(), self.employment[values.index].to_numpy(float)), values.index
        )

    def release(self, folder, epsilon, *, listed=False, **choices):
        """What `veilmark mobility` leaves in a new folder, and whether it called the panel too small."""
        folder.mkdir()
        self.rows.to_parquet(folder / "panel.parquet")
        self.employers.to_csv(folder / "employers.csv", index=False)
        options = Options(
            data=str(folder / "panel.parquet"),
            out=folder / "fit",
            dataset="panel",
            worker="worker",
            employer=("employer",),
            year="year",
            wage="log_wage",
            wage_is_log=True,
            years=tuple(sorted(set(self.rows.year))),
            employers=str(folder / "employers.csv") if listed else None,
            epsilon=(str(epsilon),),
            budget="1000",
            allow_small=True,
            **choices,
        )
        notices = []
        return prepare_release(options, notices.append), any("too small" in notice for notice in notices)


def with_previous(rows, job="employer"):
    """The rows with `new` for a new job, and `follows` where the worker had a job in the panel's year before."""
    step = rows.year.rank(method="dense")
    follows = (rows.worker == rows.worker.shift()) & (step == step.shift() + 1)
    return rows.assign(follows=follows, new=~follows | (rows[job] != rows[job].shift()), step=step)


def generated():
    cases = SHARED / "cases"
    return Panel("generated", pd.read_parquet(cases / "panel.parquet"), pd.read_csv(cases / "panel_employers.csv"))


def twenty_years():
    return _listing_its_own("20 years", job_years(60_000, 100, 20))


def kss():
    rows = pd.read_csv(SHARED / "data/kss_test.csv.gz", header=None).iloc[:, :4]
    return _listing_its_own("KSS", rows.set_axis(COLUMNS, axis=1))


def lahman():
    rows = pd.read_csv(SHARED / "data/lahman_salaries.csv.gz").query("salary > 0")
    rows = rows.rename(columns={"playerID": "worker", "teamID": "employer", "yearID": "year"})
    return _listing_its_own("Lahman", rows.assign(log_wage=np.log(rows.salary)))


def _listing_its_own(name, rows):
    """These panels come with no register, so their own employers stand in for one."""
    return Panel(name, rows, rows[["employer"]].drop_duplicates())
