"""Drawn quantiles against true ones."""

from typing import Any

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_worker.kinds.base import Earlier
from veilmark_worker.kinds.quantiles.draw import draw
from veilmark_worker.study.comparison import Comparison, Layout, Truth

EXAMPLE_DRAWS = 5


class BoxPlots(Comparison):
    layout = Layout(
        charted=("mad", "accuracy", "rank_error"),
        listed=("mad", "accuracy", "reaching_target", "rank_error", "noise_rank_error", "withheld"),
        weighting=(
            "rank_error",
            "noise_rank_error",
            "weighting_rank_error",
            "weighting_median_shift",
            "accuracy",
            "withheld",
        ),
        by_region=("true_median", "mad", "accuracy", "rank_error", "weighting_rank_error", "withheld"),
        printed=("mad", "accuracy", "reaching_target", "rank_error", "weighting_rank_error", "withheld"),
        example_regions=5,
    )

    def __init__(self, statistic: QuantileStatistic, earlier: Earlier) -> None:
        self._earlier = earlier
        self._statistic, self._grid, self._levels = statistic, statistic.grid(), np.array(statistic.quantiles)
        self._middle = int(np.abs(self._levels - 0.5).argmin())
        # Withheld values are measured too. Otherwise a smaller ε could look better, for publishing less.
        self._open = statistic if statistic.sampler else statistic.model_copy(update={"max_margin": float("inf")})

    def facts(self, truth: Truth, budget: Budget) -> dict[str, float]:
        plain, weighted = (float(self._quantiles(side)[self._middle]) for side in (truth.plain, truth.weighted))
        ranks = np.cumsum(truth.weighted.ticks)
        noiseless = truth.weighted.cells[np.searchsorted(ranks / ranks[-1], self._levels)]
        return {
            "true_median": plain,
            "weighting_median_shift": (weighted - plain) / abs(plain) if plain else np.nan,
            "weighting_rank_error": float(rank_errors(truth.plain, noiseless, self._levels).mean()),
        }

    def errors(self, truth: Truth, budget: Budget, runs: int) -> dict[str, Floats]:
        values, withheld = self._draws(truth, budget, runs)
        median = self._quantiles(truth.plain)[self._middle]
        cells = self._grid.cells(values.ravel()).reshape(values.shape)
        deviations = np.abs(values[:, self._middle] - median)
        return {
            "mad": deviations,
            "accuracy": 1 - deviations / (abs(median) or np.nan),
            "rank_error": rank_errors(truth.plain, cells, self._levels).mean(axis=1),
            "noise_rank_error": rank_errors(truth.weighted, cells, self._levels).mean(axis=1),
            "withheld": withheld.mean(axis=1),
        }

    def drawn_example(self, truth: Truth, budget: Budget) -> dict[str, Any]:
        """A few draws, with the true values at the same quantiles, since methods differ in their quantiles."""
        values, withheld = self._draws(truth, budget, EXAMPLE_DRAWS)
        return {
            "quantiles": self._levels.tolist(),
            "true": self._quantiles(truth.plain).tolist(),
            "weighted": self._quantiles(truth.weighted).tolist(),
            "draws": values.tolist(),
            "withheld": withheld.tolist(),
        }

    def pictures(self, example: dict[str, Any]) -> list[tuple[str, str]]:
        from veilmark_worker.study import charts

        return [("Five draws beside the truth", charts.boxes(example["methods"]))]

    def _draws(self, truth: Truth, budget: Budget, runs: int) -> tuple[Floats, Any]:
        table = draw(self._open, [truth.weighted] * runs, budget, self._earlier)[""]
        values, margins = (table[name].to_numpy().reshape(runs, -1) for name in ("value", "margin"))
        return values, margins >= np.array(self._statistic.margin_limits)

    def _quantiles(self, histogram: Histogram) -> Floats:
        """The mean of one row's worth of weight at each quantile. With whole weights, that is `numpy.quantile`."""
        ranks = np.concatenate([[0], np.cumsum(histogram.ticks)]) / TICKS
        width, found = min(1.0, ranks[-1]), []
        for start in self._levels * (ranks[-1] - width):
            parts = np.diff(np.clip(ranks, start, start + width))
            held = np.flatnonzero(parts)
            values = self._grid.values(histogram.cells[held])
            found.append(values[0] + np.average(values - values[0], weights=parts[held]))
        return np.array(found)


def rank_errors(histogram: Histogram, cells: Ints, levels: Floats) -> Floats:
    """In percentile points, the distance from each level to the ranks [F(v−), F(v)] that its value v holds."""
    ranks = np.concatenate([[0], np.cumsum(histogram.ticks)]) / histogram.ticks.sum()
    below, through = (ranks[np.searchsorted(histogram.cells, cells, side)] for side in ("left", "right"))
    return np.asarray(100 * np.maximum(0, np.maximum(below - levels, levels - through)))
