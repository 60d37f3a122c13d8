"""One tier's editions as one long table, with each figure's trend."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from veilmark_engine.trend import Figures, Quantiles, Trend, trends
from veilmark_engine.weights import Floats, Ints
from veilmark_store.errors import BadInput
from veilmark_store.series.history import Edition, calendar_period
from veilmark_store.spec.regions import FINEST

_DIGITS = 8  # of a trend; the last bits of a float could differ between machines
_OWN_COLUMNS = ("period", "revision", *Trend._fields)
_STAND_IN = "all_regions"
_LEVEL = "status"  # among the keys; a table of categories may have its own "level", but not this


def long_table(editions: Sequence[Edition], regions: Collection[str] | None) -> pa.Table:
    """Months, quarters, years and other labels each have a trend of their own."""
    tables: dict[int, pa.Table] = {}
    lengths = [period.length if (period := calendar_period(each.run.period)) else 0 for each in editions]
    for length in set(lengths):
        places = [place for place, each in enumerate(editions) if lengths[place] == length and not each.withdrawn]
        found = _trends([editions[place] for place in places], regions) if places else []
        tables |= dict(zip(places, found, strict=True))
    return joined([_rows(each, tables.get(place), regions) for place, each in enumerate(editions)])


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of all, with null in the columns that a table lacks."""
    widest = max(reversed(tables), key=lambda table: table.num_columns)
    table = pa.concat_tables([widest.slice(0, 0), *tables], promote_options="permissive")
    return table.select([*(name for name in table.column_names if name not in Trend._fields), *Trend._fields])


def _rows(edition: Edition, trend: pa.Table | None, regions: Collection[str] | None) -> pa.Table:
    table = edition.table.filter(_wanted(edition, regions))
    columns = {
        "period": pa.repeat(edition.run.period, len(table)),
        "revision": pa.repeat(edition.run.revision, len(table)),
        **{f"{name}_category" if name in _OWN_COLUMNS else name: table[name] for name in table.column_names},
        **{name: pa.nulls(len(table), pa.float64()) if trend is None else trend[name] for name in Trend._fields},
    }
    return pa.table(columns | ({"status": pa.repeat("withdrawn", len(table))} if edition.withdrawn else {}))


def _wanted(edition: Edition, regions: Collection[str] | None) -> np.ndarray:
    if regions is None:
        return np.ones(len(edition.table), dtype=bool)
    return np.array([region in regions for region in edition.table["region"].to_pylist()], dtype=bool)


def _trends(editions: Sequence[Edition], regions: Collection[str] | None) -> list[pa.Table]:
    """For each edition, the trend of each wanted row."""
    keys, wanted = [_keys(each) for each in editions], [_wanted(each, regions) for each in editions]
    kept = np.concatenate(wanted)
    numbers = np.full(len(kept), -1)
    numbers[kept] = _numbered(pd.concat(keys)[kept])
    by_edition = np.split(numbers, np.cumsum([len(each) for each in keys])[:-1])
    runs = list(map(_figures, editions, [None, *editions], keys, by_edition))
    found = np.array(trends(runs, int(numbers.max()) + 1))
    return [
        pa.table(
            {
                name: _rounded(column[run.numbers[rows]])
                for name, column in zip(Trend._fields, found[:, place], strict=True)
            }
        )
        for place, (run, rows) in enumerate(zip(runs, wanted, strict=True))
    ]


def _figure_column(edition: Edition) -> str:
    """The columns before this one say which figure a row is, and those after it how good the figure is."""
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
    return keys.groupby(list(keys.columns), dropna=False, sort=False).ngroup().to_numpy(np.int64)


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
    """For each row: 1 under other settings, and else the part of its region's codes that has come or gone."""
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
