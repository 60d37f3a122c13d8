"""MWEM as Hardt, Ligett and McSherry (2012) print it: one query a round, and the average of the iterates."""

import math
from bisect import bisect_right
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import accumulate

import numpy as np

from veilmark_engine.mwem.confidential import MAX_TICKS, Table, TableSteps
from veilmark_engine.mwem.estimate import Estimate
from veilmark_engine.mwem.queries import Query, aligned, marginal, marginals
from veilmark_engine.mwem.rules import Mask
from veilmark_engine.mwem.workload import Workload
from veilmark_engine.weights import Floats, Ints

COUNT_SHARE = Fraction(1, 50)
_FINEST_RESOLUTION = 2**16


def fit_paper(steps: TableSteps[Table], workload: Workload, rounds: int, replay: bool) -> Estimate:
    """One share of the budget buys n. The rest is split evenly over `rounds` selections and as many measurements.

    Coefficients are whole numbers of at most `resolution`, so a unit moves any answer, and any score, by at most
    `resolution` times its ticks. Clipping a number never moves it further.
    """
    count, share = steps.measure((), COUNT_SHARE), (1 - COUNT_SHARE) / (2 * rounds)
    total = max(float(count.values), 1 / steps.per_count)
    resolution = _resolution(workload, (total + 64 * steps.deviation(share)) * steps.per_count)
    sums, sensitivity = ScaledSums(workload, resolution), resolution * steps.sensitivity
    truth, total_ticks = cache(sums.exact_answers), total * steps.per_count * resolution

    def select_and_measure(guesses: Ints) -> tuple[int, int]:
        chosen = steps.curator.select(lambda table: np.abs(truth(table) - guesses), sensitivity, share)
        return chosen, int(steps.curator.measure(lambda table: truth(table)[chosen], sensitivity, share))

    model, average = _Model(workload.all_possible), np.zeros(workload.shape)
    for _ in range(rounds):
        average += model.shares
        guesses = np.clip(np.rint(sums.answers(model.shares) * total_ticks), -MAX_TICKS, MAX_TICKS)
        chosen, measured = select_and_measure(guesses.astype(np.int64))
        # No answer can lie beyond ±n, and one far beyond it would overflow the update.
        model.learn(*sums.locate(chosen), min(max(measured / total_ticks, -1.0), 1.0), replay)
    return Estimate(average * (total / rounds), count.deviation, workload.possible(tuple(range(len(workload.shape)))))


def error_bound(workload: Workload, total: float, epsilon: float, rounds: int, max_weight: float = 1) -> float:
    """The theorem's bound on the largest error, for coefficients within ±1, at the ε that is left once n is bought.

    It holds with probability 1 − 2·rounds / |Q| or more, for a known n and without replay.
    """
    fitting = 2 * total * math.sqrt(math.log(math.prod(workload.shape)) / rounds)
    return fitting + 10 * rounds * max_weight * math.log(workload.size) / (epsilon * float(1 - COUNT_SHARE))


def _resolution(workload: Workload, largest_ticks: float) -> int:
    """The whole number that stands for a coefficient of 1: as fine as 64 bits allow, judged by the noisy total."""
    if all(query.coefficients is None for query in workload.queries):
        return 1
    return max(1, min(_FINEST_RESOLUTION, int(MAX_TICKS / largest_ticks)))


class ScaledSums:
    """The workload as one list of sums, with coefficients scaled into ±1 and rounded to 1 / `resolution`."""

    def __init__(self, workload: Workload, resolution: int) -> None:
        self.shape, self.supports, self.resolution = workload.shape, workload.supports, resolution
        counts = [replace(part, coefficients=None) for part in workload.parts if part.mean]
        self.parts = [(part, self._rounded(part)) for part in (*workload.parts, *counts)]
        self.starts = list(accumulate((math.prod(part.answer_shape(self.shape)) for part, _ in self.parts), initial=0))

    def _rounded(self, part: Query) -> Floats | None:
        weights = part.weights
        if weights is None:
            return None
        return np.asarray(np.rint(weights / (np.abs(weights).max() or 1) * self.resolution) / self.resolution)

    def exact_answers(self, table: Table) -> Ints:
        """The confidential sums. They are added in Python's integers, which cannot wrap around."""
        answers = []
        for part, weights in self.parts:
            whole = np.rint((1 if weights is None else weights) * self.resolution).astype(np.int64)
            answers.append(part.sums(marginal(table.ticks, part.axes).astype(object), np.asarray(whole).astype(object)))
        return np.array(np.clip(np.concatenate(answers), -MAX_TICKS, MAX_TICKS), dtype=np.int64)

    def answers(self, shares: Floats) -> Floats:
        sums = marginals(shares, self.supports)
        return np.concatenate([part.sums(sums[part.axes], weights) for part, weights in self.parts])

    def locate(self, index: int) -> tuple[tuple[slice, ...], Floats | None]:
        """One sum's cells, and their coefficients."""
        place = bisect_right(self.starts, index) - 1
        part, weights = self.parts[place]
        box = part.box(self.shape, index - self.starts[place])
        if weights is None:
            return box, None
        return box, np.broadcast_to(aligned(weights, part.axes, tuple(range(len(self.shape)))), self.shape)[box]


class _Model:
    """The distribution K / n. An update touches only the cells that its query sums."""

    def __init__(self, possible: Mask) -> None:
        self.shares = possible / possible.sum()
        self._measured: list[tuple[Floats, Floats | None, float]] = []

    def learn(self, box: tuple[slice, ...], weights: Floats | None, measured: float, replay: bool) -> None:
        """Apply a new measurement or, with replay, all measurements so far in their order."""
        self._measured.append(
            (np.atleast_1d(self.shares[box].squeeze()), None if weights is None else weights.squeeze(), measured)
        )
        total = 1.0
        for cells, coefficients, target in self._measured if replay else self._measured[-1:]:
            total += _update(cells, coefficients, target, total)
            if not 0.5 < total < 2:
                self.shares /= self.shares.sum()
                total = 1.0
        self.shares /= self.shares.sum()


def _update(cells: Floats, coefficients: Floats | None, target: float, total: float) -> float:
    """One multiplicative-weights step, in place, on cells of a table that adds up to `total`. Returns their gain."""
    if coefficients is not None:
        before = float(cells.sum())
        cells *= np.exp(coefficients * ((target - np.sum(cells * coefficients) / total) / 2))
        return float(cells.sum()) - before
    # Replay spends its time here, and NumPy is slow to start on a few cells.
    before = sum(cells.tolist()) if cells.ndim == 1 and len(cells) < 64 else float(cells.sum())
    factor = math.exp((target - before / total) / 2)
    if cells.size == 1:
        cells[0] = before * factor
    else:
        cells *= factor
    return before * (factor - 1)
