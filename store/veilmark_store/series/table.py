"""One tier's editions as one long table, with each figure's trend.

Only one edition, or one block of regions over all periods, is in memory at a time. The rest waits on a shelf.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from veilmark_engine.trend import Figures, Trend, parts, trends
from veilmark_engine.weights import Floats, Ints
from veilmark_store.periods import calendar_period
from veilmark_store.published_regions import Region
from veilmark_store.runs.identity import RunId
from veilmark_store.series.figures import LEVEL, figures_of, keys_of, numbered
from veilmark_store.series.history import Edition
from veilmark_store.shelf import Shelf, Shelved
from veilmark_store.spec.regions import FINEST

BLOCK_ROWS = 100_000  # of a block, over all periods. A region is never split, so a large one has a block to itself
_SLICE_ROWS = 20_000
_DIGITS = 8  # of a trend; the last bits of a float could differ between machines
_OWN_COLUMNS = ("period", "revision", *Trend._fields)


@dataclass(frozen=True)
class _Part:
    """One edition's rows in one block."""

    keys: pd.DataFrame
    figures: Figures
    places: Ints  # of each row among the edition's shown rows, or -1


@dataclass
class _Period:
    run: RunId
    withdrawn: bool
    schema: pa.Schema
    slices: list[Shelved[pa.Table]]  # of the shown rows
    count: int  # of the shown rows
    parts: list[Shelved[_Part]] = field(default_factory=list)  # by block; the last is empty, and stands for later ones
    trends: list[Shelved[tuple[Ints, Floats]]] = field(default_factory=list)  # by block: places, and their trends


