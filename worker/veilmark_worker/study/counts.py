"""Noisy counts against true ones."""

from typing import Any

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Floats
from veilmark_store.spec.count import CountStatistic
from veilmark_worker.privatize import draw
from veilmark_worker.study.comparison import Truth


class Counts:
    def __init__(self, statistic: CountStatistic) -> None:
        self._statistic = statistic

    def facts(self, truth: Truth, budget: Budget) -> dict[str, float]:
        return {"weighting_count_error": truth.rows - truth.weight}

    def errors(self, truth: Truth, budget: Budget, runs: int) -> dict[str, Floats]:
        counts = draw(self._statistic, [truth.weighted] * runs, budget)[""]["count"].to_numpy()
        return {"count_error": np.abs(counts - truth.rows), "noise_count_error": np.abs(counts - truth.weight)}

    def true_example(self, truth: Truth) -> dict[str, Any]:
        return {}

    def drawn_example(self, truth: Truth, budget: Budget) -> dict[str, Any]:
        return {}
