"""The tables of the benchmark, and how an error is measured on them."""

from itertools import combinations
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[3] / "shared"
MOBILITY = SHARED / "cases" / "mobility_probabilities.csv"
SETTINGS = [(20_000, 0.1), (20_000, 1), (1_000_000, 0.1), (1_000_000, 1)]
MATCH_EFFECTS = np.array([0.196 * NormalDist().inv_cdf((decile + 0.5) / 10) for decile in range(10)])


def mobility_tables():
    """One sample of job moves for each setting: origin × destination × match."""
    shares = pd.read_csv(MOBILITY).sort_values(["origin", "destination", "match"])["probability"].to_numpy()
    simulation = np.random.default_rng(0)
    return [simulation.multinomial(n, shares / shares.sum()).reshape(11, 10, 10) for n, _ in SETTINGS]


def real_tables():
    """(name, counts, order of the marginals)."""
    adult = pd.read_csv(SHARED / "data" / "adult.csv.gz")
    census = pd.read_csv(SHARED / "data" / "nist_acs_national2019.csv.gz", dtype=str)
    czech = pd.read_csv(SHARED / "data" / "czech.csv.gz")
    return [
        ("Czech, 6 binary columns", _count(czech.loc[czech.index.repeat(czech["freq"]), list("abcdef")]), 3),
        ("Adult, 3 columns", _count(adult[["education-num", "occupation", "marital-status"]]), 3),
        ("ACS, 6 columns", _count(census[["SEX", "MSP", "RAC1P", "OWN_RENT", "EDU", "HOUSING_TYPE"]]), 2),
    ]


def _count(frame):
    codes = tuple(pd.factorize(frame[column], sort=True)[0] for column in frame)
    table = np.zeros([column.max() + 1 for column in codes], dtype=np.int64)
    np.add.at(table, codes, 1)
    return table


def marginal_error(truth, counts, order=3):
    """The mean over marginals of L1 error / n."""
    axes = range(truth.ndim)
    summed = [others for width in range(1, order + 1) for others in combinations(axes, truth.ndim - width)]
    return np.mean([np.abs((counts - truth).sum(others)).sum() for others in summed]) / truth.sum()


def match_error(truth, counts):
    """The RMS error of the mean match effect per origin and destination."""
    true, published = (table @ MATCH_EFFECTS / np.maximum(table.sum(2), 1e-9) for table in (truth, counts))
    return np.sqrt(np.mean((true - published) ** 2))
