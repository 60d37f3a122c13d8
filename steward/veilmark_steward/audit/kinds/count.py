"""The audit's cases for counts, and what it looks at in their results."""

from fractions import Fraction
from functools import partial

import pyarrow as pa

from veilmark_engine.weights import Floats
from veilmark_steward.audit.cases import (
    DELTA,
    NO_WEIGHTING,
    PER_REGION,
    QUARTER_NOISE,
    Case,
    Statistics,
    by_region,
    prices,
)
from veilmark_store.spec.count import CountStatistic


def cases() -> list[Case]:
    case, count = partial(Case, "count"), [{"kind": "count"}]
    shared: Statistics = [{"kind": "count", "share": 3}, {"kind": "count", "per": "agent"}]
    return [
        case("an empty region", count, prices(0), 50_000, QUARTER_NOISE, control=True),
        case("an empty region, with δ", count, prices(0), 30_000, QUARTER_NOISE, control=True, delta=DELTA),
        case("a unit with many rows", count, prices(50), 30_000, NO_WEIGHTING, control=True, rows=300),
        case("a unit in many regions", count, prices(50), 15_000, PER_REGION, control=True, regions=4),
        case("two statistics, two tiers", shared, prices(50), 15_000, tiers=(Fraction(1, 4), Fraction(3, 4))),
    ]


def features(case: Case, statistic: CountStatistic, table: pa.Table, regions: int) -> Floats:
    return by_region(table, "count", regions)
