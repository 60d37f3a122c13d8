"""Draws a `kind = "mwem"` statistic: its counts, the answers to its queries, and synthetic rows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from veilmark_engine import mwem
from veilmark_engine.accounting import Budget
from veilmark_engine.mwem.queries import Axes, runs
from veilmark_engine.mwem.rules import possible_cells
from veilmark_engine.weights import TICKS, Floats, Histogram, Ints
from veilmark_store.spec.table import TableStatistic
from veilmark_worker.kinds.base import Tables
from veilmark_worker.kinds.table.measured_sums import Ranges, column_pairs, pair_ranges, ranges_table
from veilmark_worker.kinds.table.row_weights import with_row_weights
from veilmark_worker.kinds.table.rows import label_array, row_table
from veilmark_worker.page_data import FOR_REPORT

# Figures and their margins, flat. A figure is NaN where it is withheld, and a margin where it is unknown.
_Figures = tuple[Floats, Floats]


@dataclass(frozen=True)
class _Drawn:
    """One region's output: figures for each published marginal and each query, and the codes of its rows."""

    counts: list[_Figures]
    answers: list[_Figures]
    rows: Ints | None
    pairs: Ranges | None = None


def draw(
    statistic: TableStatistic, histograms: Sequence[Histogram], budget: Budget, *, first_version: bool = False
) -> Tables:
    """With `first_version`, take the steps of the mechanisms whose names end in v1."""
    queries, scale = statistic.compiled_queries, statistic.count_per_weight
    histograms = [with_row_weights(statistic, histogram) for histogram in histograms]
    marginals = statistic.published_marginals if statistic.wide else (tuple(range(len(statistic.shape))),)
    if statistic.wide:
        drawn = list(_draw_wide(statistic, histograms, budget, first_version))
    else:
        drawn = list(_draw_dense(statistic, histograms, budget, first_version))

    cells = _label_columns(statistic, [mwem.Query(axes, by=axes) for axes in marginals])
    tables = {"": _figure_table(cells, "count", [region.counts for region in drawn], scale)}
    if queries:
        sizes = [math.prod(query.answer_shape(statistic.shape)) for query in queries.values()]
        names = label_array(list(queries), np.repeat(np.arange(len(queries)), sizes))
        groups = {"query": names, **_label_columns(statistic, list(queries.values()))}
        scales = np.repeat([1.0 if query.mean else scale for query in queries.values()], sizes)
        tables["queries"] = _figure_table(groups, "value", [region.answers for region in drawn], scales)
    if pairs := [region.pairs for region in drawn if region.pairs]:
        tables[FOR_REPORT] = ranges_table(pairs, scale)
    if statistic.rows or statistic.wide:
        tables["rows"] = row_table(statistic, [region.rows for region in drawn if region.rows is not None])
    return tables


def _draw_dense(
    statistic: TableStatistic, histograms: Sequence[Histogram], budget: Budget, first: bool
) -> Iterator[_Drawn]:
    workload, method = statistic.workload, statistic.settings
    for histogram in histograms:
        estimate = mwem.fit(
            mwem.Table.of(histogram, workload.shape, statistic.max_weight),
            workload,
            budget,
            method,
            first_version=first,
        )
        rows = _row_count(statistic, float(estimate.counts.sum()), estimate.total_deviation)
        yield _Drawn(
            [(estimate.counts.ravel(), estimate.margins.ravel())],
            [estimate.answer(query) for query in workload.queries],
            mwem.synthetic_rows(estimate.counts, rows, estimate.possible) if statistic.rows else None,
            pair_ranges(estimate) if column_pairs(statistic.shape) else None,
        )


def _draw_wide(
    statistic: TableStatistic, histograms: Sequence[Histogram], budget: Budget, first: bool
) -> Iterator[_Drawn]:
    from veilmark_engine import graphical

    terms = (statistic.shape, statistic.wide_workload, statistic.max_weight * TICKS, budget)
    queries, marginals = list(statistic.compiled_queries.values()), statistic.published_marginals
    measure, never = statistic.measured_axes, statistic.rules

    def counts(model: graphical.Model, axes: Axes) -> _Figures:
        margin = model.margin(axes)
        margins = np.where(possible_cells(statistic.shape, axes, never), np.nan if margin is None else margin, 0)
        return model.marginal(axes).ravel(), margins.ravel()

    for histogram in histograms:
        model = graphical.fit(histogram, *terms, queries=queries, measure=measure, never=never, first_version=first)
        yield _Drawn(
            [counts(model, axes) for axes in marginals],
            [model.answer(query) for query in queries],
            model.sample(_row_count(statistic, model.total, model.total_deviation)),
        )


def _row_count(statistic: TableStatistic, total: float, deviation: float) -> int:
    scale = statistic.count_per_weight
    return mwem.row_count(total * scale, deviation * scale, statistic.max_rows)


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
        columns[name] = label_array(names, codes)
    return columns


def _figure_table(
    labels: Mapping[str, pa.Array], figure: str, regions: Sequence[Sequence[_Figures]], scales: Floats | float
) -> pa.Table:
    """`scales` turns each of a region's figures from weight into what is published."""
    region, place = np.divmod(np.arange(len(regions) * (size := len(next(iter(labels.values()))))), size)
    scales = np.broadcast_to(scales, size)[place]
    values = np.concatenate([np.empty(0), *(values for region in regions for values, _ in region)]) * scales
    margins = np.concatenate([np.empty(0), *(margins for region in regions for _, margins in region)]) * scales
    withheld, modelled = np.isnan(values), np.isnan(margins)
    return pa.table(
        {
            "region": region,
            **{name: column.take(place) for name, column in labels.items()},
            figure: pa.array(values, mask=withheld),
            "margin": pa.array(margins, mask=modelled),
            "status": label_array(["ok", "modelled", "too_few_units"], np.where(withheld, 2, modelled)),
        }
    )
