"""python -m benchmarks.borrowing [PART ...]"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.borrowing.means import means
from benchmarks.borrowing.runs import (
    covered,
    figures,
    is_absurd,
    king_county_months,
    looseness,
    median_error,
    melbourne_councils,
    release,
)
from benchmarks.boxplots.report import table, target
from benchmarks.boxplots.units import demo

HEADER = ["ε", "prior", "rank error", "error in the median, %", "estimated, %", "held by the interval, %"]
HEADER += ["times as wide as needed", "over twice the largest or under half the smallest, %"]
ALONE, PARENT, PAST = "none", "the parent", "the parent and six periods or more"


def compared(title, periods, regions, bounds, *, weighed, repeats, first_periods=None):
    """Each way of drawing at each ε, by (ε, prior). The past is tried where there are more than six periods."""
    found, rows, targets = {}, [], []
    for epsilon in (1, 4):
        alone = release(epsilon, bounds, weighed=weighed, max_margin=100)
        borrowing = release(epsilon, bounds, weighed=weighed, borrow=True)
        found[epsilon, ALONE] = figures(alone, (first_periods or periods) * repeats, regions)
        found[epsilon, PARENT] = figures(borrowing, (first_periods or periods) * repeats, regions, with_past=False)
        if len(periods) > 6:
            series = [figures(borrowing, periods, regions).query("period >= 6") for _ in range(max(2, repeats))]
            found[epsilon, PAST] = pd.concat(series)
    for (epsilon, prior), each in found.items():
        row = [epsilon, prior, f"{each['rank_error'].mean():.1f}", f"{median_error(each):.1f}", "", "", ""]
        if prior != ALONE:
            estimated = each["status"] == "estimated"
            row[4:] = [f"{100 * estimated.mean():.0f}", f"{covered(each):.0f}", f"{looseness(each):.1f}"]
            subject = f"{title}, ε = {epsilon}, {prior}"
            targets.append(target(f"{subject}: % of estimated held", covered(each[estimated]), at_least=85))
            targets.append(
                target(f"{subject}: % ok and absurd", 100 * (is_absurd(each) & ~estimated).mean(), at_most=0.2)
            )
        rows.append([*row, f"{100 * is_absurd(each).mean():.1f}"])
    table(title, HEADER, rows)
    ratio = found[4, PARENT]["rank_error"].mean() / found[4, ALONE]["rank_error"].mean()
    return found, [*targets, target(f"{title}, ε = 4: error against drawing alone", ratio, at_most=1.1)]


def king_county():
    targets = []
    for name, bounds in (("close", (50_000, 1e7)), ("wide", (0, 1e9))):
        title = f"King County, {name} bounds"
        found, more = compared(title, king_county_months(), 70, bounds, weighed=False, repeats=2)
        targets += more
        for prior, points, percent in ((PARENT, 14, 14), (PAST, 10.5, 10)):
            each = found[1, prior]
            targets.append(target(f"{title}, ε = 1, {prior}: rank error", each["rank_error"].mean(), at_most=points))
            targets.append(target(f"{title}, ε = 1, {prior}: % in the median", median_error(each), at_most=percent))
    return targets


def melbourne():
    councils, targets = melbourne_councils(), []
    for name, bounds in (("close", councils.bounds), ("wide", (0, 1e9))):
        title = f"Melbourne, {name} bounds"
        found, more = compared(title, [councils.rows], councils.regions, bounds, weighed=True, repeats=40)
        targets += [*more, target(f"{title}, ε = 1: rank error", found[1, PARENT]["rank_error"].mean(), at_most=19)]
    return targets


def seven_offices():
    """The demo's offices, seven of one region to a cluster. Every period has the same rows."""
    box, rows = next((box, rows) for box, rows in demo()[1] if box.sum_per == "office_id")
    rows = rows.sample(frac=1, random_state=0).sort_values("region", kind="stable")
    clusters = np.random.default_rng(0).permutation(len(rows) // 7 + 1)  # it orders sample data, and adds no noise
    rows = rows.assign(region=clusters[np.arange(len(rows)) // 7])
    options = {"weighed": True, "repeats": 1, "first_periods": [rows] * 8}
    return compared("Clusters of seven offices", [rows] * 8, 80, box.bounds, **options)[1]


def _generated(sizes, medians, seed=0):
    random = np.random.default_rng(seed)  # it makes sample data, and no privacy noise
    region = np.repeat(np.arange(len(sizes)), sizes)
    values = np.asarray(medians)[region] * random.lognormal(0, 0.4, len(region))
    return pd.DataFrame({"unit": np.arange(len(region)), "region": region, "value": values})


def large_regions():
    rows, targets = [], []
    for size in (100, 300, 1000, 3000):
        periods = [_generated([size] * 60, np.geomspace(3e5, 8e5, 60), seed) for seed in range(12)]
        alone, borrowing = (
            figures(release(1, (1e4, 1e8), weighed=False, **keys), periods, 60, with_past=False)["rank_error"].mean()
            for keys in ({"max_margin": 100}, {"borrow": True})
        )
        rows.append([f"{size:,}", f"{alone:.3f}", f"{borrowing:.3f}"])
        targets.append(target(f"{size:,} rows: error against drawing alone", borrowing / alone, at_most=1.1))
    table("Mean rank error in larger regions at ε = 1", ["rows", "alone", "borrowing"], rows)
    return targets


def threefold():
    """Twenty regions at three times their parent's level and twenty at a third of it, beside many usual rows."""
    rows, targets, spec = [], [], release(1, (1e4, 1e8), weighed=False, borrow=True)
    for size in (10, 25, 50, 100):
        periods = [_generated([size] * 40 + [100_000], [1.5e6, 5e5 / 3] * 20 + [5e5], seed) for seed in range(5)]
        medians = figures(spec, periods, 40, with_past=False).query("quantile == 0.5")
        pull = 100 * np.log(medians["plain"] / medians["value"]) / np.log(medians["plain"] / 5e5)
        rows.append(
            [size, f"{pull.mean():.0f}", f"{100 * (medians['status'] == 'ok').mean():.0f}", f"{covered(medians):.0f}"]
        )
    table(
        "Medians that differ threefold, at ε = 1",
        ["rows", "pulled towards the parent, % of the way", "ok, %", "held, %"],
        rows,
    )
    targets.append(target("100 rows, threefold: % of the way to the parent", pull.mean(), at_most=5))
    return targets


PARTS = {part.__name__: part for part in (king_county, melbourne, seven_offices, large_regions, threefold, means)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.borrowing")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    names = parser.parse_args().parts or PARTS
    if unknown := set(names) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    table("Targets", ["figure", "target", "measured", ""], [row for name in names for row in PARTS[name]()])
