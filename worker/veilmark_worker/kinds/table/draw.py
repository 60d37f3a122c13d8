"""Draws a `kind = "mwem"` statistic: its counts, the answers to its queries, and synthetic rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from veilmark_engine import mwem
from veilmark_engine.accounting import Budget
from veilmark_engine.mwem.queries import runs
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints
from veilmark_store.spec.table import TableStatistic
from veilmark_worker.kinds.base import Tables

# Figures and their margins, flat. A margin is NaN where its figure comes from the model alone.
_Figures = tuple[Floats, Floats]


@dataclass(frozen=True)
class _Drawn:
    """One region's output: figures for each published marginal and each query, and the codes of its rows."""

    counts: list[_Figures]
    answers: list[_Figures]
    rows: Ints | None


def draw(statistic: TableStatistic, histograms: Sequence[Histogram], budget: Budget) -> Tables:
    queries = statistic.compiled_queries
    marginals = statistic.published_marginals if statistic.wide else (tuple(range(len(statistic.shape))),)
    if statistic.wide:
        drawn = list(_draw_wide(statistic, histograms, budget))
    else:
        drawn = list(_draw_dense(statistic, histograms, budget))

    cells = _label_columns(statistic, [mwem.Query(axes, by=axes) for axes in marginals])
    tables = {"": _figure_table(cells, "count", [region.counts for region in drawn])}
    if queries:
        sizes = [math.prod(query.answer_shape(statistic.shape)) for query in queries.values()]
        names = _text(list(queries), np.repeat(np.arange(len(queries)), sizes))
        groups = {"query": names, **_label_columns(statistic, list(queries.values()))}
        tables["queries"] = _figure_table(groups, "value", [region.answers for region in drawn])
    if statistic.rows or statistic.wide:
        tables["rows"] = _row_table(statistic, [region.rows for region in drawn if region.rows is not None])
    return tables


def _draw_dense(statistic: TableStatistic, histograms: Sequence[Histogram], budget: Budget) -> Iterator[_Drawn]:
    workload, method = statistic.workload, statistic.settings
    for histogram in histograms:
        estimate = mwem.fit(mwem.Table.of(histogram, workload.shape, statistic.max_weight), workload, budget, method)
        rows = mwem.row_count(float(estimate.counts.sum()), estimate.total_deviation, statistic.max_rows)
        yield _Drawn(
            [(estimate.counts.ravel(), estimate.margins.ravel())],
            [estimate.answer(query) for query in workload.queries],
            mwem.synthetic_rows(estimate.counts, rows) if statistic.rows else None,
        )


def _draw_wide(statistic: TableStatistic, histograms: Sequence[Histogram], budget: Budget) -> Iterator[_Drawn]:
    from veilmark_engine import graphical

    workload, queries = statistic.wide_workload, statistic.compiled_queries.values()
    marginals = [mwem.Query(axes, by=axes) for axes in statistic.published_marginals]

    def answer(model: graphical.Model, query: mwem.Query) -> _Figures:
        values = query.answers(model.marginal(query.axes) if query.axes else np.array(model.total))
        plain = query.axes and query.by == query.axes and query.weights is None
        margin = model.margin(query.axes) if plain else None
        return values, np.full(values.shape, np.nan if margin is None else margin)

    for histogram in histograms:
        model = graphical.fit(histogram, statistic.shape, workload, statistic.max_weight * TICKS, budget)
        yield _Drawn(
            [answer(model, query) for query in marginals],
            [answer(model, query) for query in queries],
            model.sample(mwem.row_count(model.total, model.total_deviation, statistic.max_rows)),
        )


def _label_columns(statistic: TableStatistic, queries: Sequence[mwem.Query]) -> dict[str, pa.Array]:
    """The categories of each answer of each query in turn, with null in the columns summed over."""
    shapes = [query.answer_shape(statistic.shape) for query in queries]
    starts = np.cumsum([0, *map(math.prod, shapes)])
    columns = {}
    for axis, (name, labels) in enumerate(statistic.labels.items()):
        codes, names = np.full(starts[-1], -1), list(labels)
        if any(axis in query.ranges for query in queries):
            names += [f"{labels[first]}..{labels[last]}" for first, last in runs(len(labels)).T]
        for query, shape, start, stop in zip(queries, shapes, starts, starts[1:], strict=False):
            if axis in query.by or axis in query.ranges:
                places = np.unravel_index(np.arange(stop - start), shape)[query.kept.index(axis)]
                codes[start:stop] = places + (len(labels) if axis in query.ranges else 0)
        columns[name] = _text(names, codes)
    return columns


def _figure_table(labels: Mapping[str, pa.Array], figure: str, regions: Sequence[Sequence[_Figures]]) -> pa.Table:
    values = np.concatenate([np.empty(0), *(values for region in regions for values, _ in region)])
    margins = np.concatenate([np.empty(0), *(margins for region in regions for _, margins in region)])
    region, place = np.divmod(np.arange(len(values)), len(next(iter(labels.values()))))
    modelled = np.isnan(margins)
    return pa.table(
        {
            "region": region,
            **{name: column.take(place) for name, column in labels.items()},
            figure: values,
            "margin": pa.array(margins, mask=modelled),
            "status": _text(["ok", "modelled"], modelled.astype(np.int64)),
        }
    )


def _row_table(statistic: TableStatistic, regions: Sequence[Ints]) -> pa.Table:
    columns = {"region": np.repeat(np.arange(len(regions)), [len(rows) for rows in regions])}
    for axis, (name, labels) in enumerate(statistic.labels.items()):
        columns[name] = _text(labels, np.concatenate([np.empty(0, np.int64), *(rows[:, axis] for rows in regions)]))
    return pa.table(columns)


def _text(labels: Sequence[str], codes: Ints) -> pa.Array:
    """The label of each code, and null for a negative one."""
    return pa.array(labels, pa.string()).take(pa.array(codes, mask=codes < 0))
