"""Rebuild the tables and figures of Eads, Tran and Wong's report on brokerage data (2020) from generated data.

    python examples/brokerage_report.py

The report's method, "sampled", is shown beside Veilmark's own, "joint".
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from paper_page import COLOURS, Page, panels, veilmark
from scipy import stats

# From the report: each group's size, its five numbers of sales volume (Tables 4 to 7), and its median commission.
GROUPS = {
    "Large cluster, agents": (374, [40_000, 375_000, 741_250, 1_575_500, 43_700_000], 18_145),
    "Small cluster, agents": (112, [41_400, 460_500, 1_044_850, 2_008_425, 12_269_403], 21_958),
    "Large cluster, offices": (21, [1_398_000, 5_263_087, 19_480_791, 29_973_000, 74_218_892], 472_342),
    "Small cluster, offices": (5, [540_000, 4_690_000, 24_480_331, 58_409_943, 105_538_078], 560_150),
}
PRINTED = {
    2: [0.9973, 0.9885, 0.9504, 0.8201],
    3: [0.0305, 0.1230, 0.4960, 2.0],
    8: [0.9933, 0.9854, 0.9485, 0.8100],
    9: [0.0818, None, None, 2.2220],
}
BROKERAGES = {"A": 23_512, "B": 76_543, "C": 33_876, "D": 56_899, "E": 71_432}
METHODS = ("sampled", "joint")
GRID = "0.01,0.02,0.05,0.1,0.2,0.3,0.5,0.75,1,1.25,2,3,5"

SPEC = """\
name = "{value}"
epsilon = {epsilon}

[dataset]
name = "generated-brokerages"
path = "totals.csv"
store = "store"
one_row_per_unit = true   # as in the report, which protects an agent or an office and not its brokerage
budget = 10

[regions]
column = "group"
values = {groups}

[[statistic]]
name = "{value}"
kind = "quantiles"
value = "{value}"
bounds = [0, {highest}]
digits = 8
"""


def generate() -> pd.DataFrame:
    """Totals that pass through the report's five numbers, with lognormal stretches between them."""
    groups = []
    for group, (size, five, commission) in GROUPS.items():
        scores = stats.norm.ppf((np.arange(size) + 0.5) / size)
        volume = np.exp(np.interp(scores, np.quantile(scores, [0, 0.25, 0.5, 0.75, 1]), np.log(five)))
        groups.append(pd.DataFrame({"group": group, "volume": volume, "commission": volume * commission / five[2]}))
    return pd.concat(groups).round()


def study(options: argparse.Namespace, value: str, highest: float, epsilon: str, target: float) -> Any:
    spec = options.out / f"{value}.toml"
    spec.write_text(SPEC.format(value=value, epsilon=epsilon, groups=list(GROUPS), highest=highest), encoding="utf-8")
    settings = ("--epsilon", options.epsilon, "--runs", options.runs, "--focus", epsilon, "--target-accuracy", target)
    return veilmark(options.out, "study", spec, "--method", "sampled", *settings)


def noise_laws() -> Figure:
    figure, (axes,) = panels(1)
    noise = np.linspace(-5, 5, 401)
    axes.plot(noise, stats.laplace.pdf(noise, scale=0.5**0.5), color=COLOURS[0], label="Laplace")
    axes.plot(noise, stats.norm.pdf(noise), color=COLOURS[1], label="Gaussian")
    axes.set(xlabel="noise", ylabel="density")
    axes.legend()
    return figure


def averaging_attack() -> Figure:
    """E's volume is five times the mean of all less four times that of the others. Their noise averages out."""
    figure, (axes,) = panels(1)
    simulation, asked = np.random.default_rng(), np.arange(1, 2001)  # an illustration; it protects nothing
    for epsilon, colour in zip((0.5, 2, 8), COLOURS, strict=True):
        noise = [count * simulation.laplace(0, 100_000 / count / epsilon, len(asked)) for count in (5, 4)]
        guesses = BROKERAGES["E"] + np.cumsum(noise[0] - noise[1]) / asked
        axes.plot(asked, guesses, color=colour, linewidth=1, label=f"ε = {epsilon}")
    axes.axhline(BROKERAGES["E"], color="black", linestyle="--", linewidth=1, label="true")
    axes.set(xlabel="times both means were asked for", ylabel="estimate of E", ylim=(0, 150_000))
    axes.legend(ncols=2)
    return figure


def mad_curves(cases: pd.DataFrame) -> Figure:
    figure, grid = panels(2, 2)
    for axes, group in zip(grid, GROUPS, strict=True):
        for method, colour in zip(METHODS, COLOURS, strict=False):
            curve = cases[(cases["region"] == group) & (cases["method"] == method)]
            axes.loglog(curve["epsilon"].astype(float), curve["mad"], "o-", ms=3, color=colour, label=method)
        axes.set(title=group, xlabel="ε", ylabel="MAD around the median")
        axes.minorticks_off()
    grid[0].legend()
    return figure


