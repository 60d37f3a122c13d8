"""The audit's cases for "auto": the first round's measurements, and the draws at a cap chosen after prepare."""

from fractions import Fraction
from functools import partial

import numpy as np

from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.first_round import measure_for_quantiles
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.calibration.totals import count_units
from veilmark_engine.curator import Curator
from veilmark_engine.weights import Floats
from veilmark_steward.audit.cases import DELTA, HIGHEST, OTHER_CAP, PER_REGION, QUARTER_NOISE, Case, Statistics, prices
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_store.spec.release import AnyStatistic

_OCTAVES = 10  # that a case's unit can reach


def cases() -> list[Case]:
    case, quantiles = partial(Case, "calibration"), {"kind": "quantiles", "value": "value", "max_weight": "auto"}
    count: Statistics = [{"kind": "count", "max_weight": "auto"}]
    bounded: Statistics = [quantiles | {"bounds": [0, HIGHEST], "digits": 2}]
    every_step: Statistics = [quantiles | {"bounds": "auto", "quantiles": [0.5], "digits": 2}]
    twelve = Calibration(12)
    return [
        case("units by size", count, prices(50), 3000, QUARTER_NOISE, control=True, rows=300),
        case("units by size, with δ", count, prices(50), 1200, delta=DELTA),
        case("a unit in many regions", count, prices(50), 1200, PER_REGION, regions=4),
        case("units by size and value", bounded, prices(50), 1200, QUARTER_NOISE, rows=300),
        case("a range, a cut and a spread", every_step, prices(0), 600, QUARTER_NOISE),
        case(
            "a unit above the chosen cap", count, prices(50), 15_000, OTHER_CAP, control=True, rows=300, chosen=twelve
        ),
        case("a unit at the chosen cap", count, prices(50), 15_000, rows=3, regions=4, chosen=twelve),
    ]


def features(statistic: AnyStatistic, pooled: Pooled, budget: Budget) -> Floats:
    """What one first round measures."""
    curator = Curator(pooled, budget)
    if not isinstance(statistic, QuantileStatistic):
        return count_units(curator, Pooled.by_octave, Fraction(1))[:_OCTAVES]
    measured = measure_for_quantiles(curator, statistic.grid(), statistic.calibration_steps(weighed=True))
    assert measured.units is not None
    range_ends = np.arcsinh(measured.likely or (0, 0))
    return np.array(
        [*range_ends, measured.cut, *measured.quartiles, *measured.units[:, :_OCTAVES].ravel()], dtype=np.float64
    )
