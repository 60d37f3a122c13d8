"""Placing a reader's whole list of figures, for `veilmark place` and `veilmark.place`."""

from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction
from functools import cache
from numbers import Real
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from veilmark_engine.quantiles.rank_lookup import Ranks
from veilmark_engine.weights import Floats
from veilmark_store.csv_text import plain
from veilmark_store.errors import BadInput
from veilmark_store.placing import PublishedQuantiles
from veilmark_store.placing.typed_figures import parse_figure
from veilmark_store.published import Published
from veilmark_store.published_regions import PublishedRegions, Region
from veilmark_store.region_map import csv_table
from veilmark_store.spec.fields import canonical, folded

BASIS, NO_VALUE, UNKNOWN_REGION = "rank_basis", "no_value", "unknown_region"
_BLANK = ("", "na", "n/a", "#n/a", "nan", "null", "-")


def read_figures(path: Path) -> pd.DataFrame:
    """A Parquet file, or a CSV file with its cells as text, so that zips keep their zeros. Rows are named by line."""
    if path.suffix.lower() == ".parquet":
        try:
            return pd.read_parquet(path, use_threads=False)
        except ValueError:
            raise BadInput(f"{path} is not a Parquet file") from None
    header, rows = csv_table(path.read_bytes(), str(path), ("value",))
    return pd.DataFrame([cells for _, cells in rows], [line for line, _ in rows], header, dtype=object)


def place_frame(
    published: Published, statistic: str, tier: Fraction, frame: pd.DataFrame, region: str | None, level: str | None
) -> pd.DataFrame:
    """`frame` with each row's rank, its range, and what it rests on. `region` stands in for a column of regions."""
    quantiles, known = PublishedQuantiles(published.table(statistic, tier)), PublishedRegions(published)
    figures, wanted = _figures(_column(frame, "value")), None if level is None else known.level(level)
    if region is None and len(list(known)) == 1 and not _named(frame, "region"):
        region = next(iter(known)).name
    regions = _keys(_column(frame, "region")) if region is None else [region] * len(frame)

    @cache
    def group_of(typed: str, *categories: str) -> int:
        found = _at_level(known, known.lookup(typed) or known.lookup(plain(typed)), wanted)
        if found is None or "" in categories:
            return -1
        return quantiles.group(found, quantiles.breakdown(dict(zip(quantiles.by, categories, strict=True))))

    groups = np.array(list(map(group_of, regions, *(_keys(_column(frame, name)) for name in quantiles.by))), np.int64)
    if len(frame) and (groups < 0).all():
        known.find(regions[0])  # which says what regions there are
        raise BadInput("no row has a region at that level, and a category for each breakdown")
    ranks = quantiles.place(groups.clip(0), np.where(groups < 0, np.nan, figures))
    basis = np.select([groups < 0, np.isnan(figures)], [UNKNOWN_REGION, NO_VALUE], quantiles.bases[groups])
    return frame.assign(**dict(zip(Ranks._fields, ranks, strict=True)), **{BASIS: basis})


def as_table(frame: pd.DataFrame) -> pa.Table:
    """For printing. A name that the file repeats, or leaves empty, gets the column's number."""
    names = [str(name) for name in frame.columns]
    unique = [f"{name}_{at + 1}" if name in ("", *names[:at]) else name for at, name in enumerate(names)]
    return pa.Table.from_pandas(frame.set_axis(unique, axis=1), preserve_index=False, nthreads=1)


def _at_level(known: PublishedRegions, found: list[Region], level: str | None) -> Region | None:
    """The finest of the regions that were found or, given a `level`, the region of that level that holds it."""
    chain = [each for region in found for each in (*known.above(region), region)]
    return next((each for each in reversed(chain) if level in (None, each.level)), None)


def _named(frame: pd.DataFrame, name: str) -> list[Hashable]:
    return [column for column in frame.columns if folded(str(column)) == folded(name)]


def _column(frame: pd.DataFrame, name: str) -> "pd.Series":
    if len(found := _named(frame, name)) != 1:
        raise BadInput(f"the figures need one column named {name}; they have {', '.join(map(str, frame.columns[:20]))}")
    return frame[found[0]]


def _keys(column: "pd.Series") -> list[str]:
    """The column as canonical text, so that the zip 94110 matches whether it was read as a number or not."""
    codes, distinct = pd.factorize(column)
    return list(np.array([*(canonical(str(each)) for each in distinct), ""], dtype=object)[codes])


def _figures(column: "pd.Series") -> Floats:
    if column.dtype.kind in "iuf":
        figures = column.to_numpy(float, na_value=np.nan)
    else:
        figures = np.array([_figure(row, cell) for row, cell in column.items()], dtype=float)
    return np.where(np.isfinite(figures), figures, np.nan)


def _figure(row: Hashable, cell: object) -> float:
    if cell is None or cell is pd.NA or str(cell).strip().lower() in _BLANK:
        return np.nan
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        return float(cell)
    return parse_figure(str(cell), f"row {row}:")
