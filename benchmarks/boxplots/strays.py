"""Published values that lie far outside their data, and margins for values that fill little of their bounds."""

import numpy as np
import pandas as pd

import veilmark
from benchmarks.boxplots.cases import QUANTILES, SHARED, rank_errors
from benchmarks.boxplots.report import table, target
from benchmarks.boxplots.units import demo
from benchmarks.plain.prepared import draws


def _absurd(rows, keys, epsilon, runs):
    """How many values were published, how many of them were absurd, and the % of regions with all three quartiles."""
    drawn = pd.concat(draws(rows, {"kind": "quantiles", "value": "value", **keys}, epsilon, runs), ignore_index=True)
    smallest, largest = (drawn["region"].map(rows.groupby("region")["value"].agg(end)) for end in ("min", "max"))
    absurd = (drawn["value"] > 2 * largest) | (drawn["value"] < smallest / 2)
    quartiles = drawn["value"].notna().to_numpy().reshape(-1, len(QUANTILES))[:, 1:4].all(axis=1)
    return drawn["value"].count(), absurd.sum(), 100 * quartiles.mean()


def _cases(seed):
    release, boxes = demo()
    for box, rows in boxes:
        rows = rows[["unit", "value"]].assign(region=pd.factorize(rows["region"])[0])
        stated = {"bounds": list(box.bounds), "max_weight": 3}
        settings = {
            "cap 3": stated,
            "auto cap": stated | {"max_weight": "auto"},
            "both auto": dict.fromkeys(stated, "auto"),
        }
        for name, keys in settings.items():
            yield f"demo, {box.name}, {name}", rows, keys, float(release.share_of(box)), 15
    sales = pd.read_csv(SHARED / "data" / "king_county_sales.csv.gz")
    rows = pd.DataFrame({"region": sales.groupby([sales["date"].str[:6], "zipcode"]).ngroup(), "value": sales["price"]})
    for bounds in ([50_000, 1e7], [0, 1e9]):
        yield f"King County by zip and month, bounds {bounds[0]:,} to {bounds[1]:,.0f}", rows, {"bounds": bounds}, 1, 3
    random = np.random.default_rng(seed)  # it makes sample data, and no privacy noise
    region = np.repeat(np.arange(200), np.geomspace(5, 800, 200).astype(int))
    rows = pd.DataFrame({"region": region, "value": random.normal(37, 0.4, len(region))})
    yield "narrow, 5 to 800 rows", rows, {"bounds": [0, 1000]}, 1, 5


def absurd(seed):
    rows, targets = [], []
    for name, data, keys, share, runs in _cases(seed):
        for epsilon in (1, 4):
            published, found, quartiles = _absurd(data, keys, round(share * epsilon, 6), runs)
            rows.append([name, epsilon, f"{published:,}", found, f"{quartiles:.0f}"])
            targets.append(target(f"{name}, ε = {epsilon}: absurd in 500", 500 * found / published, at_most=1))
            if name.startswith("demo"):
                targets.append(target(f"{name}, ε = {epsilon}: % with quartiles", quartiles, at_least=90))
    header = ["data", "ε", "values published", "absurd", "regions with all three quartiles, %"]
    table("Values over twice their region's largest, or under half its smallest", header, rows)
    return targets


def narrow(seed):
    """Five samples of 100 values, which fill about a five-hundredth of their bounds."""
    random = np.random.default_rng(seed)  # it makes sample data, and no privacy noise
    samples, rows = random.normal(37, 0.4, (5, 100)), []
    for epsilon in (0.5, 1.25, 2, 3, 4, 6):
        shares = []
        for values in samples:
            plots = [veilmark.quantiles(values, epsilon=epsilon, bounds=(0, 1000)) for _ in range(200)]
            shares.append(100 * np.mean([rank_errors(values, plot.values) <= plot.margins + 1e-9 for plot in plots]))
        rows.append([epsilon, np.mean(shares), min(shares)])
    formatted = [[epsilon, f"{mean:.1f}", f"{least:.1f}"] for epsilon, mean, least in rows]
    table("Errors within their margins, for 100 narrow values, %", ["ε", "mean", "worst sample"], formatted)
    return [target("Narrow values: least % covered", min(row[2] for row in rows), at_least=90)]
