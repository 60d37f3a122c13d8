"""python -m benchmarks.placing [RUNS]: how near a placed figure's rank is to its plain one, and how fast."""

import sys
import time

import numpy as np

import veilmark
from benchmarks.boxplots.cases import QUANTILES, generated_cases, stored_cases
from benchmarks.boxplots.report import table, target
from benchmarks.plain import data
from veilmark_engine.quantiles.rank_lookup import BoxPlots, place

EPSILONS = (1, 4)
FIGURES = 1000


def samples():
    """Each one's name, values, units (or None) and bounds."""
    for case in stored_cases().values():
        yield case.name, case.values, None, case.bounds
    for case in generated_cases(1):
        if len(case.values) == 10_000:
            yield case.name, case.values, None, case.bounds
    random = np.random.default_rng(1)  # it makes sample data, and no privacy noise
    yield "two peaks", random.lognormal(random.choice([11, 13], 5000, p=[0.6, 0.4]), 0.4), None, (0, 1e9)
    for sample in (data.lahman(), data.melbourne(), data.wages()):
        largest = sample.rows[sample.rows["region"] == sample.rows["region"].mode()[0]]
        yield sample.name, largest["value"].to_numpy(), largest["unit"].to_numpy(), sample.bounds


def drawn(values, units, bounds, epsilon, runs):
    results = [veilmark.quantiles(values, epsilon=epsilon, bounds=bounds, units=units) for _ in range(runs)]
    return BoxPlots(
        QUANTILES,
        *(np.array([getattr(each, name) for each in results]) for name in ("values", "margins", "low", "high")),
    )


def scored(plots, values):
    """The mean error, the share of ranges that hold the plain rank, and their mean width. Ties share their mid-rank."""
    ordered, runs = np.sort(values), len(plots.values)
    figures = np.tile(ordered[(2 * np.arange(FIGURES) + 1) * len(values) // (2 * FIGURES)], runs)
    plain = 50 * (ordered.searchsorted(figures, "left") + ordered.searchsorted(figures, "right")) / len(values)
    rank, low, high = place(plots, np.repeat(np.arange(runs), FIGURES), figures)
    return np.abs(rank - plain).mean(), 100 * np.mean((low <= plain) & (plain <= high)), np.mean(high - low)


def seconds_for(rows, regions):
    random = np.random.default_rng(0)  # it makes sample data, and no privacy noise
    values = np.sort(random.lognormal(13, 1, (regions, len(QUANTILES))))
    plots, began = (
        BoxPlots(QUANTILES, values, np.full(values.shape, 3.0), 0.9 * values, 1.1 * values),
        time.process_time(),
    )
    place(plots, random.integers(regions, size=rows), random.lognormal(13, 1, rows))
    return time.process_time() - began


def main():
    runs, rows, covered = int(sys.argv[1]) if sys.argv[1:] else 20, [], []
    for name, values, units, bounds in samples():
        scores = [scored(drawn(values, units, bounds, epsilon, runs), values) for epsilon in EPSILONS]
        rows.append([name, f"{len(values):,}", *(f"{figure:.1f}" for score in scores for figure in score)])
        covered += [score[1] for score in scores]
    columns = [f"{name}, ε = {epsilon}" for epsilon in EPSILONS for name in ("error", "% covered", "width")]
    table("Ranks of a sample's own values, in points", ["sample", "rows", *columns], rows)
    print(f"100,000 figures in 3,000 regions: {seconds_for(100_000, 3000):.2f} s of CPU")
    verdict = target("Ranges that hold the plain rank, %", np.mean(covered), at_least=90)
    table("Targets", ["figure", "target", "measured", ""], [verdict])


if __name__ == "__main__":
    main()
