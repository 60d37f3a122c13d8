"""A generated wage panel with the moments of Table 1 in Schmutte's study of Brazilian job mobility."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr

from veilmark_engine.akm.arrays import Codes, means
from veilmark_engine.weights import Floats
from veilmark_steward.mobility import Options, prepare_release

YEARS = tuple(range(2003, 2011))
REGIONS = ("North", "Northeast", "Centre-West", "Southeast", "South")
OCCUPATIONS = 4
WORKERS_PER_PLANT = 200
EMPLOYED, MOVING = 0.85, 0.2

MEAN_LOG_WAGE = 1.30
STD_TIME_VARYING, STD_WORKER, STD_EMPLOYER, STD_RESIDUAL = 0.377, 0.502, 0.397, 0.196
TIME_VARYING_WITH_WORKER, TIME_VARYING_WITH_EMPLOYER, WORKER_WITH_EMPLOYER = -0.476, 0.118, 0.333


def write_mobility_release(folder: Path, store: str | None = None) -> Path:
    """Write a panel, a list of its employers and its fit into `folder`, and return the spec."""
    folder.mkdir(parents=True, exist_ok=True)
    data = folder / "panel.parquet"
    panel = generate_panel()
    panel.drop(columns=["worker_effect", "employer_effect"]).to_parquet(data, index=False)
    register = panel[["plant", "occupation", "region"]].drop_duplicates().sort_values(["plant", "occupation"])
    register.to_csv(folder / "employers.csv", index=False)
    options = Options(
        data=str(data),
        out=folder,
        dataset="demo-workers",
        worker="worker",
        employer=("plant", "occupation"),
        year="year",
        wage="wage",
        covariates=("experience", "experience_squared"),
        years=YEARS,
        min_plant_size=2,
        match_sd=STD_RESIDUAL,
        store=store,
    )
    return prepare_release(options, notice=lambda _: None).spec


def generate_panel(workers: int = 40_000, seed: int = 0) -> pd.DataFrame:
    """One row per job-year, with the true effects beside the wage."""
    rng = np.random.default_rng(seed)  # simulation only
    employed = rng.random((workers, len(YEARS))) < EMPLOYED
    worker, year = np.nonzero(employed)
    # Experience grows only in years of work. Age would be collinear with the worker and the year.
    experience = (rng.uniform(0, 30, (workers, 1)).round() + employed.cumsum(axis=1))[employed]
    time_varying = STD_TIME_VARYING * _standard(0.05 * experience - 0.0004 * experience**2 + 0.02 * year)

    returns = (np.diff(worker, prepend=-1) != 0) | (np.diff(year, prepend=0) != 1)
    starts = returns | (rng.random(len(worker)) < MOVING)
    job = np.cumsum(starts) - 1
    employers = max(workers // WORKERS_PER_PLANT, 5) * OCCUPATIONS
    ladder = np.sort(rng.normal(size=employers))
    luck = np.sqrt(0.6) * rng.normal(size=workers)[worker] + np.sqrt(0.4) * rng.normal(size=job[-1] + 1)[job]
    seniority = _standard(means(job, time_varying)[job])

    def rungs(pull: float) -> Codes:
        share = ndtr(pull * seniority + np.sqrt(1 - pull**2) * luck)
        return np.asarray(share * (employers - 1e-6), dtype=np.int64)

    def gap(pull: float) -> float:
        return float(np.corrcoef(ladder[rungs(pull)], time_varying)[0, 1] - TIME_VARYING_WITH_EMPLOYER)

    rung = rungs(brentq(gap, -0.5, 0.9, xtol=1e-3))
    employer_effect = STD_EMPLOYER * _standard(ladder[rung])
    worker_effect = _worker_effects(worker, time_varying, employer_effect, rng.normal(size=workers)[worker])

    # As in the paper, those who come from non-employment to a poorly paying employer are better matched.
    entered = returns[starts][job]
    match = 0.5 * rng.normal(size=job[-1] + 1)[job] - 0.4 * (entered - entered.mean()) * employer_effect
    residual = match + rng.normal(size=len(job))
    residual = STD_RESIDUAL * _standard(residual - means(worker, residual)[worker])

    employer = rng.permutation(employers)[rung]
    return pd.DataFrame(
        {
            "worker": worker,
            "plant": employer // OCCUPATIONS,
            "occupation": employer % OCCUPATIONS,
            "region": np.array(REGIONS)[employer // OCCUPATIONS % len(REGIONS)],
            "year": year + YEARS[0],
            "experience": experience,
            "experience_squared": experience**2,
            "wage": np.exp(MEAN_LOG_WAGE + time_varying + worker_effect + employer_effect + residual),
            "worker_effect": worker_effect,
            "employer_effect": employer_effect,
        }
    )


def _worker_effects(worker: Codes, time_varying: Floats, employer_effect: Floats, talent: Floats) -> Floats:
    """The mix of a worker's mean xβ, mean employer effect and own talent that has the table's correlations."""
    parts = np.column_stack([_standard(time_varying), _standard(employer_effect)])
    averages = np.column_stack([means(worker, part)[worker] for part in parts.T])
    wanted = np.array([TIME_VARYING_WITH_WORKER, WORKER_WITH_EMPLOYER])
    shared = averages @ np.linalg.solve(averages.T @ parts / len(worker), wanted)
    own = _standard(talent - averages @ np.linalg.lstsq(averages, talent)[0])
    return np.asarray(STD_WORKER * (shared + np.sqrt(1 - shared.var()) * own))


def _standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean()) / values.std())
