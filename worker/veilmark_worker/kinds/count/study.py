"""Noisy counts against true ones."""

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Floats
from veilmark_store.spec.count import CountStatistic
from veilmark_worker.kinds.count.draw import draw
from veilmark_worker.study.comparison import Comparison, Layout, Truth

_ERRORS = ("count_error", "noise_count_error", "weighting_count_error")


class Counts(Comparison):
    layout = Layout(
        charted=_ERRORS[:2],
        listed=_ERRORS,
        weighting=_ERRORS,
        by_region=_ERRORS,
        printed=("count_error", "weighting_count_error"),
    )

    def __init__(self, statistic: CountStatistic) -> None:
        self._statistic = statistic

    def facts(self, truth: Truth, budget: Budget) -> dict[str, float]:
        return {"weighting_count_error": truth.rows - truth.weight}

    def errors(self, truth: Truth, budget: Budget, runs: int) -> dict[str, Floats]:
        counts = draw(self._statistic, [truth.weighted] * runs, budget)[""]["count"].to_numpy()
        return {"count_error": np.abs(counts - truth.rows), "noise_count_error": np.abs(counts - truth.weight)}
