"""A table's published figures, in the form that `report.js` reads: flat lists, region after region."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Floats
from veilmark_store.spec.table import TableStatistic
from veilmark_worker.kinds.base import Section, Tables
from veilmark_worker.page_data import listed, numbers

# What a page holds. It says so where that leaves something to the CSV files.
TABLE_FIGURES = 400_000
MOST_VIEWS = 1_000


@dataclass(frozen=True)
class _View:
    """A block of cells that the reader can cut into heat maps. The arrays are regions × cells."""

    title: str
    axes: dict[str, list[str]]
    values: Floats
    margins: Floats | None  # None for sums of published cells
    counts: bool = True  # which may be added up, unlike the answers to a query


def heat_maps(statistic: TableStatistic, tables: Tables, regions: int, room: int) -> Section:
    table, room = tables[""], min(room, TABLE_FIGURES)
    whole = not statistic.wide and (table.num_rows <= room or len(statistic.shape) <= 2)
    counts = _marginals(statistic, regions, table) if whole or statistic.wide else _pairs(statistic, regions, table)
    first = next(counts)
    held = max(1, min(regions, room // first.values.shape[1]))
    answers = _answers(statistic, regions, tables["queries"]) if statistic.queries else ()
    offered = [first, *answers, *islice(counts, MOST_VIEWS)]
    views: list[Section] = []
    for view in offered[:MOST_VIEWS]:
        size = held * view.values.shape[1]
        if size <= room or not views:
            room -= size
            views.append(_view_data(view, held))
    return {"held": held, "views": views, "complete": len(views) == len(offered) and (whole or statistic.wide)}


def _marginals(statistic: TableStatistic, regions: int, table: pa.Table) -> Iterator[_View]:
    """The main table as it is published: every cell of a dense one, and the marginals of a wide one."""
    values, margins = (numbers(table[column]).reshape(regions, -1) for column in ("count", "margin"))
    names, start = list(statistic.columns), 0
    for marginal in statistic.published_marginals if statistic.wide else [tuple(range(len(names)))]:
        axes = {names[axis]: list(statistic.columns[names[axis]].labels_in_words) for axis in marginal}
        cells = slice(start, start := start + math.prod(map(len, axes.values())))
        yield _View(" × ".join(axes), axes, values[:, cells], margins[:, cells])


def _pairs(statistic: TableStatistic, regions: int, table: pa.Table) -> Iterator[_View]:
    """A dense table that is too large for the page, summed to two columns at a time."""
    values, names = numbers(table["count"]).reshape(regions, *statistic.shape), list(statistic.columns)
    for pair in islice(combinations(range(len(names)), 2), 45):
        axes = {names[axis]: list(statistic.columns[names[axis]].labels_in_words) for axis in pair}
        sums = values.sum(axis=tuple(1 + axis for axis in range(len(names)) if axis not in pair))
        yield _View(" × ".join(axes), axes, sums.reshape(regions, -1), None)


def _answers(statistic: TableStatistic, regions: int, table: pa.Table) -> Iterator[_View]:
    values, margins = (numbers(table[column]).reshape(regions, -1) for column in ("value", "margin"))
    names, start = list(statistic.columns), 0
    for title, query in statistic.compiled_queries.items():
        shape, axes = query.answer_shape(statistic.shape), {}
        for place, axis in enumerate(query.kept):
            rows = start + np.arange(shape[place]) * math.prod(shape[place + 1 :])
            axes[names[axis]] = table[names[axis]].take(rows).to_pylist()
        cells = slice(start, start := start + math.prod(shape))
        yield _View(f"query: {title}", axes, values[:, cells], margins[:, cells], counts=False)


def _view_data(view: _View, held: int) -> Section:
    decimals = 1 if view.counts else 9
    return {
        "title": view.title,
        "axes": [{"name": name, "labels": labels} for name, labels in view.axes.items()],
        "counts": view.counts,
        "values": listed(view.values[:held], decimals),
        "margins": None if view.margins is None else listed(view.margins[:held], decimals),
    }
