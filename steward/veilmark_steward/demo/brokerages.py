"""Two years of home sales by brokerages of very unequal size, on real zip codes."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from veilmark_steward.regions import sizing
from veilmark_steward.regions.cluster import cluster
from veilmark_steward.regions.united_states import us_centres
from veilmark_store.region_map import RegionMap
from veilmark_store.spec.statistic import DEFAULT_MAX_WEIGHT

YEAR = 2025
PERIODS = [f"{YEAR}-{month:02}" for month in range(1, 13)]
STATES = ("CA", "OR", "WA", "NV", "AZ")
_OFFICES_PER_REGION = 535  # enough to publish the quartiles of the offices at ε = 1

SPEC = """\
# Where an agent or an office stands in its region, with no brokerage exposed.
name = "agent-benchmarks"
title = "Agent benchmarks"
epsilon = [1, 4]   # two audiences; a run costs their sum
window = 12        # each month's figures cover the twelve months up to it
where = { status = ["closed"] }

[dataset]
name = "demo-sales"
path = "sales/"
unit = "brokerage_id"
time = "close_date"
budget = 120   # two years of monthly runs
ready = "month={period}/_SUCCESS"
max_dropped = 0.5   # a period with no rows, or with most of them unusable, is refused before its charge

[regions]
column = "office_zip"
map = "regions.csv"   # from the public directory in offices.csv
levels = ["all", "state"]
level_shares = [1, 2, 12]

[[statistic]]
name = "agent_volume"
label = "Sales per agent"
description = "The value of the homes that one agent sold in twelve months."
prefix = "$"
kind = "quantiles"
value = "sales_volume"
sum_per = "agent_id"
bounds = [1000, 1e9]
max_weight = "auto"   # how much one brokerage may count, chosen from part of ε
borrow = true         # start from the state's figures and from earlier months
share = 2

[[statistic]]
name = "office_volume"
label = "Sales per office"
description = "The value of the homes that one office sold in twelve months."
prefix = "$"
kind = "quantiles"
value = "sales_volume"
sum_per = "office_id"
bounds = [1000, 1e10]
max_weight = "auto"
borrow = true
share = 4

[[statistic]]
name = "price"
label = "Sale price"
description = "The price of a home that was sold in those twelve months."
prefix = "$"
kind = "quantiles"
value = "sales_volume"
quantiles = [0.25, 0.5, 0.75]
bounds = [1000, 1e8]
digits = 3
by = { type = ["house", "condo"] }
max_weight = "auto"
borrow = true

[[statistic]]
name = "total_volume"
label = "Total sales"
description = "The value of all the homes that were sold in those twelve months."
prefix = "$"
kind = "sum"
value = "sales_volume"
share = 2

[[statistic]]
name = "mix"
label = "Homes sold"
description = "Closed sales, by the kind of home and its number of rooms."
kind = "mwem"
columns = { type = ["house", "condo", "land"], rooms = { edges = [2, 3, 4] } }
marginals = 2
max_weight = "auto"
"""


def pin_store(spec: Path, store: str) -> None:
    """Make the demo's spec name `store`, and leave the rest of its text as it is."""
    text = re.sub(r"(?m)^store = .*\n", "", spec.read_text(encoding="utf-8"))
    table = tomli_w.dumps({"dataset": {"store": store}})
    spec.write_text(text.replace("[dataset]\n", table, 1), encoding="utf-8")


