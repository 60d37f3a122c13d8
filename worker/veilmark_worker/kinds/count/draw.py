"""A noisy weighted count per region."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.weights import TICKS, Histogram
from veilmark_store.spec.count import CountStatistic
from veilmark_worker.kinds.base import Tables


def draw(statistic: CountStatistic, histograms: Sequence[Histogram], budget: Budget) -> Tables:
    """A unit moves the totals by at most `max_weight` in all. They are not clipped, so that sums stay unbiased."""
    totals = np.array([histogram.ticks.sum() for histogram in histograms], dtype=np.int64)
    table = {
        "region": np.arange(len(totals)),
        "count": noise.measure(totals, statistic.max_weight * TICKS, budget) / TICKS,
        "margin": np.full(len(totals), statistic.expected_margin(0, budget)),
        "status": pa.array(["ok"] * len(totals), pa.string()),
    }
    return {"": pa.table(table)}
