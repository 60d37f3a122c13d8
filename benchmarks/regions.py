"""Tightness, cost and sizing of `veilmark regions`. Run as `python -m benchmarks.regions`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import Geod
from scipy.spatial import KDTree

import veilmark
from veilmark_engine.regions import partition
from veilmark_engine.regions.denoise import denoise
from veilmark_engine.regions.geometry import Points
from veilmark_steward.regions.united_states import us_centres

FSAS = Path(__file__).resolve().parents[2] / "shared" / "data" / "ca_fsa_geonames.csv.gz"
VEILMARK = Path(sys.executable).with_name("veilmark")
SPEC = """
name = "offices"
epsilon = 1
dataset = { name = "sales", path = "sales.parquet", unit = "brokerage", budget = 4, store = "store" }
regions = { column = "zip", map = "map.csv" }
statistic = [{ name = "volume", kind = "quantiles", value = "volume", sum_per = "office", bounds = [1000, 1e10] }]
"""
# For simulated offices and simulated noise only.
rng = np.random.default_rng(0)


def table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


def verdict(target, figure, met):
    print(f"- {target}: {figure}, {'met' if met else 'MISSED'}\n")


def points(places):
    return Points(places["lat"].to_numpy(), places["lon"].to_numpy(), np.zeros(len(places), dtype=np.int64))


def urban(places, offices):
    """Offices per code, crowded where the codes are."""
    xyz = points(places).xyz()
    pull = rng.lognormal(0, 1, len(places)) / (KDTree(xyz).query(xyz, k=[20])[0][:, 0] + 3) ** 2
    return rng.multinomial(offices, pull / pull.sum())


def mean_km(places, regions):
    """From an office to the mean position of its region's offices, along the ellipsoid."""
    xyz = pd.DataFrame(points(places).xyz() * places[["count"]].to_numpy())
    x, y, z = xyz.groupby(regions.to_numpy()).transform("sum").to_numpy().T
    geod = Geod(ellps="WGS84")
    lat, lon = np.degrees(np.arctan2(z, np.hypot(x, y) * (1 - geod.es))), np.degrees(np.arctan2(y, x))
    return np.average(geod.inv(lon, lat, places["lon"], places["lat"])[2], weights=places["count"]) / 1000


def tightness(places):
    cases = [
        ("one in each code", np.ones(len(places)), 7),
        ("100,000, mostly urban", urban(places, 100_000), 7),
        ("100,000, mostly urban", urban(places, 100_000), 200),
        ("10,000, mostly urban", urban(places, 10_000), 7),
    ]
    rows, gains = [], []
    for name, counts, minimum in cases:
        counted, row, distances = places.assign(count=counts), [name, minimum], []
        for method in ("greedy", "compact"):
            start = time.process_time()
            regions = veilmark.cluster(counted, minimum=minimum, method=method)["region"]
            seconds = time.process_time() - start
            assert counted["count"].groupby(regions).sum().min() >= minimum
            distances.append(mean_km(counted, regions))
            row.append(f"{distances[-1]:.1f} km, {regions.nunique():,} regions, {seconds:.1f} s")
        gains.append(1 - distances[1] / distances[0])
        rows.append([*row, f"{gains[-1]:.0%}"])
    table(["offices", "minimum", "greedy", "compact", "tighter by"], rows)
    verdict("compact at least 25% tighter", f"{min(gains):.0%} at worst", min(gains) >= 0.25)


