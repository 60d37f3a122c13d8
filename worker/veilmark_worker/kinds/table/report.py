"""A table's published figures, in the form that `report.js` reads: flat lists, region after region."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pyarrow as pa

from veilmark_engine.mwem.queries import Axes, runs
from veilmark_engine.weights import Floats
from veilmark_store.spec.table import TableStatistic
from veilmark_store.spec.table_query import TableQuery
from veilmark_store.spec.wording import in_words
from veilmark_worker.kinds.base import Section, Tables
from veilmark_worker.kinds.table.measured_sums import Ranges, column_pairs
from veilmark_worker.page_data import FOR_REPORT, category_labels, listed, numbers

# What a page holds. It says so where that leaves something to the CSV files.
TABLE_FIGURES = 400_000
MOST_VIEWS = 1_000


@dataclass(frozen=True)
class _View:
    """A block of cells that the reader can cut into heat maps. The arrays are regions × cells."""

    title: str
    axes: dict[str, list[str]]  # each column's labels
    values: Floats
    margins: Floats
    query: TableQuery | None = None  # None for counts
    pairs: Mapping[Axes, Ranges] = field(default_factory=dict)  # what was measured of its sums


def heat_maps(statistic: TableStatistic, tables: Tables, regions: int, room: int) -> Section:
    table, room = tables[""], min(room, TABLE_FIGURES)
    pairs = _measured_pairs(statistic, regions, tables.get(FOR_REPORT))
    whole = statistic.wide or table.num_rows <= room or len(statistic.shape) <= 2
    counts = (_marginals if whole else _summed)(statistic, regions, table, pairs)
    first = next(counts)
    held = max(1, min(regions, room // first.values.shape[1]))
    answers = _answers(statistic, regions, tables["queries"]) if statistic.queries else ()
    offered = [first, *answers, *islice(counts, MOST_VIEWS)]
    views: list[Section] = []
    for view in offered[:MOST_VIEWS]:
        size = held * view.values.shape[1]
        if size <= room or not views:
            room -= size
            views.append(_view_data(statistic, view, held))
    return {"held": held, "views": views, "complete": len(views) == len(offered) and whole}


def _measured_pairs(statistic: TableStatistic, regions: int, table: pa.Table | None) -> dict[Axes, Ranges]:
    if table is None:
        return {}
    centres, radii = (numbers(table[column]).reshape(regions, -1) for column in ("centre", "radius"))
    pairs, start = {}, 0
    for pair in column_pairs(statistic.shape):
        cells = slice(start, start := start + math.prod(statistic.shape[axis] for axis in pair))
        pairs[pair] = (centres[:, cells], radii[:, cells])
    return pairs


def _axes(statistic: TableStatistic, axes: Axes) -> dict[str, list[str]]:
    columns = list(statistic.columns.items())
    return {columns[axis][0]: category_labels(statistic, *columns[axis]) for axis in axes}


def _title(statistic: TableStatistic, axes: Mapping[str, object]) -> str:
    return " × ".join(map(statistic.column_label, axes))


def _marginals(statistic: TableStatistic, regions: int, table: pa.Table, pairs: dict[Axes, Ranges]) -> Iterator[_View]:
    """The main table as it is published: every cell of a dense one, and the marginals of a wide one."""
    values, margins = (numbers(table[column]).reshape(regions, -1) for column in ("count", "margin"))
    start = 0
    for marginal in statistic.published_marginals if statistic.wide else [tuple(range(len(statistic.shape)))]:
        axes = _axes(statistic, marginal)
        cells = slice(start, start := start + math.prod(map(len, axes.values())))
        title = _title(statistic, axes) if statistic.wide else statistic.label or "counts"
        yield _View(title, axes, values[:, cells], margins[:, cells], pairs=pairs)


def _summed(statistic: TableStatistic, regions: int, table: pa.Table, pairs: dict[Axes, Ranges]) -> Iterator[_View]:
    """A dense table that is too large for the page, summed to two columns at a time."""
    values = numbers(table["count"]).reshape(regions, *statistic.shape)
    for pair in column_pairs(statistic.shape):
        others = tuple(1 + axis for axis in range(len(statistic.shape)) if axis not in pair)
        axes, sums = _axes(statistic, pair), values.sum(axis=others).reshape(regions, -1)
        centres, radii = pairs.get(pair, (sums, np.full(sums.shape, np.nan)))
        yield _View(_title(statistic, axes), axes, sums, abs(sums - centres) + radii, pairs={(0, 1): (centres, radii)})


def _answers(statistic: TableStatistic, regions: int, table: pa.Table) -> Iterator[_View]:
    values, margins = (numbers(table[column]).reshape(regions, -1) for column in ("value", "margin"))
    start = 0
    for name, query in statistic.compiled_queries.items():
        axes = _axes(statistic, query.kept)
        for axis, (column, labels) in zip(query.kept, axes.items(), strict=True):
            if axis in query.ranges:
                ends = ((labels[first], labels[last]) for first, last in runs(len(labels)).T)
                axes[column] = [first if first == last else f"{first} … {last}" for first, last in ends]
        cells = slice(start, start := start + math.prod(map(len, axes.values())))
        title = statistic.query_labels.get(name, in_words(name))
        yield _View(title, axes, values[:, cells], margins[:, cells], statistic.queries[name])


def _view_data(statistic: TableStatistic, view: _View, held: int) -> Section:
    coefficients = [each for listing in view.query.coefficients.values() for each in listing] if view.query else []
    decimals = 9 if coefficients else 1
    return {
        "title": view.title,
        "axes": [{"name": statistic.column_label(name), "labels": labels} for name, labels in view.axes.items()],
        "isQuery": view.query is not None,  # whose answers may overlap, so that they are never summed over an axis
        "isCount": not coefficients,
        "isMean": bool(view.query and view.query.mean),
        "isSigned": min(coefficients, default=0) < 0,
        "values": listed(view.values[:held], decimals),
        "margins": listed(view.margins[:held], decimals),
        "pairs": {
            f"{first},{second}": {"centres": listed(centres[:held], 1), "radii": listed(radii[:held], 1)}
            for (first, second), (centres, radii) in view.pairs.items()
        },
    }
