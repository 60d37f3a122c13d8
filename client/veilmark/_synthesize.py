"""Synthetic rows from a data frame, however many columns it has."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from veilmark_engine import graphical, noise
from veilmark_engine.accounting import Budget, Number
from veilmark_engine.calibration import shares
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.totals import calibrate_totals
from veilmark_engine.curator import Curator
from veilmark_engine.errors import BadInput
from veilmark_engine.graphical.counting import code_type
from veilmark_engine.graphical.workload import Workload
from veilmark_engine.mwem.queries import Axes, Shape
from veilmark_engine.mwem.rules import Mask, Rule
from veilmark_engine.weights import TICKS, Histogram, Ints, row_ticks
from veilmark_worker.reading.frames import category_codes, rows_of_unit

_MAX_WEIGHT = 1_000_000
_MAX_VALUES = 1_000_000_000  # rows × columns of the result
_ROWS_WHEN_UNSURE = 10_000


@dataclass(frozen=True)
class Synthesis:
    """`rows` has the domain's columns and values, in random order."""

    rows: pd.DataFrame
    max_weight: int = 1  # as stated or as chosen


def synthesize(
    frame: pd.DataFrame,
    domain: Mapping[Any, int | Collection[Any]],
    *,
    epsilon: Number,
    delta: Number = 0,
    marginals: int | Sequence[Sequence[Hashable]] = 2,
    unit: Hashable | None = None,
    max_weight: int | Literal["auto"] = "auto",
    rows: int | None = None,
    measure: Sequence[Sequence[Hashable]] = (),
    never: Sequence[Mapping[Any, Any]] = (),
) -> Synthesis:
    """Draw synthetic rows that resemble `frame` on the given marginals, under (ε, δ)-differential privacy.

    This keeps no ledger and withholds nothing: each call spends `epsilon` again. `veilmark.run` keeps one.

    Args:
        frame: The confidential rows. A row with a value outside the domain, or with no unit, counts nowhere.
        domain: For each column, its size (the values are then 0 to size − 1) or its values, where None stands for a
            missing value. It must be public: a domain that is read off the data gives the data away.
        marginals: All marginals up to this order, or a list of column lists.
        unit: The column that names who is protected. Without it, each row is its own unit.
        max_weight: With `unit`, each of a unit's m rows weighs min(1, max_weight / m), so large units count for less.
            "auto" spends a tenth of the budget on the cap that comes closest to the plain counts.
        rows: How many rows to draw. By default, as many as the noisy total weight.
        measure: Column lists whose marginals are always measured.
        never: Combinations that cannot occur, such as `[{"age": range(15), "married": [True]}]`. They must be public.
            No synthetic row has one, and a row of `frame` that has one counts nowhere.
    """
    budget = Budget.of(epsilon, delta)
    _check_columns(frame, domain, unit)
    shape = tuple(_size(name, values) for name, values in domain.items())
    workload = _workload(marginals, list(domain))
    graphical.check_workload(shape, workload)
    categories = {name: _listed(values) for name, values in domain.items()}
    measured, rules = _measured(measure, list(domain), shape), _rules(never, categories)
    graphical.check_required(shape, measured, rules)
    is_auto = isinstance(max_weight, str) and max_weight == "auto"
    cap = 1 if is_auto else _whole(max_weight, "max_weight", 1, _MAX_WEIGHT)
    most_rows = _MAX_VALUES // len(shape)
    rows = None if rows is None else _whole(rows, "rows", 0, most_rows)

    cells, sizes = _counted_rows(frame, categories, unit, rules)
    if unit is None:
        cap = 1
    elif is_auto:
        cap, budget = _chosen_cap(sizes, shape, budget)
    histogram = Histogram.of(cells, row_ticks(sizes, cap))
    model = graphical.fit(histogram, shape, workload, TICKS * cap, budget, measure=measured, never=rules)
    if rows is None:
        # At a tiny ε the total is mostly noise, and could ask for billions of rows.
        is_sure = model.total > 10 * model.total_deviation
        rows = min(round(model.total), most_rows if is_sure else _ROWS_WHEN_UNSURE)
    drawn = zip(categories.items(), model.sample(rows).T, strict=True)
    columns = {name: _typed(values).take(codes) for (name, values), codes in drawn}
    return Synthesis(pd.DataFrame(columns, copy=False), cap)


def _check_columns(frame: pd.DataFrame, domain: Mapping[Any, Any], unit: Hashable | None) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise BadInput(f"frame must be a pandas DataFrame, not {type(frame).__name__}")
    if not isinstance(domain, Mapping) or not domain:
        raise BadInput("domain must map each column to its size or its values, such as {'sex': ['F', 'M'], 'age': 100}")
    if not isinstance(unit, Hashable):
        raise BadInput("unit must name one column")
    present: Counter[Hashable] = Counter(frame.columns)
    for name in [*domain] if unit is None else [*domain, unit]:
        if not present[name] and isinstance(frame.columns, pd.MultiIndex):
            raise BadInput(f"the frame has no column {name!r}; its columns are a MultiIndex, so name each by its tuple")
        if present[name] != 1:
            raise BadInput(f"the frame has {'more than one' if present[name] else 'no'} column {name!r}")


