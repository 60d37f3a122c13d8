"""Reading a large, mostly empty marginal through a threshold. All of this is post-processing."""

import math

import numpy as np

from veilmark_engine.mwem.queries import aligned, marginal
from veilmark_engine.mwem.rules import Mask
from veilmark_engine.weights import Floats

_LEAST_CELLS = 200
_FALSE_CELLS = 2  # about so many empty cells of a marginal pass its threshold by noise alone
# A column is taken to decide the others only if that shows in so many of its categories, and so much of the total.
_DECIDING_CATEGORIES, _DECIDED_SHARE = 10, 0.6
# The other cells of those categories must then be shown to hold under this part of what independence predicts.
_STRAY_SHARE = 0.25


def is_sparse(cells: int, deviation: float, total: float) -> bool:
    """Whether noise on every cell would amount to much of the total."""
    return cells >= _LEAST_CELLS and cells * deviation > total / 10


def threshold(cells: int, deviation: float, gaussian: bool) -> float:
    """How far a cell must lie above what is predicted of it to stand clear of the noise."""
    if gaussian:
        return deviation * math.sqrt(2 * math.log(cells / _FALSE_CELLS / 8))
    return deviation * math.log(cells / _FALSE_CELLS / 2) / math.sqrt(2)


def thresholded(values: Floats, deviation: float, gaussian: bool, predicted: Floats) -> tuple[Floats, Mask]:
    """Denoised counts, and the cells that may be occupied.

    Cells that pass the threshold keep their noisy counts. The others share what those leave of each category's
    `predicted` total, and then move towards their own noisy counts as far as those differ by more than noise.
    """
    clear = (values - predicted > threshold(values.size, deviation, gaussian)) & (values != 0)
    if (occupied := _decided_cells(values, deviation, predicted, clear)) is not None:
        return values * occupied, occupied
    known = values * clear
    if (diagonal := _raised_diagonal(values, deviation, predicted)) is not None:
        # Each of these cells may be too faint to pass the threshold, though their sum is plain.
        faint = diagonal & ~clear
        level = predicted[faint] * max(values[faint].sum(), 0) / max(predicted[faint].sum(), deviation)
        known[faint], clear = shrink(values[faint], deviation**2, level), clear | diagonal
    rest = predicted * ~clear
    for _ in range(5):
        for axis in range(values.ndim):
            left = np.maximum(marginal(predicted - known, (axis,)), 0.02 * marginal(predicted, (axis,)))
            rest *= aligned(
                left / np.maximum(marginal(rest, (axis,)), 1e-9 * deviation), (axis,), tuple(range(values.ndim))
            )
    known[~clear] = shrink(values[~clear], deviation**2, rest[~clear])
    return known, np.ones(values.shape, dtype=bool)


def shrink(values: Floats, variance: float, predicted: Floats) -> Floats:
    """Empirical Bayes: keep the part of each gap to `predicted` that noise does not explain; more in large cells."""
    if not predicted.any():
        return predicted
    gaps, room = values - predicted, predicted + predicted.mean() / 10
    signal = room * max(float(np.sum(gaps**2)) - variance * np.count_nonzero(values), 0) / room.sum()
    return np.asarray(predicted + gaps * signal / (signal + variance))


def _raised_diagonal(values: Floats, deviation: float, predicted: Floats) -> Mask | None:
    """The diagonal of a square marginal, if it holds clearly more than predicted, as where most people stay put."""
    if values.shape != (len(values),) * 2 or np.trace(values - predicted) < 4 * deviation * math.sqrt(len(values)):
        return None
    return np.eye(len(values), dtype=bool)


def _decided_cells(values: Floats, deviation: float, predicted: Floats, clear: Mask) -> Mask | None:
    """The one cell of each category of a pair's longer column, if that decides the other, as a town does its state.

    A category none of whose cells stands out gets none: a guess would make up a pair that does not exist.
    """
    if values.ndim != 2:
        return None
    if len(values) < len(values.T):
        turned = _decided_cells(values.T, deviation, predicted.T, clear.T)
        return None if turned is None else turned.T
    best = np.arange(values.shape[1]) == values.argmax(axis=1)[:, None]
    shown = (best & clear).any(axis=1)
    # The largest category is often "not applicable" in both columns, and says nothing of the others.
    row, column = np.unravel_index(values.argmax(), values.shape)
    others = predicted * ~best * shown[:, None]
    others[row], others[:, column] = 0, 0
    squares = float(np.sum(others**2))
    if (
        shown.sum() < _DECIDING_CATEGORIES
        or values[best & clear].sum() < _DECIDED_SHARE * predicted.sum()
        or not squares
    ):
        return None
    strays, error = float(np.sum(others * values)) / squares, deviation / math.sqrt(squares)
    if strays > 3 * error or strays + 2 * error > _STRAY_SHARE or values[clear & ~best].sum() > 0.02 * predicted.sum():
        return None
    second = np.sort(values, axis=1)[:, -2]
    stands_out = (values.max(axis=1) - second > deviation) & (predicted.sum(axis=1) > deviation)
    return np.asarray(best & (shown | stands_out)[:, None])
