"""The time-varying part of the model, and its cross-products once each worker's mean is taken out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from veilmark_engine.akm.arrays import Codes, Column, Sparse, Subset, blocks, crosstab
from veilmark_engine.akm.network import Network
from veilmark_engine.weights import Floats

DENSE_COLUMNS = 12


@dataclass(frozen=True)
class Factor:
    """A column of categories, such as the year. Each has an effect, and that of code 0 is zero."""

    name: str
    codes: Codes
    levels: int


@dataclass(frozen=True)
class Controls:
    """The model's columns, in the order of its coefficients: each factor's levels but the first, then the numbers."""

    factors: Sequence[Factor]
    numbers: dict[str, Column]

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.factors for _ in range(1, factor.levels)] + list(self.numbers)

    def take(self, rows: Codes) -> "Controls":
        factors = [Factor(factor.name, factor.codes[rows], factor.levels) for factor in self.factors]
        return Controls(factors, {name: Subset(values, rows) for name, values in self.numbers.items()})

    def split(self, coefficients: Floats) -> tuple[list[Floats], Floats]:
        """The effects of each factor's levels, and the slope of each number."""
        *effects, slopes = np.split(coefficients, np.cumsum([factor.levels - 1 for factor in self.factors], dtype=int))
        return [np.concatenate([[0.0], effect]) for effect in effects], slopes

    def subtract(self, coefficients: Floats, wage: Floats) -> None:
        """Take xβ from `wage`, in place."""
        effects, slopes = self.split(coefficients)
        for rows in blocks(len(wage)):
            for factor, effect in zip(self.factors, effects, strict=True):
                wage[rows] -= effect[factor.codes[rows]]
            for values, slope in zip(self.numbers.values(), slopes, strict=True):
                wage[rows] -= slope * values[rows]


def within_products(network: Network, factors: Sequence[Factor], numbers: Sequence[Column]) -> tuple[Floats, Floats]:
    """XᵀMX and FᵀMX, where M takes out worker means and F marks employers. X itself is never formed."""
    offsets = np.cumsum([0, *(factor.levels - 1 for factor in factors)])
    spans = [slice(start, stop) for start, stop in pairwise(offsets)]
    tail = slice(int(offsets[-1]), int(offsets[-1]) + len(numbers))
    gram, border = np.zeros((tail.stop, tail.stop)), np.zeros((network.employers, tail.stop), order="F")

    counts = [crosstab(network.worker, factor.codes) for factor in factors]
    for factor, count in zip(factors, counts, strict=True):
        count.resize(network.workers, factor.levels)
    for factor, span, count in zip(factors, spans, counts, strict=True):
        shares = count.copy()
        shares.data /= np.repeat(network.rows_of_worker, np.diff(count.indptr))
        by_employer = _count_by_level(network.employer, network.employers, factor) - _product(network.jobs, shares)
        border[:, span] = by_employer[:, 1:]
        for other, other_span, other_count in zip(factors, spans, counts, strict=True):
            gram[other_span, span] = (
                _count_by_level(other.codes, other.levels, factor) - _product(other_count, shares)
            )[1:, 1:]
        del shares
    del counts

    by_level = [np.zeros((len(numbers), factor.levels)) for factor in factors]
    for rows, block in _demeaned_blocks(network, numbers):
        gram[tail, tail] += block @ block.T
        for column, values in enumerate(block):
            np.add.at(border[:, tail.start + column], network.employer[rows], values)
            for factor, totals in zip(factors, by_level, strict=True):
                np.add.at(totals[column], factor.codes[rows], values)
    for span, totals in zip(spans, by_level, strict=True):
        gram[tail, span], gram[span, tail] = totals[:, 1:], totals[:, 1:].T
    return gram, border


def _demeaned_blocks(network: Network, numbers: Sequence[Column]) -> Iterator[tuple[slice, Floats]]:
    """Yield blocks of rows with each worker's mean taken out. A block has one line for each numeric covariate."""
    if not numbers:
        return
    means = np.zeros((len(numbers), network.workers))
    for rows in blocks(len(network.worker)):
        for values, total in zip(numbers, means, strict=True):
            np.add.at(total, network.worker[rows], values[rows])
    means /= network.rows_of_worker
    for rows in blocks(len(network.worker)):
        yield rows, np.array([values[rows] for values in numbers]) - means.take(network.worker[rows], axis=1)


def _product(left: Sparse, right: Sparse) -> Floats:
    """leftᵀ · right, making a few of the right's columns dense at a time."""
    parts = np.split(np.arange(right.shape[1]), range(DENSE_COLUMNS, right.shape[1], DENSE_COLUMNS))
    return np.hstack([left.T @ (right if len(parts) == 1 else right[:, part]).toarray() for part in parts])


def _count_by_level(codes: Codes, size: int, factor: Factor) -> Codes:
    """The number of rows for each code and each level of the factor."""
    cells = np.multiply(codes, factor.levels, dtype=np.int64)
    cells += factor.codes
    return np.bincount(cells, minlength=size * factor.levels).reshape(size, factor.levels)
