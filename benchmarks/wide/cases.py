"""The tables to synthesize, and the marginals on which each is judged."""

import json
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

SHARED = Path(__file__).resolve().parents[3] / "shared"
PLANTED_ROWS = 100_000


@dataclass(frozen=True)
class Case:
    name: str
    rows: np.ndarray
    shape: list[int]
    delta: float
    workload: int | list[list[int]]
    judged: list[list[int]]

    def error(self, synthetic: np.ndarray) -> float:
        """The mean L1 distance between real and synthetic shares."""
        return float(
            np.mean([np.abs(self._shares(self.rows, m) - self._shares(synthetic, m)).sum() for m in self.judged])
        )

    def independent_rows(self) -> np.ndarray:
        """The real columns, each shuffled by itself: independent columns with no noise at all."""
        return np.random.default_rng(0).permuted(self.rows, axis=0)

    def _shares(self, rows: np.ndarray, axes: list[int]) -> np.ndarray:
        sizes = [self.shape[axis] for axis in axes]
        return np.bincount(np.ravel_multi_index(rows[:, axes].T, sizes), minlength=np.prod(sizes)) / len(rows)


def adult() -> Case:
    domain = json.loads((SHARED / "data/adult-domain.json").read_text())
    named = json.loads((SHARED / "cases/adult_workload.json").read_text())
    workload = [[list(domain).index(name) for name in names] for names in named]
    rows = pd.read_csv(SHARED / "data/adult.csv.gz")[list(domain)].to_numpy(dtype=np.int8)
    return Case("Adult", rows, list(domain.values()), 1e-9, workload, workload)


def planted(columns: int, delta: float) -> Case:
    """Binary columns in shuffled order, in groups of ten. The synthesizer is told only to keep all pairs.

    In every other group each column copies the last with 20% of flips, and neighbours are judged. In the rest each
    copies a hidden column with 10% of flips, and all pairs are judged, which no tree can fit.
    """
    random = np.random.default_rng(columns)  # simulation
    rows = np.empty((PLANTED_ROWS, columns), dtype=np.int8, order="F")
    judged: list[list[int]] = []
    for number, group in enumerate(random.permutation(columns).reshape(-1, 10).tolist()):
        is_chain, source = number % 2 == 0, random.random(PLANTED_ROWS) < 0.4
        for column in group:
            rows[:, column] = source ^ (random.random(PLANTED_ROWS) < (0.2 if is_chain else 0.1))
            source = rows[:, column].astype(bool) if is_chain else source
        judged += map(list, pairwise(group) if is_chain else combinations(group, 2))
    return Case(f"{columns:,} binary columns", rows, [2] * columns, delta, 2, judged)


def one_cause(columns: int) -> Case:
    """Binary columns that all copy one hidden column, or its opposite, with 10% of flips. Random pairs are judged."""
    random = np.random.default_rng(columns)  # simulation
    rows, cause = np.empty((PLANTED_ROWS, columns), dtype=np.int8, order="F"), random.random(PLANTED_ROWS) < 0.4
    for column in range(columns):
        rows[:, column] = cause ^ (random.random(PLANTED_ROWS) < 0.1) ^ (random.random() < 0.5)
    judged = random.permutation(columns).reshape(-1, 2).tolist()
    return Case(f"{columns:,} columns with one cause", rows, [2] * columns, 1e-9, 2, judged)
