"""A statistic of `kind = "quantiles"`."""

from typing import Literal

from veilmark_store.spec.fields import ColumnName
from veilmark_store.spec.statistic import Statistic


class QuantileStatistic(Statistic):
    kind: Literal["quantiles"]
    value: ColumnName
    sum_per: ColumnName | None = None
    zeros: Literal["keep", "drop"] = "keep"
    bounds: tuple[float, float]
    quantiles: tuple[float, ...] = (0.05, 0.25, 0.5, 0.75, 0.95)