def _whole(number: Any, name: str, least: int, most: int) -> int:
    if isinstance(number, bool) or not isinstance(number, Integral) or not least <= int(number) <= most:
        raise BadInput(f"{name} must be a whole number from {least:,} to {most:,}, not {number!r}")
    return int(number)


def _size(name: Hashable, values: Any) -> int:
    if isinstance(values, Integral) and not isinstance(values, bool) and int(values) > 0:
        return int(values)
    if _is_list(values) and len(values):
        return len(values)
    raise BadInput(f"the domain of {name!r} must be a size above 0 or a list of values, not {values!r}")


def _listed(values: Any) -> list[Any]:
    if isinstance(values, pd.Series | pd.Index) and values.dtype == np.float32:
        return list(values.to_numpy())  # pandas itself would widen 0.1 to 0.10000000149
    return list(range(int(values)) if isinstance(values, Integral) else values)


def _typed(values: list[Any]) -> Any:
    """The values as an array. Beside a missing value, pandas would turn whole numbers into floats."""
    column = pd.Series(values, dtype=object)
    return (column if column.isna().any() else pd.Series(values)).array


def _workload(marginals: Any, names: list[Hashable]) -> Workload:
    if isinstance(marginals, Integral) and not isinstance(marginals, bool):
        return int(marginals)
    return _column_lists(marginals, names, "marginals", "an order, such as 2, or ")


def _measured(measure: Any, names: list[Hashable], shape: Shape) -> list[Axes]:
    if listed := _column_lists(measure, names, "measure"):
        graphical.check_workload(shape, listed)
    return sorted({tuple(sorted(axes)) for axes in listed})


def _rules(never: Any, categories: dict[Any, list[Any]]) -> list[Rule]:
    if not _is_list(never) or not all(isinstance(rule, Mapping) and rule for rule in never):
        raise BadInput("never must be a list of rules, such as [{'age': range(15), 'married': [True]}]")

    def axis_and_mask(name: Hashable, given: Any) -> tuple[int, Mask]:
        if name not in categories:
            raise BadInput(f"never names {name!r}, which is not in the domain")
        values = list(given) if _is_list(given) else [given]
        (codes,) = category_codes([(name, pd.Series(values, dtype=object), categories[name])])
        if (codes < 0).any():
            raise BadInput(f"never names {values[int(codes.argmin())]!r}, which is not in the domain of {name!r}")
        return list(categories).index(name), np.isin(np.arange(len(categories[name])), codes)

    return [dict(axis_and_mask(*each) for each in rule.items()) for rule in never]


def _column_lists(marginals: Any, names: list[Hashable], key: str, other_form: str = "") -> list[Axes]:
    if not _is_list(marginals) or not all(_is_list(columns) for columns in marginals):
        raise BadInput(f"{key} must be {other_form}a list of column lists, such as [['age', 'sex']]")
    axis_of = {name: axis for axis, name in enumerate(names)}
    for name in (name for columns in marginals for name in columns):
        if not isinstance(name, Hashable) or name not in axis_of:
            raise BadInput(f"{key} names {name!r}, which is not in the domain")
    return [tuple(axis_of[name] for name in columns) for columns in marginals]


def _is_list(given: Any) -> bool:
    return isinstance(given, Collection) and not isinstance(given, str | bytes | Mapping)


def _counted_rows(
    frame: pd.DataFrame, categories: dict[Any, list[Any]], unit: Hashable | None, never: list[Rule]
) -> tuple[Ints, Ints]:
    """The codes of each row that counts, and how many such rows its unit has."""
    shape = tuple(map(len, categories.values()))
    codes = np.empty((len(shape), len(frame)), dtype=code_type(shape))
    for axis, column in enumerate(category_codes((name, frame[name], values) for name, values in categories.items())):
        codes[axis] = column
    counted = codes.min(axis=0) >= 0
    for rule in never:
        counted &= ~np.all([mask[codes[axis]] for axis, mask in rule.items()], axis=0)
    sizes = np.ones(counted.sum(), np.int64) if unit is None else rows_of_unit(frame[unit], counted)
    counted[counted] = sizes > 0
    return codes[:, counted].T, sizes[sizes > 0]


def _chosen_cap(sizes: Ints, shape: tuple[int, ...], budget: Budget) -> tuple[int, Budget]:
    """The cap that suits a typical pair of columns, and the budget that is left."""
    left = budget.share(1 - shares.FOR_TABLES)
    # The model measures about one pair for each column.
    cells, pairs = min(math.prod(shape), float(np.median(shape)) ** 2), max(1, len(shape) - 1)
    all_noise = cells * noise.deviation(1, left.share(Fraction(1, pairs))) / 2**0.5
    curator = Curator(Pooled.of_rows(None, sizes, sizes), budget)
    return int(calibrate_totals(curator, Pooled.by_octave, shares.FOR_TABLES, noise=all_noise).cap), left
