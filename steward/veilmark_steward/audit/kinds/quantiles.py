"""The audit's cases for box plots, and what it looks at in their results."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Floats
from veilmark_steward.audit.cases import (
    DELTA,
    HIGHEST,
    NO_WEIGHTING,
    PER_REGION,
    QUARTER_NOISE,
    Case,
    Statistics,
    by_region,
    prices,
)
from veilmark_store.spec.quantile import QuantileStatistic

# The prior gives almost nothing to a value that is not round, so most draws fall to one side of this tie.
_TIED = 654_321.09


def cases() -> list[Case]:
    return [*_joint(), *_borrowed(), *_sampled()]


def features(case: Case, statistic: QuantileStatistic, table: pa.Table, regions: int) -> Floats:
    values, margins = by_region(table, "value", regions), by_region(table, "margin", regions)
    # The widest margin is the nearest that a reader gets to the noisy count.
    return np.column_stack([_surplus(case, statistic, values), margins.max(axis=1), values])


def _joint() -> list[Case]:
    case, box_plot = partial(Case, "joint"), _quantiles(max_margin=100)
    median = _quantiles(quantiles=[0.5], digits=9, max_margin=100)
    by_agent = [median[0] | {"sum_per": "agent"}]
    two_rounds = _quantiles(quantiles=[step / 12 for step in range(1, 12)], max_margin=100)
    tie = {"value": np.full(40, _TIED)}
    spaced = {"value": np.concatenate([prices(400)["value"], np.full(600, 500_000), np.full(1000, _TIED)])}
    large = {"value": np.concatenate([np.zeros(4000), np.full(6, _TIED), np.full(4000, HIGHEST)])}
    return [
        case("an outlier", box_plot, prices(100), 1200),
        case("an outlier, 11 quantiles", two_rounds, prices(100), 300),
        case("a heavy tie", median, tie, 8000, QUARTER_NOISE, control=True),
        case("a heavy tie, with δ", median, tie, 1200, delta=DELTA),
        case("ties far apart", box_plot, spaced, 1200, value=500_000),
        case("a tie in a large region", median, large, 3000, QUARTER_NOISE),
        case("a unit with many rows", by_agent, tie, 1200, NO_WEIGHTING, control=True, rows=300),
        case("a unit in many regions", median, tie, 120, PER_REGION, regions=40),
        case("an empty region", _quantiles(quantiles=[0.5], overall_share=0.5), prices(0), 400),
    ]


def _borrowed() -> list[Case]:
    """The cases for `borrow`. They need no parent and no past, since the candidates are public either way."""
    case, tie = partial(Case, "borrowed"), {"value": np.full(40, _TIED)}
    median = _quantiles(quantiles=[0.5], digits=9, borrow=True)
    return [
        case("a heavy tie", median, tie, 2400, QUARTER_NOISE),
        case("an outlier", _quantiles(borrow=True), prices(60), 400),
        case("with candidates or without", _quantiles(borrow=True), prices(228), 400),
    ]


def _sampled() -> list[Case]:
    return [Case("sampled", "an outlier", _quantiles(method="sampled"), prices(100), 160, control=True)]


def _quantiles(**keys: Any) -> Statistics:
    return [{"kind": "quantiles", "value": "value", "bounds": [0, HIGHEST], **keys}]


def _surplus(case: Case, statistic: QuantileStatistic, values: Floats) -> Floats:
    """How many more of the others than its share lie in the gap between quantiles that holds the unit.

    The unit raises the joint mechanism's score only if that gap is full, so the likelihood ratio turns on this.
    """
    others, grid = np.sort(case.others["value"]), statistic.grid()
    others = grid.values(grid.cells(others))
    ranks = (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / 2
    gaps = np.diff(ranks - len(others) * np.array(statistic.quantiles), prepend=0, append=0)
    return np.asarray(gaps[np.arange(len(values)), (values < case.value).sum(axis=1)])