def write_brokerage_release(folder: Path, brokerages: int = 12_000) -> Path:
    """Write the sales, a public directory of offices, a map and a spec into `folder`, and return the spec."""
    spec = folder / "agent-benchmarks.toml"
    if spec.exists():
        return spec
    rng = np.random.default_rng(0)  # simulation only
    centres = us_centres()
    centres = centres[centres["state"].isin(STATES)].reset_index(drop=True)
    offices = _offices(rng, centres, brokerages)
    # Prices were lower the year before, so the twelve-month figures rise through the year.
    years = [_sales(rng, offices, YEAR), _sales(rng, offices.assign(price=0.85 * offices["price"]), YEAR - 1)]
    for month, sales in pd.concat(years).groupby("month"):
        partition = folder / "sales" / f"month={month}"
        partition.mkdir(parents=True, exist_ok=True)
        sales.drop(columns="month").to_parquet(partition / "part-0.parquet", index=False)
        (partition / "_SUCCESS").touch()
    directory = offices.rename(columns={"office_zip": "code", "brokerage_id": "unit"})[["code", "unit"]]
    directory.to_csv(folder / "offices.csv", index=False)
    # The spec gets its name last, so that an interrupted demo is written again.
    draft = spec.with_suffix(".draft")
    draft.write_text(SPEC, encoding="utf-8")
    (folder / "regions.csv").write_bytes(_region_map(centres, directory).to_csv())
    return draft.replace(spec)


def _offices(rng: np.random.Generator, centres: pd.DataFrame, brokerages: int) -> pd.DataFrame:
    """Most brokerages have one office; the largest has hundreds, in every state."""
    per_brokerage = np.maximum(1, brokerages // 25 // np.arange(1, brokerages + 1))
    brokerage = np.repeat(np.arange(brokerages), per_brokerage)
    pull = rng.lognormal(0, 1, len(centres))
    place = rng.choice(len(centres), len(brokerage), p=pull / pull.sum())
    near_the_coast = np.exp(-(centres["lon"].to_numpy() + 124) / 12)
    return pd.DataFrame(
        {
            "brokerage_id": 100_000 + brokerage,
            "office_zip": centres["code"].to_numpy()[place],
            "agents": 1 + rng.poisson(rng.lognormal(1, 0.7, len(brokerage)) * per_brokerage[brokerage] ** 0.25),
            "price": 750_000 * near_the_coast[place] * rng.lognormal(0, 0.2, len(brokerage)),
        }
    )


def _sales(rng: np.random.Generator, offices: pd.DataFrame, year: int) -> pd.DataFrame:
    office_of_agent = np.repeat(np.arange(len(offices)), offices["agents"])
    agent = np.repeat(np.arange(len(office_of_agent)), rng.poisson(rng.gamma(1.2, 4, len(office_of_agent))))
    office, count = office_of_agent[agent], len(agent)
    closed = np.datetime64(f"{year}-01-01") + rng.integers(0, 365, count)
    return pd.DataFrame(
        {
            "brokerage_id": offices["brokerage_id"].to_numpy()[office],
            "office_id": office,
            "office_zip": offices["office_zip"].to_numpy()[office],
            "agent_id": agent,
            "close_date": closed.astype("datetime64[s]"),
            "status": rng.choice(["closed", "withdrawn"], count, p=[0.95, 0.05]),
            "sales_volume": np.round(offices["price"].to_numpy()[office] * rng.lognormal(0, 0.5, count), -3),
            "type": rng.choice(["house", "condo", "land"], count, p=[0.7, 0.25, 0.05]),
            "rooms": 1 + rng.binomial(5, 0.4, count),
            "month": closed.astype("datetime64[M]").astype(str),
        }
    )


def _region_map(centres: pd.DataFrame, directory: pd.DataFrame) -> RegionMap:
    """Regions of about equal weight, in which a chain's offices count for a few in all."""
    weights = sizing.weighed(directory.assign(count=1), DEFAULT_MAX_WEIGHT)
    places = centres.assign(count=centres["code"].map(weights.groupby(directory["code"]).sum()).fillna(0))
    clustered = cluster(places, minimum=_OFFICES_PER_REGION, within_state=True)
    states = dict(zip(clustered["region"], places["state"], strict=True))
    return RegionMap(dict(zip(clustered["code"], clustered["region"], strict=True)), levels={"state": states})
