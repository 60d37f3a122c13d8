"""`veilmark.mwem`: a synthetic table from an array of counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from veilmark_engine.accounting import Budget, Number
from veilmark_engine.errors import BadInput
from veilmark_engine.mwem import Method, Query, Table, Workload, fit, synthetic_rows
from veilmark_engine.mwem.queries import Axes, Shape
from veilmark_engine.weights import Floats, Ints

_MAX_TOTAL = 2**53
_MAX_COEFFICIENT = 1e15
_MAX_ROWS = 10_000_000


@dataclass(frozen=True, eq=False)
class SyntheticTable:
    """`counts` and their 90% `margins`; one of `answers` and `answer_margins` for each of `queries`.

    A margin is NaN where its figure comes from the model alone.
    """

    counts: Floats
    margins: Floats
    answers: Floats
    answer_margins: Floats

    def sample(self, rows: int | None = None) -> Ints:
        """Synthetic rows of category codes, at no further cost: by default as many as the counts add up to."""
        if rows is None:
            rows = min(round(float(self.counts.sum())), _MAX_ROWS)
        if not _is_whole(rows) or not 0 <= rows <= _MAX_ROWS:
            raise BadInput(f"rows must be a whole number from 0 to {_MAX_ROWS:,}, not {rows!r}")
        return synthetic_rows(self.counts, int(rows))


def mwem(
    counts: ArrayLike,
    *,
    epsilon: Number,
    marginals: int | Sequence[Sequence[int]] = 3,
    method: str = "auto",
    rounds: int | None = None,
    ranges: Sequence[int] = (),
    queries: Iterable[ArrayLike] = (),
    replay: bool = False,
    delta: Number = 0,
) -> SyntheticTable:
    """A differentially private version of a table of counts, in which each unit is counted once.

    It keeps no ledger and withholds nothing: every call spends `epsilon` again. The table's shape is taken as public.

    Args:
        counts: Whole numbers, with one axis per column.
        epsilon: The privacy loss of this call.
        marginals: All marginals up to this order, or a list of tuples of axes.
        method: "auto" measures the whole table or whole marginals; "paper" measures one query a round.
        rounds: 300 by default for "paper". For "auto", how many marginals to select, if it selects any.
        ranges: Axes on which every run of neighbouring categories joins the workload.
        queries: Arrays of coefficients that broadcast to the table. Each asks for the sum of coefficient × count.
        replay: For "paper": apply all earlier measurements again in each round.
        delta: Above 0, the call is (epsilon, delta)-DP and its noise is Gaussian.
    """
    budget, settings, table = Budget.of(epsilon, delta), Method(method, rounds, replay), Table(_whole_counts(counts))
    if not 1e-40 <= budget.amount <= 1e40:
        raise BadInput("epsilon must be from 1e-40 to 1e40")
    shape = table.ticks.shape
    weighted = [_linear_query(coefficients, shape) for coefficients in queries]
    runs = [Query((axis,), ranges=(axis,)) for axis in _axes(ranges, shape, "ranges")]
    workload = Workload.of(shape, _marginals(marginals, shape), weighted + runs)
    workload.check(settings)

    estimate = fit(table, workload, budget, settings)
    answers, margins = np.reshape([estimate.answer(query) for query in weighted], (-1, 2)).T
    return SyntheticTable(estimate.counts, estimate.margins, answers, margins)


def _is_whole(number: object) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)


def _numbers(given: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise BadInput(f"{name} must be an array of numbers") from None


def _whole_counts(counts: ArrayLike) -> Ints:
    values = _numbers(counts, "counts")
    if values.ndim == 0 or values.size == 0:
        raise BadInput("counts needs at least one axis and one cell")
    if not np.all((values >= 0) & (values < _MAX_TOTAL) & (values == np.floor(values))) or values.sum() >= _MAX_TOTAL:
        raise BadInput("counts must be whole numbers of at least 0, with a total below 2**53")
    return values.astype(np.int64)


def _axes(given: Any, shape: Shape, name: str) -> Axes:
    axes = list(given) if isinstance(given, Iterable) else [given]
    if not all(_is_whole(axis) and -len(shape) <= axis < len(shape) for axis in axes):
        raise BadInput(f"{name}: {given!r} must list axes from 0 to {len(shape) - 1}")
    return tuple(sorted({int(axis) % len(shape) for axis in axes}))


def _marginals(given: Any, shape: Shape) -> int | list[Axes]:
    if _is_whole(given) and given >= 0:
        return int(given)
    listed = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(axes, Iterable) for axes in listed):
        raise BadInput(f"marginals must be an order such as 2, or tuples of axes such as [(0, 1), (2,)], not {given!r}")
    return [_axes(axes, shape, "marginals") for axes in listed]


def _linear_query(coefficients: ArrayLike, shape: Shape) -> Query:
    """The query with these coefficients, over only the axes along which they vary."""
    values = _numbers(coefficients, "each query")
    if not np.all(np.abs(values) <= _MAX_COEFFICIENT):
        raise BadInput(f"a query's coefficients must be finite, and within ±{_MAX_COEFFICIENT:g}")
    try:
        cells = np.broadcast_to(values, shape)
    except ValueError:
        raise BadInput(f"a query of shape {values.shape} does not broadcast to the table's shape {shape}") from None
    if values.ndim == 0:
        raise BadInput("queries must be a list of arrays; write queries=[coefficients] for a single one")
    axes = tuple(axis for axis in range(len(shape)) if np.ptp(cells, axis).any())
    return Query(axes, coefficients=cells[(*(slice(None) if axis in axes else 0 for axis in range(len(shape))), ...)])
