"""The samples, and how a draw is scored against them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[3] / "shared"
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
EPSILONS = (0.5, 1.25, 4)
SIZES = (100, 1000, 10_000, 100_000)


@dataclass(frozen=True)
class Case:
    name: str
    values: np.ndarray
    bounds: tuple[float, float] = (0, 1e9)
    step: float | None = None


def rank_errors(values, draws, weights=None, quantiles=QUANTILES):
    """In percentile points, the distance from each quantile to the ranks that its drawn value covers."""
    order = np.argsort(values)
    shares = np.append(0, np.cumsum(np.ones(len(values)) if weights is None else weights[order]))
    below, through = (shares[np.searchsorted(values[order], draws, side)] / shares[-1] for side in ("left", "right"))
    return 100 * np.maximum(0, np.maximum(below - quantiles, quantiles - through))


def stored_cases():
    table = pd.read_csv(SHARED / "cases" / "boxplot_samples.csv.gz")
    return {name: Case(name, rows.to_numpy()) for name, rows in table.groupby("sample")["value"]}


def generated_cases(seed):
    random = np.random.default_rng(seed)  # it makes sample data, and no privacy noise
    for rows in SIZES:
        yield Case("prices", random.lognormal(13, 0.6, rows).round(-3))
        yield Case("narrow", random.normal(37, 0.4, rows), (0, 1000))
        yield Case("negative", random.normal(-2000, 15_000, rows), (-1e6, 1e6))
        yield Case("uniform", random.uniform(0, 100, rows), (0, 100))
        yield Case("ages", np.minimum(18 + random.gamma(3, 8, rows).round(), 110), (0, 110), 1)
        yield Case("ratings", random.choice(np.arange(1.0, 6), rows, p=[0.07, 0.08, 0.2, 0.33, 0.32]), (1, 5), 1)


def tied_cases(seed):
    """30% of 2,000 rows at one price, from below the lower whisker to above the upper one."""
    random = np.random.default_rng(seed)  # it makes sample data, and no privacy noise
    for price in (100_000, 199_999, 250_000, 437_500, 500_000, 749_000, 1_000_000, 1_250_000, 3_000_000):
        yield Case(f"{price:,}", np.append(random.lognormal(13, 0.8, 1400), np.full(600, float(price))))