def side_by_side(cases: pd.DataFrame, measures: dict[str, str]) -> pd.DataFrame:
    table = pd.DataFrame({"group": list(GROUPS)})
    for method in METHODS:
        for measure, title in measures.items():
            table[f"{title}, {method}"] = table["group"].map(
                cases[cases["method"] == method].set_index("region")[measure]
            )
    return table


def epsilon_text(target: Any) -> str:
    if target["epsilon"] is None:
        return "not reached"
    return f"{target['crossing']:.3g}" if target["crossing"] else f"{target['epsilon']} or less"


def add_accuracy(page: Page, studied: Any, figure: int, table: int) -> None:
    ((name, statistic),), target = studied["statistics"].items(), studied["target_accuracy"]
    cases = pd.DataFrame(statistic["by_region"])
    page.figure(figure, f"MAD around the median of {name}, against ε", mad_curves(cases))
    at_focus = side_by_side(cases[cases["epsilon"] == studied["focus"]], {"mad": "MAD", "accuracy": "accuracy"})
    at_focus.insert(3, "accuracy, as printed", PRINTED[table])
    page.table(table, f"MAD and accuracy of {name} at ε = {studied['focus']}", at_focus)
    targets = pd.DataFrame([each | {"needed": epsilon_text(each)} for each in statistic["targets"] if each["region"]])
    needed = side_by_side(targets, {"needed": "ε"})
    needed.insert(1, "MAD", needed["group"].map(cases.groupby("region")["true_median"].first()) * (1 - target))
    needed.insert(3, "ε, as printed", pd.Series(PRINTED[table + 1], dtype=float))
    page.table(table + 1, f"The ε that gives {name} an accuracy of {target}", needed)


def add_draws(page: Page, number: int, example: Any) -> None:
    figure, sides = panels(2, sharey=True)
    rows, labels = [], ["true", *"12345"]
    for axes, method in zip(sides, METHODS, strict=True):
        drawn = example["methods"][method]
        plots = [drawn["true"], *drawn["draws"]]
        rows += [[method, label, *plot] for label, plot in zip(labels, plots, strict=True)]
        boxes = [dict(zip(("whislo", "q1", "med", "q3", "whishi"), plot, strict=True)) for plot in plots]
        axes.bxp(boxes, showfliers=False)
        axes.set(xticklabels=labels, xlabel="draw", yscale="log", ylim=(1e4, 1e9))
        axes.set_title(f"{method}: whiskers at {drawn['quantiles'][0]:.0%} and {drawn['quantiles'][-1]:.0%}")
        axes.minorticks_off()
    table = pd.DataFrame(rows, columns=["method", "draw", "lower whisker", "q1", "median", "q3", "upper whisker"])
    page.table(number, f"Five draws of volume at ε = 0.5. {example['region']}", table, digits=0)
    page.figure(number, f"The same draws. {example['region']}", figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("brokerage-report"), help="the folder to write")
    parser.add_argument("--epsilon", default=GRID, help="the grid, as `veilmark study` takes it")
    parser.add_argument("--runs", type=int, default=100, help="draws at each ε")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    generate().to_csv(options.out / "totals.csv", index=False)
    volume, commission = study(options, "volume", 1e9, "0.5", 0.95), study(options, "commission", 3e7, "1.25", 0.9)

    page = Page(options.out, "The brokerage report, rebuilt")
    page.text(
        "After Eads, Tran and Wong (2020), under their numbers. The method sampled is theirs. It is not "
        "ε-differentially private: its minimum and maximum can expose an agent or an office. The method joint is, "
        "and pays for that in small groups, where a run would withhold most of these values."
    )
    page.text(
        "The sampled method estimates its sensitivity afresh in every draw here, and now and then that estimate is "
        "large. So its mean error can be a few times the printed one."
    )
    page.figure(1, "Two laws of noise, with the same variance", noise_laws())
    page.table(1, "Five brokerages", pd.DataFrame(BROKERAGES.items(), columns=["brokerage", "volume"]))
    page.figure(2, "Averaging repeated answers closes in on brokerage E", averaging_attack())
    add_accuracy(page, volume, figure=3, table=2)
    examples = {example["region"]: example for example in volume["statistics"]["volume"]["examples"]}
    for number, group in enumerate(GROUPS, start=4):
        add_draws(page, number, examples[group])
    add_accuracy(page, commission, figure=8, table=8)
    page.write(volume, commission)


if __name__ == "__main__":
    main()
