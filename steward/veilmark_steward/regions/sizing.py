"""How much a region must count to carry a spec's box plots."""

import math
from dataclasses import dataclass
from typing import TypeVar

import pandas as pd

from veilmark_engine.calibration.result import Calibration
from veilmark_engine.errors import BadInput
from veilmark_store.spec import Release
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_store.spec.statistic import DEFAULT_MAX_WEIGHT, Statistic

Sized = TypeVar("Sized", bound=Statistic)

# A chain's offices share one unit's weight, and a directory lists offices that have no rows in the data.
OFFICE_WEIGHT = 0.5


@dataclass(frozen=True)
class Need:
    """The statistic and tier that need the most weight in a region."""

    statistic: QuantileStatistic
    epsilon: str
    weight: float

    def minimum(self, weight_per_count: float) -> int:
        return max(1, math.ceil(self.weight / weight_per_count))


def box_plots(release: Release) -> list[QuantileStatistic]:
    return [statistic for statistic in release.statistics if isinstance(statistic, QuantileStatistic)]


def _sized(release: Release, statistic: Sized) -> Sized:
    """The statistic with "auto" replaced by the default cap, since regions are made before any cap is chosen."""
    return statistic.with_calibration(Calibration(DEFAULT_MAX_WEIGHT if release.weighs_rows else 1))


def greatest_need(release: Release) -> Need:
    needs = [
        Need(
            statistic, decimal_text(tier), _sized(release, statistic).weight_needed(release.budget_for(tier, statistic))
        )
        for statistic in box_plots(release)
        for tier in release.epsilon
    ]
    if not needs:
        raise BadInput(f"--spec sizes regions for box plots, and {release.name!r} has none; give --minimum")
    return max(needs, key=lambda need: need.weight)


def least_max_weight(release: Release) -> int:
    """The smallest `max_weight` among the spec's box plots, or among all its statistics if it has none."""
    return int(min(_sized(release, statistic).max_weight for statistic in box_plots(release) or release.statistics))


def weighed(rows: pd.DataFrame, max_weight: int) -> "pd.Series[float]":
    """A directory's counts as a run would weigh them: one unit's add up to `max_weight` at most."""
    of_unit = rows["count"].groupby(rows["unit"]).transform("sum").fillna(rows["count"])
    return rows["count"] * max_weight / of_unit.clip(lower=max_weight)
