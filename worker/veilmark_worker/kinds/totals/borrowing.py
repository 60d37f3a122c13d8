"""`borrow = true` for means and ratios. The draw is the same, and its figures are shrunk when they are finished."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from veilmark_engine.totals.figures import Figures
from veilmark_engine.totals.shrinking import Noisy, shrink
from veilmark_engine.weights import Floats
from veilmark_worker.kinds.base import DrawnLevel, PastRun, Tables


def with_past(drawn: Tables, past: Sequence[PastRun]) -> Tables:
    """Add each group's latest published figure, which already holds those before it, for `Borrower` to read."""
    values, margins = np.full((2, len(drawn[""])), np.nan)
    for run in reversed(past):
        rows = run.own.filter(run.own["value"].is_valid())
        groups, value, low, high = (rows[name].to_numpy() for name in ("region", "value", "low", "high"))
        values[groups], margins[groups] = value, (high - low) / 2
    return {"": drawn[""].append_column("past", pa.array(values)).append_column("past_margin", pa.array(margins))}


class Borrower:
    """Shrinks one level after another, from coarse to fine, each towards the result of the one before."""

    def __init__(
        self,
        figures: Callable[[Floats, Floats, float], Figures],
        breakdowns: int,
        gap: tuple[float, float],
        least: float,
    ) -> None:
        self._figures, self._breakdowns, self._gap, self._least = figures, breakdowns, gap, least
        self._above = Noisy(np.zeros(0), np.zeros(0))

    def __call__(self, level: DrawnLevel, parts: Floats, margins: Floats, own: Figures) -> Figures:
        families = level.parents
        if families is None:
            families, self._above = np.arange(parts.shape[1]) % self._breakdowns, self._pooled(parts, margins)
        past = Noisy(*(level.tables[""][name].to_numpy() for name in ("past", "past_margin")))
        self._above, from_prior = shrink(Noisy(own.value, own.margin), self._above[families], past, families)
        value, margin, moved = np.maximum(self._above.value, self._least), self._above.margin, from_prior > 0
        below, above = (np.hypot(margin, end * value) for end in self._gap)
        # A figure that has hardly moved keeps the whole of its own interval, which also allows for rounding.
        sure = own.shown & (from_prior < 0.01)
        low, high = np.maximum(value - below, self._least), value + above
        low, high = np.where(sure, np.fmin(low, own.low), low), np.where(sure, np.fmax(high, own.high), high)
        return Figures(value, low, high, own.shown | moved, margin, (from_prior > 0.5) | ~own.shown)

    def _pooled(self, parts: Floats, margins: Floats) -> Noisy:
        """The figure of all regions together, for each breakdown. Adding up their noisy parts costs no ε."""
        parts, margins = (each.reshape(len(each), -1, self._breakdowns) for each in (parts, margins))
        pooled = self._figures(parts.sum(axis=1), np.linalg.norm(margins, axis=1), parts.shape[1])
        return Noisy(np.where(pooled.shown, pooled.value, np.nan), pooled.margin)
