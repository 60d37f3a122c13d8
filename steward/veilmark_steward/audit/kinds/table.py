"""The audit's cases for tables, and what it looks at in their results."""

from bisect import bisect_left
from fractions import Fraction
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Floats
from veilmark_steward.audit.cases import (
    DELTA,
    NO_WEIGHTING,
    PER_REGION,
    QUARTER_NOISE,
    Case,
    Columns,
    Statistics,
    by_region,
)
from veilmark_store.spec.table import TableStatistic

_COLUMNS_WATCHED = 3


def cases() -> list[Case]:
    return [*_auto(), *_measured_first(), *_paper(), *_graphical()]


def features(case: Case, statistic: TableStatistic, table: pa.Table, regions: int) -> Floats:
    """The total, each marginal's cell that holds the unit and its lead over the mean, and what was measured there."""
    if case.table:
        answers = by_region(table, "value", regions)
        return np.column_stack([answers, answers.sum(axis=1)])
    counts, margins = by_region(table, "count", regions), by_region(table, "margin", regions)
    labels = table.slice(0, counts.shape[1])
    firsts = {name: categories[0] for name, categories in statistic.labels.items()}
    cells = {name: np.array(labels[name].to_pylist(), dtype=object) for name in list(firsts)[:_COLUMNS_WATCHED]}
    columns = [counts.sum(axis=1)]
    for names in (names for order in range(len(cells)) for names in combinations(cells, order + 1)):
        held = np.all([cells[name] == firsts[name] for name in names], axis=0)
        if held.any():
            own = counts[:, held].sum(axis=1)
            columns += [own, own - columns[0] * held.mean(), margins[:, held.argmax()]]
    return np.column_stack(columns)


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


def _measured_first() -> list[Case]:
    """The cases for direct sums and means, a thresholded marginal, and survey weights."""
    case = partial(Case, "auto")
    leads = {name: {"coefficients": {name: [1, *[-1] * 7]}} for name in ("a", "b", "c")}
    sums = _table(8, 8, 8, rounds=1, queries=leads)
    means = _table(8, 8, 8, rounds=1, queries={name: query | {"mean": True} for name, query in leads.items()})
    sparse = _table(16, 16, rounds=1, measure=[["a", "b"]], never=[{"a": 15, "b": {"first": 1}}])
    paired = np.repeat(np.arange(12), 40)
    weighted = _table(2, 2, row_weight={"column": "value", "max": 50})
    surveyed = _scattered(200, weighted) | {"value": np.linspace(1, 50, 200)}
    return [
        case("direct sums", sums, _scattered(400, sums), 600, QUARTER_NOISE, table="queries"),
        case("direct means, with δ", means, _scattered(600, means), 300, delta=DELTA, table="queries"),
        case("a sparse marginal", sparse, {"a": paired, "b": paired}, 150),
        case("a survey weight beyond its limit", weighted, surveyed, 2000, QUARTER_NOISE),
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


def _table(*shape: int, **keys: Any) -> Statistics:
    names = ["a", "b", "c", *(f"column_{number}" for number in range(4, len(shape) + 1))]
    columns = {name: list(range(size)) for name, size in zip(names, shape, strict=False)}
    return [{"kind": "mwem", "columns": columns, **keys}]


def _scattered(rows: int, table: Statistics) -> Columns:
    simulation = np.random.default_rng(0)  # it makes up data, and adds no privacy noise
    return {name: simulation.integers(len(categories), size=rows) for name, categories in table[0]["columns"].items()}


def _weight_at_switch(table: Statistics) -> int:
    """The total weight from which `auto` measures the whole table. Its choice must follow the noisy total alone."""
    statistic, budget = TableStatistic.model_validate({"name": "table", **table[0]}), Budget(Fraction(1))
    return bisect_left(range(10**5), True, key=lambda weight: statistic.expected_margin(weight, budget) is not None) - 1
