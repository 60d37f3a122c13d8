"""Synthetic tables against true ones, inside the workload and outside it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import combinations, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine import mwem
from veilmark_engine.accounting import Budget
from veilmark_engine.mwem.queries import Axes, Query, marginal
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints
from veilmark_store.spec.table import TableStatistic
from veilmark_store.spec.table_query import DENSE_CELLS
from veilmark_worker.kinds.base import Tables
from veilmark_worker.kinds.table.draw import draw
from veilmark_worker.kinds.table.row_weights import with_row_weights
from veilmark_worker.study.comparison import Comparison, Layout, Truth

Marginals = Callable[[Axes], Floats]  # a table, true or synthetic, as the counts of any marginal

_OUTSIDE_MARGINALS = 20
_SEARCHED_MARGINALS = 5_000
_CELLS_AT_ONCE = 200_000
_SHOWN_CELLS = 2_500
_SHOWN = {1: 6, 2: 3}  # marginals on the page, by their number of columns
_SHOWN_QUERIES = 12


class SyntheticTables(Comparison):
    layout = Layout(
        charted=("max_error", "kl_divergence", "l1_error", "outside_l1_error"),
        listed=("max_error", "error_bound", "kl_divergence", "l1_error", "outside_l1_error"),
        weighting=("l1_error", "weighting_l1_error"),
        by_region=("max_error", "l1_error", "kl_divergence", "weighting_l1_error"),
        printed=("max_error", "l1_error", "kl_divergence", "weighting_l1_error"),
        example_regions=3,
        pooled_by_weight=True,
    )

    def __init__(self, variant: TableStatistic, written: TableStatistic) -> None:
        """`written` is the statistic in the spec, with the queries that `variant` holds out."""
        self._statistic, self._shape, self._names = variant, variant.shape, list(variant.columns)
        singles = tuple((axis,) for axis in range(len(self._shape)))
        self._inside = variant.published_marginals if variant.wide else variant.workload.marginals or singles
        self._outside = list(islice(self._uncovered(), _OUTSIDE_MARGINALS))
        self._paper_rounds = (written.method == "paper" and written.rounds) or mwem.DEFAULT_ROUNDS
        self._queries = dict(written.compiled_queries)
        if self._queries.keys() == variant.queries.keys():
            self._queries |= self._mean_query()

    def facts(self, truth: Truth, budget: Budget) -> dict[str, float]:
        weighted, plain = self._true(truth.weighted), self._true(truth.plain)
        gaps = [np.abs(weighted(axes) / _total(weighted) - plain(axes) / _total(plain)).sum() for axes in self._inside]
        facts = {"weighting_l1_error": float(np.mean(gaps))}
        statistic = self._statistic
        if not statistic.wide and not budget.zcdp:
            weight = _total(weighted) / statistic.count_per_weight
            terms = (weight, float(budget.amount), self._paper_rounds, statistic.max_weight)
            facts["error_bound"] = mwem.error_bound(statistic.workload, *terms) / weight
        return facts

    def errors(self, truth: Truth, budget: Budget, runs: int) -> dict[str, Floats]:
        true = self._true(truth.weighted)
        each = [self._errors(true, *drawn) for drawn in self._draws(truth, budget, runs)]
        return {measure: np.array([run[measure] for run in each]) for measure in each[0]}

    def pictures(self, example: dict[str, Any]) -> list[tuple[str, str]]:
        from veilmark_worker.study import charts

        views = [
            (view, {method: drawn["synthetic"][place] for method, drawn in example["methods"].items()})
            for place, view in enumerate(example["views"])
            if any(value is not None for value in view["true"])
        ]
        pictures = []
        for kind, noun in (("marginal", "Marginal"), ("query", "Query")):
            for inside, where in ((True, "in"), (False, "outside")):
                alike = [each for each in views if (each[0]["kind"], each[0]["in_workload"]) == (kind, inside)]
                if narrow := [each for each in alike if len(each[0]["columns"]) < 2]:
                    names = ", ".join(view["name"] for view, _ in narrow)
                    pictures.append((f"{noun} {where} the workload: {names}", charts.bars(narrow)))
                pictures += [
                    (f"{noun} {where} the workload: {view['name']}", charts.heat_maps(view, drawn))
                    for view, drawn in alike
                    if len(view["columns"]) == 2
                ]
        return pictures

    def true_example(self, truth: Truth) -> dict[str, Any]:
        true = self._true(truth.weighted)
        views = []
        for kind, name, query, inside in self._views():
            values = np.where(_answerable(query, true), query.answers(true(query.axes)), np.nan)
            columns = [self._names[axis] for axis in query.kept]
            labels = [self._statistic.labels[column] for column in columns]
            views.append(
                {"kind": kind, "name": name, "in_workload": inside, "columns": columns, "labels": labels}
                | {"true": values.tolist()}
            )
        return {"views": views}

    def drawn_example(self, truth: Truth, budget: Budget) -> dict[str, Any]:
        ((drawn, published),) = self._draws(truth, budget, 1)
        answers = [
            published[name] if kind == "query" and name in published else query.answers(drawn(query.axes))
            for kind, name, query, _ in self._views()
        ]
        return {"synthetic": [each.tolist() for each in answers]}

    def _errors(self, true: Marginals, drawn: Marginals, published: dict[str, Floats]) -> dict[str, float]:
        def gaps(marginals: Any) -> list[Floats]:
            return [np.abs(drawn(axes) - true(axes)) / _total(true) for axes in marginals]

        inside, whole = gaps(self._inside), self._inside if self._statistic.wide else [tuple(range(len(self._shape)))]
        errors = {
            "max_error": max(gap.max() for gap in inside),
            "l1_error": np.mean([gap.sum() for gap in inside]),
            "kl_divergence": np.mean([kl_divergence(true(axes), drawn(axes)) for axes in whole]),
        }
        if self._outside:
            errors["outside_l1_error"] = np.mean([gap.sum() for gap in gaps(self._outside)])
        for name, query in self._queries.items():
            answers = published[name] if name in published else query.answers(drawn(query.axes))
            misses = (answers - query.answers(true(query.axes)))[_answerable(query, true) & ~np.isnan(answers)]
            errors[f"query.{name}"] = np.sqrt(np.mean(misses**2)) if misses.size else np.nan
        return errors

    def _draws(self, truth: Truth, budget: Budget, runs: int) -> Iterator[tuple[Marginals, dict[str, Floats]]]:
        """Each draw's table, and its published answers by query. Those are NaN where withheld."""
        at_once = 1 if self._statistic.wide else max(1, _CELLS_AT_ONCE // math.prod(self._shape))
        for done in range(0, runs, at_once):
            tables = draw(self._statistic, [truth.weighted] * min(at_once, runs - done), budget)
            if self._statistic.wide:
                yield self._wide(tables), self._published_answers(tables, 0)
            else:
                for region, counts in enumerate(tables[""]["count"].to_numpy().reshape(-1, *self._shape)):
                    yield cache(partial(marginal, counts)), self._published_answers(tables, region)

    def _published_answers(self, tables: Tables, region: int) -> dict[str, Floats]:
        names = list(self._statistic.queries)
        ends = np.cumsum([0, *(math.prod(self._queries[name].answer_shape(self._shape)) for name in names)])
        values = tables["queries"]["value"].slice(region * ends[-1], ends[-1]).to_numpy() if names else np.empty(0)
        return dict(zip(names, np.split(values, ends[1:]), strict=False))

    def _wide(self, tables: Tables) -> Marginals:
        """A wide table's marginals as a reader would get them: as published, or else from the synthetic rows."""
        shapes = [[self._shape[axis] for axis in axes] for axes in self._inside]
        parts = np.split(tables[""]["count"].to_numpy(), np.cumsum(list(map(math.prod, shapes)))[:-1])
        published = {axes: part.reshape(shape) for axes, part, shape in zip(self._inside, parts, shapes, strict=True)}
        rows, labels = tables["rows"], self._statistic.labels
        codes = np.column_stack([pc.index_in(rows[name], pa.array(labels[name])).to_numpy() for name in labels])
        weights = np.full(len(codes), parts[0].sum() / max(1, len(codes)))
        return lambda axes: published[axes] if axes in published else self._count(codes, weights, axes)

    def _true(self, histogram: Histogram) -> Marginals:
        histogram = with_row_weights(self._statistic, histogram)
        return cache(partial(self._count, histogram.cells, histogram.ticks / TICKS * self._statistic.count_per_weight))

    def _count(self, codes: Ints, weights: Floats, axes: Axes) -> Floats:
        shape = [self._shape[axis] for axis in axes]
        cells = np.ravel_multi_index(tuple(codes[:, list(axes)].T), shape) if axes else np.zeros(len(codes), int)
        return np.bincount(cells, weights, math.prod(shape)).astype(np.float64).reshape(shape)

    def _uncovered(self) -> Iterator[Axes]:
        """The smallest marginals that do not follow from the workload."""
        asked, columns = self._statistic.marginal_axes, range(len(self._shape))
        listed = [] if isinstance(asked, int) else [set(axes) for axes in asked]
        listed += [set(query.axes) for query in self._statistic.compiled_queries.values() if query.by == query.axes]
        for order in range(asked + 1 if isinstance(asked, int) else 1, len(columns) + 1):
            found = [
                axes
                for axes in islice(combinations(columns, order), _SEARCHED_MARGINALS)
                if self._cells(axes) <= DENSE_CELLS and not any(other.issuperset(axes) for other in listed)
            ]
            if found:
                return iter(found[:: max(1, len(found) // _OUTSIDE_MARGINALS)])
        return iter(())

    def _mean_query(self) -> dict[str, Query]:
        """The kind of query that the mobility paper loses: a mean over the last column, by the first two."""
        last = len(self._shape) - 1
        by = tuple(range(min(2, last)))
        if not by or self._cells((*by, last)) > DENSE_CELLS:
            return {}
        places = np.broadcast_to(np.arange(1.0, self._shape[last] + 1), [self._shape[axis] for axis in (*by, last)])
        name = f"mean category number of {self._names[last]}"
        return {name: Query((*by, last), by=by, coefficients=places, mean=True)}

    def _views(self) -> list[tuple[str, str, Query, bool]]:
        """The marginals and queries to show, each as its kind, name, query, and whether it was in the workload."""
        views, columns = [], range(len(self._shape))
        for order, most in _SHOWN.items():
            candidates = [axes for axes in self._inside if len(axes) == order] or combinations(columns, order)
            for axes in islice((axes for axes in candidates if self._cells(axes) <= _SHOWN_CELLS), most):
                inside = any(set(axes) <= set(other) for other in self._inside)
                views.append(("marginal", " × ".join(self._names[axis] for axis in axes), Query(axes, axes), inside))
        for name, query in islice(self._queries.items(), _SHOWN_QUERIES):
            if not query.ranges and self._cells(query.by) <= _SHOWN_CELLS:
                views.append(("query", name, query, name in self._statistic.queries))
        return views

    def _cells(self, axes: Axes) -> int:
        return math.prod(self._shape[axis] for axis in axes)


def _total(table: Marginals) -> float:
    return float(table(())) or 1.0  # every survey weight may be 0


def kl_divergence(true: Floats, synthetic: Floats) -> float:
    """In nats. Each cell gets half a row more, since one that is wrongly empty would make it infinite."""
    ours, theirs = ((counts + 0.5) / (counts + 0.5).sum() for counts in (true, np.maximum(synthetic, 0)))
    return float(np.sum(ours * np.log(ours / theirs)))


def _answerable(query: Query, true: Marginals) -> Any:
    """A mask of the query's answers that have a true value. A mean over no rows has none."""
    rows = replace(query, coefficients=None, mean=False).answers(true(query.axes))
    return rows > 1e-6 if query.mean else np.ones(rows.shape, bool)
