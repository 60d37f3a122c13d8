"""A statistic of `kind = "count"`."""

import math
from fractions import Fraction
from typing import ClassVar, Literal

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration import shares
from veilmark_store.spec.fields import ColumnName
from veilmark_store.spec.statistic import Statistic

_NORMAL_90 = 1.6449


class CountStatistic(Statistic):
    takes_by: ClassVar[bool] = True
    share_for_auto: ClassVar[Fraction] = shares.FOR_COUNTS

    kind: Literal["count"]
    per: ColumnName | None = None

    @property
    def mechanism(self) -> str:
        return "noisy_count/v1"

    @property
    def entity(self) -> str | None:
        return self.per

    def describe(self) -> list[str]:
        counted = f"distinct values of {self.per}" if self.per else "rows"
        return [f"The weighted number of {counted} in each region, with discrete Laplace or Gaussian noise added."]

    def seconds_per_region(self) -> float:
        return 1e-4

    def expected_margin(self, weight: float, budget: Budget) -> float:
        """The distance that the noise stays within nine times in ten, whatever the region's weight."""
        return self.max_weight / float(budget.pure_epsilon) * (_NORMAL_90 if budget.zcdp else math.log(10))
