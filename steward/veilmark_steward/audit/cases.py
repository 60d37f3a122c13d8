"""Pairs of neighbouring datasets chosen to be hard, and the release that is drawn from each pair."""

from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.accounting import Budget
from veilmark_store.spec.statistic import DEFAULT_MAX_WEIGHT
from veilmark_store.spec.table import TableStatistic

Columns = dict[str, NDArray[Any]]
Statistics = list[dict[str, Any]]  # as a spec writes them, without their names

QUARTER_NOISE, NO_WEIGHTING, PER_REGION = "quarter-noise", "no-weighting", "weights-per-region"
DELTA = Fraction(1, 10**6)
_HIGHEST = 10**6
# The prior gives almost nothing to a value that is not round, so most draws fall to one side of this tie.
_TIED = 654_321.09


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
    value: float = _HIGHEST
    regions: int = 1
    tiers: tuple[Fraction, ...] = (Fraction(1),)
    delta: Fraction = Fraction(0)

    @property
    def is_exact(self) -> bool:
        return self.mechanism != "sampled"


def all_cases() -> list[Case]:
    return [*_joint(), *_auto(), *_paper(), *_graphical(), *_count(), *_sampled()]


def _joint() -> list[Case]:
    case, box_plot = partial(Case, "joint"), _quantiles(max_margin=100)
    median = _quantiles(quantiles=[0.5], digits=9, max_margin=100)
    by_agent = [median[0] | {"sum_per": "agent"}]
    two_rounds = _quantiles(quantiles=[step / 12 for step in range(1, 12)], max_margin=100)
    tie = {"value": np.full(40, _TIED)}
    spaced = {"value": np.concatenate([_prices(400)["value"], np.full(600, 500_000), np.full(1000, _TIED)])}
    large = {"value": np.concatenate([np.zeros(4000), np.full(6, _TIED), np.full(4000, _HIGHEST)])}
    return [
        case("an outlier", box_plot, _prices(100), 1200),
        case("an outlier, 11 quantiles", two_rounds, _prices(100), 300),
        case("a heavy tie", median, tie, 8000, QUARTER_NOISE, control=True),
        case("a heavy tie, with δ", median, tie, 1200, delta=DELTA),
        case("ties far apart", box_plot, spaced, 1200, value=500_000),
        case("a tie in a large region", median, large, 3000, QUARTER_NOISE),
        case("a unit with many rows", by_agent, tie, 1200, NO_WEIGHTING, control=True, rows=300),
        case("a unit in many regions", median, tie, 120, PER_REGION, regions=40),
        case("an empty region", _quantiles(quantiles=[0.5], overall_share=0.5), _prices(0), 400),
    ]


def _auto() -> list[Case]:
    case, whole = partial(Case, "auto"), _table(2, 2)
    separate, selected = _table(6, 6, 4, marginals=1), _table(6, 6, 4, rounds=2)
    return [
        case("an empty region", whole, _scattered(0, whole), 4000, QUARTER_NOISE, control=True),
        case("a unit with many rows", whole, _scattered(200, whole), 3000, NO_WEIGHTING, control=True, rows=300),
        case("a unit in many regions", whole, _scattered(200, whole), 400, PER_REGION, regions=12),
        case("the whole table, with δ", whole, _scattered(400, whole), 3000, delta=DELTA),
        case("separate marginals", separate, _scattered(2000, separate), 400),
        case("selected marginals", selected, _scattered(300, selected), 1200),
        case("selected marginals, with δ", selected, _scattered(300, selected), 300, delta=DELTA),
        case("whole or selected", selected, _scattered(_weight_at_switch(selected), selected), 400),
    ]


def _paper() -> list[Case]:
    case, plain = partial(Case, "paper"), _table(2, 2, method="paper", rounds=3)
    replayed = _table(2, 2, method="paper", rounds=4, replay=True)
    leads = {name: {"coefficients": {name: [1, -1]}} for name in ("a", "b")}
    rivals = _table(2, 2, method="paper", rounds=2, marginals=0, queries=leads)
    # The first category leads by 20 in a and trails by 28 in b, so the unit tips the selection from b towards a.
    a, b = np.divmod(np.repeat(np.arange(4), [248, 262, 238, 252]), 2)
    return [
        case("two rival queries", rivals, {"a": a, "b": b}, 2400, QUARTER_NOISE),
        case("a unit with many rows", replayed, _scattered(1000, plain), 400, NO_WEIGHTING, control=True, rows=300),
        case("an empty region, with δ", plain, _scattered(0, plain), 400, delta=DELTA),
    ]


def _graphical() -> list[Case]:
    case, pair = partial(Case, "graphical"), _table(2, 2, 30, 30, 30, marginals=[["a", "b"]])
    forest = _table(2, 2, 2, *[1] * 30, marginals=[["a", "b"], ["b", "c"]])
    columns = _table(47, 47, 47, marginals=1)
    return [
        case("single columns", columns, _scattered(2000, columns), 1200, QUARTER_NOISE),
        case("selected marginals", pair, _scattered(150, pair), 150),
        case("a unit with many rows", pair, _scattered(150, pair), 120, NO_WEIGHTING, rows=300),
        case("a forest, with δ", forest, _scattered(150, forest), 120, delta=DELTA),
        case("an empty region", pair, _scattered(0, pair), 120),
    ]


def _count() -> list[Case]:
    case, count = partial(Case, "count"), [{"kind": "count"}]
    shared: Statistics = [{"kind": "count", "share": 3}, {"kind": "count", "per": "agent"}]
    return [
        case("an empty region", count, _prices(0), 50_000, QUARTER_NOISE, control=True),
        case("an empty region, with δ", count, _prices(0), 30_000, QUARTER_NOISE, control=True, delta=DELTA),
        case("a unit with many rows", count, _prices(50), 30_000, NO_WEIGHTING, control=True, rows=300),
        case("a unit in many regions", count, _prices(50), 15_000, PER_REGION, control=True, regions=4),
        case("two statistics, two tiers", shared, _prices(50), 15_000, tiers=(Fraction(1, 4), Fraction(3, 4))),
    ]


def _sampled() -> list[Case]:
    return [Case("sampled", "an outlier", _quantiles(method="sampled"), _prices(100), 160, control=True)]


def _quantiles(**keys: Any) -> Statistics:
    return [{"kind": "quantiles", "value": "value", "bounds": [0, _HIGHEST], **keys}]


def _table(*shape: int, **keys: Any) -> Statistics:
    names = ["a", "b", "c", *(f"column_{number}" for number in range(4, len(shape) + 1))]
    columns = {name: list(range(size)) for name, size in zip(names, shape, strict=False)}
    return [{"kind": "mwem", "columns": columns, **keys}]


def _prices(rows: int) -> Columns:
    return {"value": np.geomspace(20_000, 200_000, rows).round()}


def _scattered(rows: int, table: Statistics) -> Columns:
    simulation = np.random.default_rng(0)  # it makes up data, and adds no privacy noise
    return {name: simulation.integers(len(categories), size=rows) for name, categories in table[0]["columns"].items()}


def _weight_at_switch(table: Statistics) -> int:
    """The total weight from which `auto` measures the whole table. Its choice must follow the noisy total alone."""
    statistic, budget = TableStatistic.model_validate({"name": "table", **table[0]}), Budget(Fraction(1))
    return bisect_left(range(10**5), True, key=lambda weight: statistic.expected_margin(weight, budget) is not None) - 1
