"""Noisy sums, means and ratios against the plain ones."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.totals.amounts import ROWS_CELL, amounts_and_weights
from veilmark_engine.weights import TICKS, Floats, Histogram
from veilmark_worker.kinds.totals import Amounts, Mean, Total
from veilmark_worker.kinds.totals.tables import parts_of
from veilmark_worker.study.comparison import Comparison, Layout, Truth

_ERRORS = ("relative_error", "noise_relative_error", "weighting_shift")


class _Totals(Comparison):
    layout = Layout(
        charted=(*_ERRORS[:2], "accuracy"),
        listed=(*_ERRORS, "accuracy", "reaching_target", "held", "withheld"),
        weighting=(*_ERRORS, "held", "withheld"),
        by_region=("true_value", *_ERRORS, "held", "withheld"),
        printed=("relative_error", "weighting_shift", "accuracy", "held", "withheld"),
        pooled_by_weight=True,
    )

    def __init__(self, kind: Total[Any]) -> None:
        self._kind = kind

    @abstractmethod
    def noiseless(self, truth: Truth) -> tuple[float, float]:
        """The plain figure and the weighted one. They are NaN where there is nothing to divide by."""

    def facts(self, truth: Truth, budget: Budget) -> dict[str, float]:
        plain, weighted = self.noiseless(truth)
        return {"true_value": plain, "weighting_shift": (weighted - plain) / (abs(plain) or np.nan)}

    def errors(self, truth: Truth, budget: Budget, runs: int) -> dict[str, Floats]:
        """Withheld figures are measured too. One whose denominator is lost in the noise errs by 100%."""
        table, (plain, weighted) = self._kind.draw([truth.weighted] * runs, budget)[""], self.noiseless(truth)
        parts = parts_of(table)
        found = self._kind.figures(parts, np.broadcast_to(table["margin"].to_numpy(), parts.shape), 1)
        error, of_noise = (
            np.abs(np.nan_to_num(found.value) - each) / (abs(plain) or np.nan) for each in (plain, weighted)
        )
        held = ((found.low <= plain) & (plain <= found.high))[found.shown]
        return {
            "relative_error": error,
            "noise_relative_error": of_noise,
            "accuracy": 1 - error,
            "held": np.full(runs, held.mean() if len(held) else np.nan),
            "withheld": 1.0 - found.shown,
        }


@dataclass(frozen=True)
class _AmountTruth(Truth):
    """One histogram holds the amounts under any cap, and the number of rows."""

    kept: float  # the part of the amounts that the cap leaves

    @property
    def rows(self) -> int:
        return int(self.plain.ticks[self.plain.cells == ROWS_CELL].sum()) // TICKS

    @property
    def weight(self) -> float:
        return self.rows * self.kept


class AmountTotals(_Totals):
    def __init__(self, kind: Amounts[Any]) -> None:
        super().__init__(kind)
        self._caps = kind.caps

    def truth(self, weighted: Histogram, plain: Histogram) -> Truth:
        amounts, weights = amounts_and_weights(weighted, self._caps)
        sizes = np.abs(amounts[-1])
        return _AmountTruth(weighted, plain, float(np.average(weights, weights=sizes)) if sizes.any() else 1.0)

    def noiseless(self, truth: Truth) -> tuple[float, float]:
        amounts, weights = amounts_and_weights(truth.weighted, self._caps)
        plain, weighted = (
            float(totals[0] if len(totals) == 1 else totals[0] / (totals[1] or np.nan))
            for totals in (amounts.sum(axis=1), amounts @ weights)
        )
        return plain, weighted


class Means(_Totals):
    def __init__(self, kind: Mean) -> None:
        super().__init__(kind)
        self._grid, self._bounds = kind.statistic.grid(), kind.bounds

    def noiseless(self, truth: Truth) -> tuple[float, float]:
        plain = np.average(self._grid.near_values(truth.plain.cells), weights=truth.plain.ticks)
        clamped = np.clip(self._grid.near_values(truth.weighted.cells), *self._bounds)
        return float(plain), float(np.average(clamped, weights=truth.weighted.ticks))
