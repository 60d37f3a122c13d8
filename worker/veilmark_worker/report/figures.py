"""Each statistic's published figures, in the form that the page's script reads: flat lists, region after region."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.weights import Floats
from veilmark_store.spec import Release
from veilmark_store.spec.count import CountStatistic
from veilmark_store.spec.fields import decimal_text
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.spec.table import TableStatistic

# What a page holds. It says so where that leaves something to the CSV files.
PAGE_FIGURES = 2_000_000
TABLE_FIGURES = 400_000
MOST_VIEWS = 1_000

Section = dict[str, Any]


@dataclass(frozen=True)
class _View:
    """A block of cells that the reader can cut into heat maps. The arrays are regions × cells."""

    title: str
    axes: dict[str, list[str]]
    values: Floats
    margins: Floats | None  # None for sums of published cells
    counts: bool = True  # which may be added up, unlike the answers to a query


def sections(release: Release, regions: int, tables: dict[str, pa.Table]) -> list[Section]:
    room = PAGE_FIGURES // len(release.statistics)
    return [
        {
            "name": statistic.name,
            "kind": statistic.kind,
            "files": [f"{name}.csv" for name in tables if name.partition(".")[0] == statistic.name],
            **_section(statistic, regions, tables, room),
        }
        for statistic in release.statistics
    ]


def _section(statistic: AnyStatistic, regions: int, tables: dict[str, pa.Table], room: int) -> Section:
    table = tables[statistic.name]
    if isinstance(statistic, QuantileStatistic):
        return _box_plots(statistic, table, min(regions, room // len(statistic.quantiles)))
    if isinstance(statistic, CountStatistic):
        table = table.slice(0, room)
        values, margins = (_listed(_numbers(table[column]), 1) for column in ("count", "margin"))
        return {"held": table.num_rows, "values": values, "margins": margins}
    return _heat_maps(statistic, regions, tables, min(room, TABLE_FIGURES))


def _box_plots(statistic: QuantileStatistic, table: pa.Table, held: int) -> Section:
    table = table.slice(0, held * len(statistic.quantiles))
    return {
        "held": held,
        "quantiles": statistic.quantiles,
        "values": _listed(_numbers(table["value"])),
        "margins": _listed(_numbers(table["margin"])),
        "standIns": np.flatnonzero(pc.equal(table["status"], "all_regions").to_numpy()).tolist(),
    }


def _heat_maps(statistic: TableStatistic, regions: int, tables: dict[str, pa.Table], room: int) -> Section:
    table = tables[statistic.name]
    whole = not statistic.wide and (table.num_rows <= room or len(statistic.shape) <= 2)
    counts = _marginals(statistic, regions, table) if whole or statistic.wide else _pairs(statistic, regions, table)
    first = next(counts)
    held = max(1, min(regions, room // first.values.shape[1]))
    answers = _answers(statistic, regions, tables[f"{statistic.name}.queries"]) if statistic.queries else ()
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
    values, margins = (_numbers(table[column]).reshape(regions, -1) for column in ("count", "margin"))
    names, start = list(statistic.columns), 0
    for marginal in statistic.published_marginals if statistic.wide else [tuple(range(len(names)))]:
        axes = {names[axis]: _labels(statistic, names[axis]) for axis in marginal}
        cells = slice(start, start := start + math.prod(map(len, axes.values())))
        yield _View(" × ".join(axes), axes, values[:, cells], margins[:, cells])


def _pairs(statistic: TableStatistic, regions: int, table: pa.Table) -> Iterator[_View]:
    """A dense table that is too large for the page, summed to two columns at a time."""
    values, names = _numbers(table["count"]).reshape(regions, *statistic.shape), list(statistic.columns)
    for pair in islice(combinations(range(len(names)), 2), 45):
        axes = {names[axis]: _labels(statistic, names[axis]) for axis in pair}
        sums = values.sum(axis=tuple(1 + axis for axis in range(len(names)) if axis not in pair))
        yield _View(" × ".join(axes), axes, sums.reshape(regions, -1), None)


def _answers(statistic: TableStatistic, regions: int, table: pa.Table) -> Iterator[_View]:
    values, margins = (_numbers(table[column]).reshape(regions, -1) for column in ("value", "margin"))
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
        "values": _listed(view.values[:held], decimals),
        "margins": None if view.margins is None else _listed(view.margins[:held], decimals),
    }


def _labels(statistic: TableStatistic, column: str) -> list[str]:
    """Bands in words, since few readers know [2,3)."""
    categories = statistic.columns[column]
    if categories.edges is None:
        return list(categories.labels)
    edges = [decimal_text(edge) for edge in categories.edges]
    return [f"under {edges[0]}", *(f"{low} to under {high}" for low, high in pairwise(edges)), f"{edges[-1]} or more"]


def _numbers(column: pa.ChunkedArray) -> Floats:
    """With NaN for null."""
    return np.asarray(column.cast(pa.float64()).to_numpy())


def _listed(numbers: Floats, decimals: int | None = None) -> list[float | None]:
    """With null for what JSON cannot hold."""
    with np.errstate(all="ignore"):
        flat = numbers.ravel() if decimals is None else numbers.ravel().round(decimals)
    listed: list[float | None] = pa.array(flat, mask=~np.isfinite(flat)).to_pylist()
    return listed
