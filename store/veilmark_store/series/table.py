"""One tier's editions as one long table, with each figure's trend."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from veilmark_engine.trend import Figures, Quantiles, Trend, trends
from veilmark_engine.weights import Floats, Ints
from veilmark_store.errors import BadInput
from veilmark_store.published_regions import Region
from veilmark_store.series.history import Edition, calendar_period
from veilmark_store.spec.regions import FINEST

_DIGITS = 8  # of a trend; the last bits of a float could differ between machines
_OWN_COLUMNS = ("period", "revision", *Trend._fields)
_STAND_IN = "all_regions"
_LEVEL = "status"  # among the keys; a table of categories may have its own "level", but not this


def long_table(editions: Sequence[Edition]) -> pa.Table:
    """All the editions' rows in one table, with trends. Periods of each length get a trend of their own."""
    keys = [_keys(each) for each in editions]
    lengths = [period.length if (period := calendar_period(each.run.period)) else 0 for each in editions]
    found: dict[int, Floats] = {}
    for length in set(lengths):
        if places := [place for place, each in enumerate(editions) if lengths[place] == length and not each.withdrawn]:
            columns = _trends([editions[place] for place in places], [keys[place] for place in places])
            found |= dict(zip(places, columns, strict=True))
    levels = any(each.plan.release.levels for each in editions)
    return joined([_rows(each, keys[place], found.get(place), levels=levels) for place, each in enumerate(editions)])


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of all, with null in the columns that a table lacks."""
    widest = max(reversed(tables), key=lambda table: table.num_columns)
    table = pa.concat_tables([widest.slice(0, 0), *tables], promote_options="permissive")
    return table.select([*(name for name in table.column_names if name not in Trend._fields), *Trend._fields])


def _rows(edition: Edition, keys: pd.DataFrame, trend: Floats | None, *, levels: bool) -> pa.Table:
    shown = _in_regions(keys, edition.shown)
    table = edition.table.filter(shown)
    if levels and "level" not in table.column_names:  # a run from before the release had levels
        table = table.add_column(2, "level", pa.repeat(FINEST, len(table)))
    trend = np.full((len(Trend._fields), len(table)), np.nan) if trend is None else trend[:, shown]
    columns = {
        "period": pa.repeat(edition.run.period, len(table)),
        "revision": pa.repeat(edition.run.revision, len(table)),
        **{f"{name}_category" if name in _OWN_COLUMNS else name: table[name] for name in table.column_names},
        **dict(zip(Trend._fields, map(_rounded, trend), strict=True)),
    }
    return pa.table(columns | ({"status": pa.repeat("withdrawn", len(table))} if edition.withdrawn else {}))


def _in_regions(keys: pd.DataFrame, regions: Collection[Region] | None) -> NDArray[np.bool_]:
    if regions is None:
        return np.ones(len(keys), dtype=bool)
    return pd.MultiIndex.from_frame(keys[[_LEVEL, "region"]]).isin(list(map(tuple, regions)))


def _trends(editions: Sequence[Edition], keys: Sequence[pd.DataFrame]) -> list[Floats]:
    """For each edition, the trend's columns. A region that is ever shown is followed through all of them."""
    every = pd.concat(keys)
    whole = any(each.shown is None for each in editions)
    followed = _in_regions(every, None if whole else {region for each in editions for region in each.shown or ()})
    numbers = np.full(len(every), -1)
    numbers[followed] = _numbered(every[followed])
    by_edition = np.split(numbers, np.cumsum([len(each) for each in keys])[:-1])
    runs = list(map(_figures, editions, [None, *editions], keys, by_edition))
    found = np.array(trends(runs, max(1, int(numbers.max()) + 1)))
    return [found[:, place, run.numbers] for place, run in enumerate(runs)]


def _figure_column(edition: Edition) -> str:
    """The name of the column that holds the figure. The columns before it are keys, and those after it accuracy."""
    names = edition.table.column_names
    if "status" not in names:
        raise BadInput(f"{edition.name} holds rows and not figures, so it has no series; `veilmark show` prints it")
    return "value" if "value" in names else "count"


def _keys(edition: Edition) -> pd.DataFrame:
    names = edition.table.column_names
    keys: pd.DataFrame = edition.table.select(names[: names.index(_figure_column(edition))]).to_pandas(
        use_threads=False
    )
    level = keys.pop("level") if edition.plan.release.levels else FINEST
    return keys.assign(**{_LEVEL: level})


def _numbered(keys: pd.DataFrame) -> Ints:
    return np.asarray(keys.groupby(list(keys.columns), dropna=False, sort=False).ngroup(), dtype=np.int64)


def _figures(edition: Edition, before: Edition | None, keys: pd.DataFrame, numbers: Ints) -> Figures:
    table, figure = edition.table, _figure_column(edition)
    about = table.column_names[table.column_names.index(figure) :]

    def column(name: str) -> Floats:
        return table[name].to_numpy().astype(float) if name in about else np.full(len(table), np.nan)

    status = table["status"].to_numpy()
    period, earlier = calendar_period(edition.run.period), before and calendar_period(before.run.period)
    months = period.length if period else 1
    return Figures(
        numbers=numbers,
        value=np.where(status == _STAND_IN, np.nan, column(figure)),
        margin=column("margin"),
        low=column("low"),
        high=column("high"),
        estimated=status == "estimated",
        redefined=_redefined(edition, before, keys),
        quantiles=_quantiles(edition, keys) if "quantile" in keys else None,
        recapped=before is not None and edition.cap != before.cap,
        periods=(period.first_month - earlier.first_month) // months if period and earlier else 1,
        months=months,
        window=max(1, (edition.plan.release.window or months) / months),
    )


def _quantiles(edition: Edition, keys: pd.DataFrame) -> Quantiles:
    levels = keys["quantile"].unique()
    peers = _numbered(keys.iloc[:: len(levels)].drop(columns=["region", "quantile"]))
    bounds = edition.statistic.model_dump().get("bounds")
    return Quantiles(levels, peers, bounds if isinstance(bounds, tuple) else None)


def _redefined(edition: Edition, before: Edition | None, keys: pd.DataFrame) -> Floats:
    """How far each row's meaning has changed since the edition before, from 0 to 1.

    It is 1 if the settings differ, and otherwise the share of its region's codes that were added or removed.
    """
    if before is not None and edition.definition != before.definition:
        return np.ones(len(keys))
    if before is None or edition.plan.region_map == before.plan.region_map:
        return np.zeros(len(keys))
    moved = {
        region: len(codes ^ old) / len(codes | old)
        for region, codes in edition.codes.items()
        for old in [before.codes.get(region, set())]
    }
    return np.array([moved[region] for region in zip(keys[_LEVEL], keys["region"], strict=True)])


def _rounded(values: Floats) -> pa.Array:
    scale = 10.0 ** np.clip(_DIGITS - 1 - np.floor(np.log10(np.abs(values) + 1e-300)), -22, 22)
    rounded = np.where(scale < 1, np.round(values * scale) * np.round(1 / scale), np.round(values * scale) / scale)
    return pa.array(rounded, mask=~np.isfinite(rounded))
