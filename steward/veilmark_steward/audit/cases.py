"""Pairs of neighbouring datasets chosen to be hard, and the release that is drawn from each pair."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.curator import Curator
from veilmark_engine.weights import Floats
from veilmark_store.spec.statistic import DEFAULT_MAX_WEIGHT

Columns = dict[str, NDArray[Any]]
Statistics = list[dict[str, Any]]  # as a spec writes them, without their names

QUARTER_NOISE, NO_WEIGHTING, PER_REGION = "quarter-noise", "no-weighting", "weights-per-region"
SPLIT_UNIT, OTHER_CAP = "split-unit", "other-cap"
DELTA = Fraction(1, 10**6)
HIGHEST = 10**6


@dataclass(frozen=True, eq=False)
class Case:
    """Every region holds the `others`, each a unit of one row. The larger dataset has one more unit.

    That unit has `rows` rows in every region, all at `value` and in the first category of every column.
    """

    mechanism: str
    name: str
    statistics: Statistics
    others: Columns
    draws: int  # that are counted, on each dataset
    exposes: str | None = None  # the planted fault that shows best here
    control: bool = False  # that fault shows here so soon that every whole audit plants it
    rows: int = DEFAULT_MAX_WEIGHT
    value: float = HIGHEST
    regions: int = 1
    tiers: tuple[Fraction, ...] = (Fraction(1),)
    delta: Fraction = Fraction(0)
    table: str = ""  # which of the statistic's tables is watched
    # For a panel, the added unit's rows. Then `others` has a column `unit`, and `own` a column `piece` that splits it.
    own: Columns | None = None
    # With "auto", a case audits one round: the draws as if this had been chosen or, with none, the first round.
    chosen: Calibration | None = None
    step: Callable[[Curator[Pooled], Any], Any] | None = None  # one step of the first round alone, given the statistic
    large_units: str = "weigh"

    @property
    def is_exact(self) -> bool:
        return self.mechanism != "sampled"


def prices(rows: int) -> Columns:
    return {"value": np.geomspace(20_000, 200_000, rows).round()}


def by_region(table: pa.Table, column: str, regions: int) -> Floats:
    """A published column as one row for each region, with -1 for a withheld value or a missing margin."""
    return np.asarray(table[column].fill_null(-1).to_numpy()).reshape(regions, -1)
