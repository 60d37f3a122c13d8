"""Rebuild Table 1 and Figures 1 to 10 of Schmutte's paper on wages and job mobility from a generated panel.

    python examples/mobility_paper.py

The paper's MWEM, with and without replay, is shown beside Veilmark's own method, "auto".
"""

import argparse
import tomllib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomli_w
from matplotlib import colormaps
from matplotlib.figure import Figure
from paper_page import COLOURS, Page, panels, veilmark

# The generator behind `veilmark demo`, built to the paper's Table 1. It is not part of the public API.
from veilmark_steward.demo.panel import generate_panel

METHODS = ("paper", "paper-replay", "auto")
SHARE = "share of new jobs"
DECILES = np.arange(1, 11)
PRINTED_DEVIATIONS = [0.760, 0.377, 0.502, 0.397, 0.196]

Tables = dict[str, Any]  # by title, an array over origin (0 is non-employment) and destination


def fit_panel(folder: Path, workers: int) -> Any:
    panel = folder / "panel.parquet"
    generate_panel(workers).drop(columns=["worker_effect", "employer_effect"]).to_parquet(panel, index=False)
    return veilmark(
        folder,
        *("mobility", panel, "--worker", "worker", "--employer", "plant", "--employer", "occupation"),
        *("--year", "year", "--wage", "wage", "--covariate", "experience", "--covariate", "experience_squared"),
        *("--years", "2003-2010", "--min-plant-size", 2, "--match-sd", 0.196),
        *("--dataset", "generated-workers", "--out", folder / "fit"),
    )


def spec_of_the_paper(fitted: Path, rounds: int) -> Path:
    """The paper protects one transition, where `veilmark mobility` would protect a worker with all of theirs."""
    spec = tomllib.loads(fitted.read_text(encoding="utf-8"))
    del spec["dataset"]["unit"]
    spec["dataset"]["one_row_per_unit"] = True
    spec["statistic"][0] |= {"max_weight": 1, "method": "paper", "rounds": rounds}
    path = fitted.with_name("paper.toml")
    path.write_text(tomli_w.dumps(spec), encoding="utf-8")
    return path


def true_and_synthetic(example: Any, name: str) -> tuple[Tables, Tables]:
    place = next(place for place, view in enumerate(example["views"]) if view["name"] == name)
    true = np.array(example["views"][place]["true"], float).reshape(11, 10)
    drawn = {method: np.reshape(example["methods"][method]["synthetic"][place], true.shape) for method in METHODS}
    return {"true": true}, drawn


