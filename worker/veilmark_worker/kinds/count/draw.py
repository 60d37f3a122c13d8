"""A noisy weighted count per region."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import pyarrow as pa

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.curator import Curator
from veilmark_engine.weights import TICKS, Histogram, Ints
from veilmark_store.spec.count import CountStatistic
from veilmark_worker.kinds.base import Tables


def draw(statistic: CountStatistic, histograms: Sequence[Histogram], budget: Budget) -> Tables:
    """A unit moves the totals by at most `max_weight` in all. They are not clipped, so that sums stay unbiased."""
    totals = Curator(histograms, budget).measure(_totals, statistic.max_weight * TICKS, Fraction(1))
    table = {
        "region": np.arange(len(totals)),
        "count": totals / TICKS,
        "margin": np.full(len(totals), statistic.expected_margin(0, budget)),
        "status": pa.array(["ok"] * len(totals), pa.string()),
    }
    return {"": pa.table(table)}


def with_intervals(table: pa.Table, calibration: Calibration) -> pa.Table:
    """The finished counts, with `low` and `high` for the plain ones before `status`."""
    from veilmark_engine.calibration.totals import total_intervals  # not at the top, since it imports SciPy

    low, high = total_intervals(table["count"].to_numpy(), table["margin"].to_numpy(), calibration)
    place = table.column_names.index("status")
    return table.add_column(place, "low", pa.array(low)).add_column(place + 1, "high", pa.array(high))


def _totals(histograms: Sequence[Histogram]) -> Ints:
    return np.array([histogram.ticks.sum() for histogram in histograms], dtype=np.int64)
