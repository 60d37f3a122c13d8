"""The audit's cases for sums, means and ratios: their draws, and each step of their first round by itself."""

from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa

from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.curator import Curator
from veilmark_engine.totals import first_round
from veilmark_engine.weights import Floats
from veilmark_steward.audit.cases import (
    DELTA,
    HIGHEST,
    NO_WEIGHTING,
    PER_REGION,
    QUARTER_NOISE,
    Case,
    Statistics,
    prices,
)
from veilmark_store.spec.totals import MeanStatistic, TotalStatistic
from veilmark_worker.kinds.totals.tables import parts_of

_WHOLE = Fraction(1)
_OCTAVES = slice(49, 62)  # that a case's unit can reach

_SUM: Statistics = [{"kind": "sum", "value": "value"}]
_MEAN: Statistics = [{"kind": "mean", "value": "value"}]
_RATIO: Statistics = [{"kind": "ratio", "value": "value", "over": "value"}]


def cases() -> list[Case]:
    return [*_draws(), *_first_round()]


def features(case: Case, statistic: TotalStatistic, table: pa.Table, regions: int) -> Floats:
    """The noisy parts, which tell more than the published figure does, and their sum."""
    parts = parts_of(table)
    return np.column_stack([*parts, parts.sum(axis=0)])


def _draws() -> list[Case]:
    total = partial(Case, "sum", chosen=Calibration(HIGHEST))
    mean = partial(Case, "mean", chosen=Calibration(3, bounds=(0, HIGHEST / 2)))
    ratio = partial(Case, "ratio", chosen=Calibration(HIGHEST, over_cap=HIGHEST))
    stated = [_MEAN[0] | {"max_weight": 3}]
    return [
        total("a huge value", _SUM, prices(50), 6000, QUARTER_NOISE, control=True, value=1e17),
        total("a huge loss, with δ", _SUM, prices(50), 6000, value=-1e12, delta=DELTA),
        total("a unit in many regions", _SUM, prices(50), 3000, PER_REGION, regions=4),
        mean("an outlier", _MEAN, prices(50), 6000, QUARTER_NOISE, control=True),
        mean("a unit with many rows", stated, prices(50), 3000, NO_WEIGHTING, rows=300),
        ratio("a unit with many rows", _RATIO, prices(50), 6000, QUARTER_NOISE, control=True, rows=300),
        ratio("a unit in many regions", _RATIO, prices(50), 3000, PER_REGION, regions=4),
    ]


def _first_round() -> list[Case]:
    def case(mechanism: str, name: str, statistics: Statistics, step: object) -> Case:
        assert callable(step)
        return Case(mechanism, name, statistics, prices(0), 600, QUARTER_NOISE, rows=300, step=step)

    def magnitudes(curator: Curator[Pooled], statistic: MeanStatistic) -> Floats:
        return first_round.count_magnitudes(curator, _WHOLE, statistic.grid(), 3)[0, _OCTAVES]

    return [
        case("sum", "units by sign", _SUM, lambda curator, _: first_round.count_signs(curator, _WHOLE)),
        case("sum", "units by size", _SUM, lambda curator, _: first_round.count_sizes(curator, _WHOLE)[_OCTAVES]),
        case("mean", "weight by magnitude", _MEAN, magnitudes),
        case(
            "ratio", "a typical ratio", _RATIO, lambda curator, _: abs(first_round.draw_quotient(curator, _WHOLE) - 1)
        ),
        case("ratio", "a typical distance", _RATIO, lambda curator, _: first_round.draw_distance(curator, _WHOLE, 1)),
        case(
            "ratio",
            "units by size and ratio",
            _RATIO,
            lambda curator, _: first_round.count_by_quotient(curator, _WHOLE, 1, 1)[0, _OCTAVES],
        ),
    ]
