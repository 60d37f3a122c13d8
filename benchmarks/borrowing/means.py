"""Means and ratios, whose figures are shrunk after the draw."""

import numpy as np
import pandas as pd

from benchmarks.borrowing.runs import covered, king_county_months, melbourne_councils, release
from benchmarks.boxplots.report import table, target
from benchmarks.plain.prepared import draws
from veilmark_engine.weights import TICKS, Histogram
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import DrawnLevel, Earlier, PastRun


def _first_periods(periods, keys, epsilon, runs):
    """Each period by itself, with a first round that finds the bounds and the cap."""
    frames = []
    for rows in periods:
        sums = rows.assign(rows=1).groupby("region")[["value", keys.get("over", "rows")]].sum()
        plain = sums.iloc[:, 0] / sums.iloc[:, 1]
        frames += [each.assign(plain=each["region"].map(plain)) for each in draws(rows, keys, epsilon, runs)]
    return pd.concat(frames)


def _later_periods(periods, borrow, epsilon):
    """Means within stated bounds, from the seventh period on."""
    spec = release(epsilon, (50_000, 3e6), weighed=False, kind="mean", borrow=borrow)
    (statistic,), past, frames = spec.statistics, [], []
    for rows in periods:
        values = [rows.loc[rows["region"] == region, "value"].to_numpy() for region in range(70)]
        histograms = [Histogram.of(statistic.grid().cells(each), np.full(len(each), TICKS)) for each in values]
        kind = kind_of(statistic, Earlier(past=past))
        drawn = kind.draw(histograms, spec.budget_for(spec.epsilon[0], statistic))
        past = [PastRun(1, kind.finish([DrawnLevel("region", drawn, None)])[0][""], None)]
        frames.append(past[0].own.to_pandas().assign(plain=rows.groupby("region")["value"].mean()))
    return pd.concat(frames[6:])


def means():
    months, mean = [rows.drop(columns="unit") for rows in king_county_months()], {"kind": "mean", "value": "value"}
    ratio, councils = {"kind": "ratio", "value": "value", "over": "sqft_living"}, [melbourne_councils().rows]
    cases = {
        "King County, mean price": lambda *way: _first_periods(months[::2], mean | {"borrow": way[0]}, way[1], 4),
        "King County, price per square foot": lambda *way: _first_periods(
            months[::2], ratio | {"borrow": way[0]}, way[1], 4
        ),
        "King County, mean price, seventh month on": lambda *way: pd.concat(
            _later_periods(months, *way) for _ in range(4)
        ),
        "Melbourne's councils, mean price": lambda *way: _first_periods(
            councils, mean | {"borrow": way[0]}, way[1], 20
        ),
    }
    rows, targets = [], []
    for name, run in cases.items():
        for epsilon in (1, 4):
            alone, borrowing = (run(borrow, epsilon).dropna(subset="plain") for borrow in (False, True))
            errors = [100 * (each["value"] / each["plain"] - 1).abs() for each in (alone, borrowing)]
            own = errors[1][(borrowing["status"] == "ok").to_numpy()]
            shares = [100 * each["value"].notna().mean() for each in (alone, borrowing)]
            held = covered(borrowing[borrowing["status"] == "estimated"])
            figures = (
                shares[0],
                errors[0].mean(),
                shares[1],
                errors[1].mean(),
                100 * len(own) / len(borrowing),
                own.mean(),
                held,
            )
            rows.append([name, epsilon, *map("{:.1f}".format, figures)])
            targets.append(target(f"{name}, ε = {epsilon}: % of estimated held", held, at_least=85))
            targets.append(
                target(
                    f"{name}, ε = {epsilon}: error when ok, against alone", own.mean() / errors[0].mean(), at_most=1.1
                )
            )
    header = [
        "data",
        "ε",
        "alone: published, %",
        "error, %",
        "borrowing: published, %",
        "error, %",
        "ok, %",
        "error when ok, %",
        "estimated figures held, %",
    ]
    table("Means and ratios", header, rows)
    return targets
