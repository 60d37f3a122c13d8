"""Box plots: from a spec's quantile statistic to its mechanism, and on to the published table.

Intervals and borrowing are imported where they are used, since SciPy would add a third to the start of each process.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.quantiles.margins import Margins
from veilmark_engine.quantiles.sampled import SampledQuantiles
from veilmark_engine.weights import TICKS, Floats, Histogram
from veilmark_store.spec.quantile import QuantileStatistic, Sampler
from veilmark_worker.kinds.base import Earlier, Tables

Columns = dict[str, Floats]  # each with a row for every region and a column for every quantile


def draw(
    statistic: QuantileStatistic, histograms: Sequence[Histogram], budget: Budget, earlier: Earlier | None = None
) -> Tables:
    earlier = earlier or Earlier()
    if statistic.borrow:
        return _borrowed(statistic, histograms, budget, earlier)
    if statistic.sampler:
        return {"": _table(statistic, _sampled(statistic, statistic.sampler, histograms, budget), "ok")}
    return {"": _joint(statistic, histograms, budget, earlier.calibration or Calibration(statistic.max_weight))}


def _joint(
    statistic: QuantileStatistic, histograms: Sequence[Histogram], budget: Budget, calibration: Calibration
) -> pa.Table:
    joint, limits = statistic.joint(budget, calibration.likely), np.array(statistic.margin_limits)
    accuracy, (values, margins) = Margins(joint), np.empty((2, len(histograms), len(limits)))
    for region, drawn in enumerate(joint.draw(histograms)):
        values[region] = joint.grid.values(drawn.points.cells)
        margins[region], doubtful = accuracy.of_draw(drawn)
        if not statistic.withholds_nothing:
            # A value that may lie beyond the data could be anywhere, so its margin meets any limit.
            margins[region, doubtful] = np.maximum(margins[region], limits)[doubtful]
    columns = {"value": np.where(margins >= limits, np.nan, values), "margin": margins}
    if statistic.has_intervals:
        from veilmark_engine.calibration.quantiles import quantile_intervals

        ends = quantile_intervals(joint.grid, statistic.quantiles, columns["value"], margins, calibration)
        columns |= dict(zip(("low", "high"), ends, strict=True))
    return _table(statistic, columns, "ok")


def _borrowed(
    statistic: QuantileStatistic, histograms: Sequence[Histogram], budget: Budget, earlier: Earlier
) -> Tables:
    from veilmark_engine.quantiles.borrowing.estimates import BorrowedQuantiles
    from veilmark_worker.kinds.quantiles.borrowing import DRAWN, known_of

    joint = statistic.joint(budget, earlier.calibration.likely if earlier.calibration else None)
    mechanism = BorrowedQuantiles(joint, earlier.weighed, earlier.calibration, statistic.finds_bounds)
    estimates = np.array(mechanism.draw(histograms, known_of(earlier, len(histograms))), dtype=np.float64)
    values, margins, low, high, estimated = estimates.reshape(-1, 5, len(joint.quantiles)).swapaxes(0, 1)
    columns: Columns = {"value": values, "margin": margins, "low": low, "high": high}
    status = np.where(estimated, "estimated", "ok")
    withheld = margins >= np.array(statistic.margin_limits)
    shown = {name: np.where(withheld, np.nan, columns[name]) for name in ("value", "low", "high")}
    return {"": _table(statistic, columns | shown, status), DRAWN: _table(statistic, columns, status)}


def _sampled(
    statistic: QuantileStatistic, sampler: Sampler, histograms: Sequence[Histogram], budget: Budget
) -> Columns:
    if sampler.noise == "laplace":
        budget = Budget(budget.pure_epsilon)
    elif not budget.zcdp:
        budget = Budget.of(budget.amount, sampler.delta)
    stated = (sampler.shape, sampler.scale, sampler.rows) if sampler.shape and sampler.scale and sampler.rows else None
    mechanism = SampledQuantiles(statistic.bounds, statistic.max_weight, budget, sampler.risk, sampler.oracle, stated)
    grid, values = statistic.grid(), np.empty((len(histograms), len(statistic.quantiles)))
    for region, histogram in enumerate(histograms):
        ordered = Histogram.of(histogram.cells, histogram.ticks)
        values[region] = grid.values(grid.cells(mechanism.draw(grid.values(ordered.cells), ordered.ticks / TICKS)))
    return {"value": values, "margin": np.full_like(values, np.nan)}


def _table(statistic: QuantileStatistic, columns: Columns, status: str | np.ndarray) -> pa.Table:
    """The drawn columns as a table with a row for each region and quantile. A value of NaN is marked withheld."""
    regions, quantiles = columns["value"].shape
    return pa.table(
        {
            "region": np.repeat(np.arange(regions), quantiles),
            "quantile": np.tile(statistic.quantiles, regions),
            **{name: pa.array(column.ravel(), mask=np.isnan(column.ravel())) for name, column in columns.items()},
            "status": pa.array(np.where(np.isnan(columns["value"]), "too_few_units", status).ravel(), pa.string()),
        }
    )
