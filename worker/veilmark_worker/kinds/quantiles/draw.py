"""Box plots: from a spec's quantile statistic to its mechanism, and on to the published table."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.quantiles import quantile_intervals
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.quantiles.margins import Margins
from veilmark_engine.quantiles.sampled import SampledQuantiles
from veilmark_engine.weights import TICKS, Histogram
from veilmark_store.spec.quantile import QuantileStatistic, Sampler
from veilmark_worker.kinds.base import Tables


def draw(
    statistic: QuantileStatistic,
    histograms: Sequence[Histogram],
    budget: Budget,
    calibration: Calibration | None = None,
) -> Tables:
    calibration = calibration or Calibration(statistic.max_weight)
    shape = (len(histograms), len(statistic.quantiles))
    values, margins = np.empty(shape), np.full(shape, np.nan)
    if statistic.sampler is None:
        joint = statistic.joint(budget, calibration.likely)
        accuracy = Margins(joint)
        for region, drawn in enumerate(joint.draw(histograms)):
            values[region] = joint.grid.values(drawn.points.cells)
            margins[region], doubtful = accuracy.of_draw(drawn)
            if statistic.max_margin != 100:
                margins[region, doubtful] = np.maximum(margins[region], statistic.margin_limits)[doubtful]
    else:
        sampled, grid = _sampled(statistic, statistic.sampler, budget), statistic.grid()
        for region, histogram in enumerate(histograms):
            ordered = Histogram.of(histogram.cells, histogram.ticks)
            numbers = sampled.draw(grid.values(ordered.cells), ordered.ticks / TICKS)
            values[region] = grid.values(grid.cells(numbers))
    withheld = (margins >= np.array(statistic.margin_limits)).ravel()
    table = {
        "region": np.repeat(np.arange(len(histograms)), shape[1]),
        "quantile": np.tile(statistic.quantiles, len(histograms)),
        "value": pa.array(values.ravel(), mask=withheld),
        "margin": pa.array(margins.ravel(), mask=np.isnan(margins.ravel())),
        "status": pa.array(np.where(withheld, "too_few_units", "ok"), pa.string()),
    }
    if statistic.has_intervals:
        shown = np.where(withheld.reshape(shape), np.nan, values)
        ends = quantile_intervals(statistic.grid(), statistic.quantiles, shown, margins, calibration)
        table |= {name: pa.array(end.ravel(), mask=withheld) for name, end in zip(("low", "high"), ends, strict=True)}
        table["status"] = table.pop("status")
    return {"": pa.table(table)}


def _sampled(statistic: QuantileStatistic, sampler: Sampler, budget: Budget) -> SampledQuantiles:
    if sampler.noise == "laplace":
        budget = Budget(budget.pure_epsilon)
    elif not budget.zcdp:
        budget = Budget.of(budget.amount, sampler.delta)
    stated = (sampler.shape, sampler.scale, sampler.rows) if sampler.shape and sampler.scale and sampler.rows else None
    return SampledQuantiles(statistic.bounds, statistic.max_weight, budget, sampler.risk, sampler.oracle, stated)
