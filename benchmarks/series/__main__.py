"""python -m benchmarks.series: the trend on real sales, after a real step, and when nothing changes."""

import numpy as np

from benchmarks.boxplots.report import table, target
from benchmarks.series import cases

SETTLED = 3  # months are scored from the fourth


def moves(found, column):
    return np.log(found[column].clip(lower=1e-9)).groupby([found["draw"], found["region"]]).diff()


def errors(found, *, withheld_too):
    """In %: the error of the monthly change and of the level, as published and in the trend, and the coverage."""
    scored = found["month"] >= SETTLED
    if not withheld_too:
        scored &= moves(found, "value").notna()
    changes = [(moves(found, column) - moves(found, "plain"))[scored].abs().mean() for column in ("value", "trend")]
    found = found[scored & found["trend"].notna()]
    levels = [np.log(found[column] / found["weighted"]).abs().mean() for column in ("value", "trend")]
    return 100 * np.array(
        [*changes, *levels, found["weighted"].between(found["trend_low"], found["trend_high"]).mean()]
    )


def flagged(found):
    return (found["change_low"] > 0) | (found["change_high"] < 0)


def real_sales():
    rows, met = [], []
    growth = cases.generated(1.02 ** np.arange(18))
    for title, case, draws in [
        ("Melbourne", cases.melbourne(), 20),
        ("Melbourne, nothing withheld", cases.melbourne(max_margin=100), 20),
        ("King County, window 1", cases.king_county(1), 1),
        ("King County, window 3", cases.king_county(3), 1),
        ("generated, growing 2% a month", growth, 1),
    ]:
        for epsilon, most in ((1, 3.5), (4, 2.3)):
            found = case.series(epsilon, draws)
            figures = errors(found[~found["region"].str.endswith("Victoria")], withheld_too=title == "Melbourne")
            rows.append([title, epsilon, *map("{:.1f}".format, figures)])
            if title.startswith("Melbourne"):
                met.append(target(f"{title}, ε = {epsilon}: error of the monthly change, %", figures[1], at_most=most))
    header = ["data", "ε", "change, published", "change, trend", "level, published", "level, trend", "covered"]
    table(
        "Mean error in the median's change against the plain one, and in its level against the weighted one, in %",
        header,
        rows,
    )
    return met


def steps():
    rows, met = [], []
    for title, statistic in [
        ("median", cases.PRICES),
        ("median, max_weight 3", cases.PRICES | {"max_weight": 3}),
        ("median alone", cases.PRICES | {"quantiles": [0.5]}),
        ("count", cases.COUNT),
    ]:
        for epsilon in (1, 4):
            found = cases.generated([1] * 8 + [1.3] * 3, statistic, regions=60).series(epsilon)
            trend = np.log(found.pivot(index="region", columns="month", values="trend"))
            shown = trend[[8, 9, 10]].sub(trend[7], axis=0) / np.log(1.3)
            told = flagged(found[found["month"] >= 8]).groupby(found["region"]).any().mean()
            figures = [*shown.mean(), (shown[10] > 0.5).mean(), told]
            rows.append([title, epsilon, *(f"{100 * figure:.0f}" for figure in figures)])
            met.append(
                target(f"{title}, ε = {epsilon}: % of a step shown by its third month", 100 * figures[2], at_least=80)
            )
    header = ["figure", "ε", "first month", "second", "third", "regions past half", "regions with a clear change"]
    table("The part of a step of 30% that the trend shows in regions of 400 rows, in %", header, rows)
    return met


def no_change():
    rows, met = [], []
    for title, statistic in (("median", cases.PRICES), ("count", cases.COUNT)):
        for window, size, same in ((1, 400, True), (1, 400, False), (1, 40, False), (12, 400, False)):
            case = cases.generated([1] * 12, statistic, window=window, rows=size, regions=50, same_rows=same)
            shares = [100 * flagged(case.series(epsilon).dropna(subset="change")).mean() for epsilon in (1, 4)]
            rows.append([title, size, window, "the same" if same else "new", *map("{:.1f}".format, shares)])
            met.append(max(shares))
    header = ["figure", "rows", "window", "each month's rows", "ε = 1", "ε = 4"]
    table("Months in which the interval of change excludes zero though nothing changed, in %", header, rows)
    return [target("% of months with a false change, at most", max(met), at_most=10)]


table("Targets", ["figure", "target", "measured", ""], [*real_sales(), *steps(), *no_change()])