def by_destination(tables: Tables, origins: Any, label: str, true: Tables) -> Figure:
    """One panel per table and one line per origin, with the truth in grey behind a synthetic table's single line."""
    figure, sides = panels(len(tables), sharey=True)
    for axes, (title, table) in zip(sides, tables.items(), strict=True):
        if len(origins) == 1 and title != "true":
            axes.plot(DECILES, true["true"][origins[0]], color="silver", linewidth=4, label="true")
        for origin in origins:
            colour = colormaps["viridis"](origin / 11) if origin else COLOURS[0]
            axes.plot(DECILES, table[origin], "o-", ms=3, color=colour, label=origin or title)
        axes.set(title=title, xlabel="decile of the new employer", xticks=DECILES)
    sides[0].set_ylabel(label)
    if label == SHARE:
        sides[0].set_ylim(0, 1.15 * max(table[origins].max() for table in (*tables.values(), true["true"])))
    legend = {"title": "origin", "ncols": 1 + len(origins) // 6} if len(origins) > 1 else {}
    if len(origins) > 1 or len(tables) > 1:
        lines, names = sides[0].get_legend_handles_labels()
        figure.legend(lines, names if legend else ["true", "synthetic"], loc="outside right center", **legend)
    return figure


def against_epsilon(cases: pd.DataFrame, measure: str, label: str) -> Figure:
    figure, (axes,) = panels(1)
    figure.set_figwidth(7.5)
    for method, colour in zip(METHODS, COLOURS, strict=True):
        own = cases[cases["method"] == method]
        epsilon = own["epsilon"].astype(float)
        axes.errorbar(epsilon, own[measure], own[f"{measure}_interval"], marker="o", ms=3, color=colour, label=method)
        if measure == "max_error" and method == "paper":
            axes.plot(epsilon, own["error_bound"], "k--", label="the theorem's bound")
    axes.set(xlabel="ε", ylabel=label, yscale="log")
    figure.legend(loc="outside right center")
    return figure


def add_figures(page: Page, studied: Any) -> None:
    statistic = studied["statistics"]["transitions"]
    cases, example = pd.DataFrame(statistic["overall"]), statistic["examples"][0]
    true, drawn = (
        {title: counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) for title, counts in tables.items()}
        for tables in true_and_synthetic(example, "origin × destination")
    )
    runs = f"mean of {studied['runs']} runs, with its 95% interval"
    page.figure(1, "True: where people go from non-employment", by_destination(true, [0], SHARE, true))
    page.figure(2, "True: where people go from each decile", by_destination(true, DECILES, SHARE, true))
    page.figure(3, f"Maximum error: {runs}", against_epsilon(cases, "max_error", "maximum error / n"))
    page.figure(4, f"KL divergence: {runs}", against_epsilon(cases, "kl_divergence", "nats"))
    page.text(f"Each synthetic table below is one draw at ε = {studied['focus']}.")
    page.figure(5, "Synthetic: where people go from non-employment", by_destination(drawn, [0], SHARE, true))
    page.figure(6, "Synthetic: where people go from each decile", by_destination(drawn, DECILES, SHARE, true))

    at_focus = cases[cases["epsilon"] == studied["focus"]].set_index("method")["query.mean_match"]
    errors = ", ".join(f"{at_focus[method]:.2g} with {method}" for method in METHODS)
    page.text(f"As in the paper, the mean match effect is outside the workload. Its RMS error is {errors}.")
    (true, drawn), mean = true_and_synthetic(example, "mean_match"), "mean match effect"
    page.figure(7, f"True: {mean} after non-employment", by_destination(true, [0], mean, true))
    page.figure(8, f"Synthetic: {mean} after non-employment", by_destination(drawn, [0], mean, true))
    page.figure(9, f"True: {mean} after deciles 1, 5 and 10", by_destination(true, [1, 5, 10], mean, true))
    page.figure(10, f"Synthetic: {mean} after deciles 1, 5 and 10", by_destination(drawn, [1, 5, 10], mean, true))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("mobility-paper"), help="the folder to write")
    parser.add_argument("--workers", type=int, default=400_000, help="the size of the panel")
    parser.add_argument("--epsilon", default="0.1:1.0:0.1", help="the grid, as `veilmark study` takes it")
    parser.add_argument("--runs", type=int, default=30, help="draws at each ε")
    parser.add_argument("--rounds", type=int, default=300, help="the paper's T")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    fit = fit_panel(options.out, options.workers)
    studied = veilmark(
        options.out,
        *("study", spec_of_the_paper(Path(fit["spec"]), options.rounds), "--method", ",".join(METHODS)),
        *("--epsilon", options.epsilon, "--runs", options.runs, "--hold-out", "mean_match"),
    )

    page = Page(options.out, "The mobility paper, rebuilt")
    page.text(
        f"After Schmutte, under the paper's numbers. The panel has {fit['job_years']:,} job-years and "
        f"{fit['transitions']:,} new jobs. The method paper is MWEM as printed, with {options.rounds} rounds; "
        "paper-replay applies all earlier measurements again in each round; auto is Veilmark's default."
    )
    table = pd.DataFrame(fit["table1"]).T.astype(float).reset_index(names="component")
    table.insert(3, "std, as printed", PRINTED_DEVIATIONS)
    page.table(1, "The parts of the log wage: mean, standard deviation and correlations", table, digits=3)
    add_figures(page, studied)
    page.write(studied)


if __name__ == "__main__":
    main()
