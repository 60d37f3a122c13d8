"""The audit's cases for `large_units = "scale"`. Each unit has just `max_weight` rows, so the stated ε must hold."""

from fractions import Fraction
from functools import partial

from veilmark_engine.calibration.result import Calibration
from veilmark_engine.totals.first_round import count_signs
from veilmark_steward.audit.cases import DELTA, HIGHEST, QUARTER_NOISE, Case, Statistics, prices

_ROWS = 12


def cases() -> list[Case]:
    case = partial(Case, "scaled", large_units="scale", rows=_ROWS)
    count: Statistics = [{"kind": "count", "max_weight": _ROWS}]
    total: Statistics = [{"kind": "sum", "value": "value", "max_weight": _ROWS}]
    return [
        case("a count", count, prices(50), 6000, QUARTER_NOISE, control=True),
        case("a count in many regions, with δ", count, prices(50), 3000, rows=3, regions=4, delta=DELTA),
        case("a sum of huge values", total, prices(50), 6000, QUARTER_NOISE, chosen=Calibration(HIGHEST / 100)),
        case(
            "a first round",
            total,
            prices(0),
            600,
            QUARTER_NOISE,
            step=lambda curator, _: count_signs(curator, Fraction(1)),
        ),
    ]