class LongTable:
    """Takes editions oldest first. `followed` has every region that any of them shows, or is None for all."""

    def __init__(self, periods: int, followed: Collection[Region] | None) -> None:
        self._followed, self._block_rows = followed, BLOCK_ROWS // periods
        self._shelf, self._has_levels = Shelf(), False
        self._periods: list[_Period] = []
        self._by_length: dict[int, list[_Period]] = defaultdict(list)  # each length of period has its own trend
        self._before: dict[int, Edition] = {}
        self._block_of: dict[Region, int] = {}
        self._filled = [0]  # one edition's rows in each block
        self._region_rows: dict[Region, int] = defaultdict(int)

    @property
    def largest_region(self) -> int:
        """The most rows that a followed region has, over all the editions so far."""
        return max(self._region_rows.values(), default=0)

    def add(self, edition: Edition) -> None:
        keys = keys_of(edition)
        numbers = numbered(keys[[LEVEL, "region"]])  # of each row's region
        firsts = keys.iloc[np.unique(numbers, return_index=True)[1]]
        regions = list(map(Region, firsts[LEVEL], firsts["region"]))
        is_shown = _are_among(regions, edition.shown)[numbers]
        shown = np.flatnonzero(is_shown)
        slices = (edition.table.take(shown[start : start + _SLICE_ROWS]) for start in range(0, len(shown), _SLICE_ROWS))
        period = _Period(
            edition.run, edition.withdrawn, edition.table.schema, list(map(self._shelf.put, slices)), len(shown)
        )
        self._periods.append(period)
        self._has_levels |= bool(edition.plan.release.levels)
        if edition.withdrawn:
            return
        length = dates.length if (dates := calendar_period(edition.run.period)) else 0
        blocks = self._blocks(regions, np.bincount(numbers))[numbers]
        selections = [np.flatnonzero(blocks == block) for block in range(len(self._filled) + 1)]
        places = np.where(is_shown, np.cumsum(is_shown) - 1, -1)
        figures = figures_of(edition, self._before.get(length), keys)
        for rows, part in zip(selections, parts(figures, selections), strict=True):
            period.parts.append(self._shelf.put(_Part(keys.take(rows), part, places[rows])))
        self._by_length[length].append(period)
        self._before[length] = replace(edition, table=pa.table({}))

    def empty(self) -> pa.Table:
        """The long table's columns, with no rows."""
        nothing = np.empty((len(Trend._fields), 0))
        return joined([self._rows(each, each.schema.empty_table(), nothing) for each in self._periods])

    def slices(self) -> Iterator[pa.Table]:
        """The rows in order. A slice has only the columns of its own period."""
        for periods in self._by_length.values():
            for block in range(len(self._filled)):
                self._follow(periods, block)
        for period in self._periods:
            trend = np.full((len(Trend._fields), period.count), np.nan)
            for places, found in map(Shelved.get, period.trends):
                trend[:, places] = found
            for number, table in enumerate(map(Shelved.get, period.slices)):
                yield self._rows(period, table, trend[:, number * _SLICE_ROWS :][:, : len(table)])

    def _blocks(self, regions: Sequence[Region], sizes: Ints) -> Ints:
        """Each region's block, or -1 if it is not followed. A region stays in the block where it first came."""
        for place in np.flatnonzero(_are_among(regions, self._followed)).tolist():
            region, size = regions[place], int(sizes[place])
            self._region_rows[region] += size
            if region not in self._block_of:
                if self._filled[-1] and self._filled[-1] + size > self._block_rows:
                    self._filled.append(0)
                self._filled[-1] += size
                self._block_of[region] = len(self._filled) - 1
        return np.array([self._block_of.get(region, -1) for region in regions], dtype=np.int64)

    def _follow(self, periods: Sequence[_Period], block: int) -> None:
        """Compute one block's trends over these periods."""
        found = [period.parts[min(block, len(period.parts) - 1)].get() for period in periods]
        if not len(numbers := numbered(pd.concat([part.keys for part in found]))):
            return
        by_period = np.split(numbers, np.cumsum([len(part.keys) for part in found])[:-1])
        runs = [replace(part.figures, numbers=own) for part, own in zip(found, by_period, strict=True)]
        columns = np.array(trends(runs, int(numbers.max()) + 1)).swapaxes(0, 1)
        for period, part, own, trend in zip(periods, found, by_period, columns, strict=True):
            shown = part.places >= 0
            period.trends.append(self._shelf.put((part.places[shown], trend[:, own[shown]])))

    def _rows(self, period: _Period, table: pa.Table, trend: Floats) -> pa.Table:
        if self._has_levels and "level" not in table.column_names:  # a run from before the release had levels
            table = table.add_column(2, "level", pa.repeat(FINEST, len(table)))
        columns = {
            "period": pa.repeat(period.run.period, len(table)),
            "revision": pa.repeat(period.run.revision, len(table)),
            **{f"{name}_category" if name in _OWN_COLUMNS else name: table[name] for name in table.column_names},
            **dict(zip(Trend._fields, map(_rounded, trend), strict=True)),
        }
        return pa.table(columns | ({"status": pa.repeat("withdrawn", len(table))} if period.withdrawn else {}))


def long_table(editions: Sequence[Edition]) -> pa.Table:
    """The rows of editions that show all their regions, in one table."""
    table = LongTable(len(editions), None)
    for edition in editions:
        table.add(edition)
    return widened(table.empty(), *table.slices())


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of all, with null in the columns that a table lacks."""
    widest = max(reversed(tables), key=lambda table: table.num_columns)
    table = widened(widest.slice(0, 0), *tables)
    return table.select([*(name for name in table.column_names if name not in Trend._fields), *Trend._fields])


def widened(empty: pa.Table, *tables: pa.Table) -> pa.Table:
    """The rows of `tables`, with the columns of `empty` first."""
    return pa.concat_tables([empty, *tables], promote_options="permissive")


def _are_among(regions: Sequence[Region], wanted: Collection[Region] | None) -> NDArray[np.bool_]:
    among = set(regions if wanted is None else wanted)
    return np.array([region in among for region in regions], dtype=bool)


def _rounded(values: Floats) -> pa.Array:
    scale = 10.0 ** np.clip(_DIGITS - 1 - np.floor(np.log10(np.abs(values) + 1e-300)), -22, 22)
    rounded = np.where(scale < 1, np.round(values * scale) * np.round(1 / scale), np.round(values * scale) / scale)
    return pa.array(rounded, mask=~np.isfinite(rounded))
