"""The releases that this suite measures, each run from a spec in a store of its own."""

import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from tests.support.releases import run_inline

CHECKOUT = Path(__file__).resolve().parents[2]
DATA = CHECKOUT.parent / "shared/data"
CENSUS = DATA / "nist_acs_national2019.csv.gz"
EXAMPLE = tomllib.loads((CHECKOUT / "examples/census.toml").read_text(encoding="utf-8"))["statistic"][0]
DEMOGRAPHIC = ["SEX", "MSP", "RAC1P", "OWN_RENT", "PINCP_DECILE", "EDU", "AGEP", "HOUSING_TYPE", "DVET", "DEYE"]


def publish(path, statistic, epsilon, delta, table="rows"):
    """One of the statistic's tables, and the CPU seconds of the whole run."""
    dataset = {"name": "data", "path": str(path), "one_row_per_unit": True, "budget": epsilon, "delta": delta}
    spec = {"name": "bench", "epsilon": epsilon, "dataset": dataset}
    with tempfile.TemporaryDirectory() as folder:
        path, start = Path(folder, "spec.toml"), time.process_time()
        path.write_text(tomli_w.dumps(spec | {"statistic": [statistic | {"name": "t", "kind": "mwem", "rows": True}]}))
        run = run_inline(path, store=f"{folder}/store")
        seconds = time.process_time() - start
        return run.table(f"t.{table}").drop(columns=["region", "epsilon"]), seconds


def example_columns(*names):
    return {name: EXAMPLE["columns"][name] for name in names}


def demographic():
    """Ten of the example's columns and their rules, with single years of age."""
    ages = pd.cut(range(100), [0, *EXAMPLE["columns"]["AGEP"]["edges"], 100], right=False)
    labels = [f"<{band.right}" if band.left == 0 else f"[{band.left},{band.right})" for band in ages]

    def in_years(bands):
        bands = bands if isinstance(bands, dict) else {"last": bands}
        first = labels.index(bands["first"]) if "first" in bands else 0
        return {"first": first, "last": 99 - labels[::-1].index(bands["last"]) if "last" in bands else 99}

    rules = [rule for rule in EXAMPLE["never"] if set(rule) <= set(DEMOGRAPHIC)]
    never = [rule | ({"AGEP": in_years(rule["AGEP"])} if "AGEP" in rule else {}) for rule in rules]
    return {"columns": example_columns(*DEMOGRAPHIC) | {"AGEP": list(range(100))}, "never": never}


def false_industry_pairs(others, delta):
    """The share of synthetic rows whose industry and category no real row has. No rule says which go together."""
    pair = ["INDP", "INDP_CAT"]
    rows, _ = publish(CENSUS, {"columns": example_columns(*pair, *others)}, 1, delta)
    real = pd.MultiIndex.from_frame(pd.read_csv(CENSUS, usecols=pair, dtype=str))
    return 1 - pd.MultiIndex.from_frame(rows[pair]).isin(real).mean()


def total_income_error(delta):
    """The published total over that which the bands give, less 1."""
    edges, middles = (
        [1, 10_000, 20_000, 30_000, 50_000, 75_000, 100_000, 150_000, 250_000],
        [0, 5, 15, 25, 40, 62, 87, 125, 200, 400],
    )
    columns = example_columns("PUMA", "INDP_CAT") | {"PINCP": {"edges": edges, "missing": "N"}}
    income = {"coefficients": {"PINCP": [*middles, 0]}}
    queries = {"total": income, "mean": income | {"by": ["INDP_CAT"], "within": {"PINCP": {"but": "N"}}, "mean": True}}
    answers, _ = publish(CENSUS, {"columns": columns, "marginals": 3, "queries": queries}, 1, delta, "queries")
    incomes = pd.to_numeric(pd.read_csv(CENSUS, usecols=["PINCP"])["PINCP"], errors="coerce").dropna()
    return answers["value"][0] / np.take(middles, np.searchsorted(edges, incomes, "right")).sum() - 1


def staying_shares(delta):
    """Of the players in two seasons running, the real and the synthetic share who keep their team, over eight years."""
    salaries = pd.read_csv(DATA / "lahman_salaries.csv.gz").query("2009 <= yearID <= 2016")
    teams = salaries.drop_duplicates(["playerID", "yearID"]).pivot(index="playerID", columns="yearID", values="teamID")
    real = teams.fillna("none").add_prefix("team_")
    with tempfile.TemporaryDirectory() as folder:
        real.to_csv(path := Path(folder, "histories.csv"), index=False)
        rows, _ = publish(path, {"columns": dict.fromkeys(real, ("none", *sorted(set(salaries["teamID"]))))}, 10, delta)

    def staying(histories):
        before, after = histories.to_numpy()[:, :-1], histories.to_numpy()[:, 1:]
        return (before == after)[(before != "none") & (after != "none")].mean()

    return staying(real), staying(rows)