def command_cost(places, folder):
    places = places.assign(count=rng.geometric(0.5, len(places)))
    places[["code", "lat", "lon", "count"]].to_csv(folder / "places.csv", index=False)
    places[["code", "count"]].to_csv(folder / "counts.csv", index=False)
    cases = {
        "centres in the file": ["places.csv"],
        "centres in the file, greedy": ["places.csv", "--method", "greedy"],
        "installed centres": ["counts.csv", *(["--centres", FSAS] if FSAS.exists() else [])],
    }
    costs = {name: measured(["regions", *arguments, "--out", "map.csv"], folder) for name, arguments in cases.items()}
    table(["whole command", "CPU s", "peak MB"], [[name, f"{s:.1f}", f"{mb:.0f}"] for name, (s, mb) in costs.items()])
    seconds, megabytes = np.max(list(costs.values()), axis=0)
    figure = f"{len(places):,} codes, {seconds:.1f} s and {megabytes:.0f} MB at worst"
    verdict("under 10 s and 500 MB", figure, seconds < 10 and megabytes < 500)


def measured(arguments, folder):
    process = subprocess.Popen([VEILMARK, *arguments], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    said = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, said
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def noisy_counts(places, minimum=100):
    where, rows = points(places), []
    for units, epsilon in [(3000, 1), (3000, 4), (30_000, 0.25), (30_000, 1)]:
        true = urban(places, units)
        noisy = true + rng.laplace(0, 1 / epsilon, len(true))
        row = [f"{units:,}", epsilon]
        for estimate in (np.maximum(noisy, 0), denoise(where, noisy, np.sqrt(2) / epsilon)):
            sizes = np.bincount(partition(where, estimate, minimum, "compact"), true)
            row.append(f"{len(sizes)} regions: {np.quantile(sizes, 0.1):.0f} / {np.median(sizes):.0f}")
        rows.append(row)
    print(f"True units in regions built to a noisy minimum of {minimum} (10th percentile / median):\n")
    table(["units", "ε", "clipped at 0", "denoised"], rows)


def sizing(places, folder, offices=20_000):
    """Size regions for a spec from each source of counts, then run the spec on them."""
    brokerage = np.repeat(np.arange(offices), np.minimum(rng.zipf(2.3, offices), 500))[:offices]
    zips = rng.permutation(np.repeat(places["code"].to_numpy(), urban(places, offices)))
    directory = pd.DataFrame({"zip": zips, "brokerage": brokerage, "office": np.arange(offices)})
    directory.to_csv(folder / "offices.csv", index=False)
    directory.assign(volume=rng.lognormal(16, 1, offices).round()).to_parquet(folder / "sales.parquet")
    (folder / "spec.toml").write_text(SPEC)
    counting = ["us", "--count-from", "spec.toml", "--epsilon", "1", "--period", "first"]
    sources = {
        "a directory of offices": ["offices.csv"],
        "the same with `--unit`": ["offices.csv", "--unit", "brokerage"],
        "the dataset, at ε = 1": counting,
    }
    rows, shares = [], []
    for number, (name, arguments) in enumerate(sources.items()):
        seconds, _ = measured(["regions", *arguments, "--spec", "spec.toml", "--out", "map.csv"], folder)
        result = veilmark.run(folder / "spec.toml", period=f"run{number}").table("volume")
        quartiles = result[result["quantile"].between(0.25, 0.75)].groupby("region")["value"].count()
        shares.append((quartiles == 3).mean())
        rows.append([name, len(quartiles), f"{shares[-1]:.0%}", f"{seconds:.1f}"])
    print(f"{offices:,} offices of {brokerage[-1] + 1:,} brokerages, with regions sized by `--spec`:\n")
    table(["counts from", "regions", "publish their quartiles", "CPU s"], rows)
    verdict("quartiles in at least 90% of regions", f"{min(shares):.0%} at worst", min(shares) >= 0.9)


def main():
    zips = us_centres()
    places = zips
    if FSAS.exists():
        places = pd.concat([zips, pd.read_csv(FSAS).drop_duplicates("code")], ignore_index=True)
    else:
        print(f"{FSAS.name} is not in ../shared/data, so Canada is left out.\n")
    with tempfile.TemporaryDirectory() as folder:
        command_cost(places, Path(folder))
        sizing(zips, Path(folder))
    tightness(places)
    noisy_counts(zips)


if __name__ == "__main__":
    main()
