"""What the trend takes from one edition: the keys that say which figure each row is, and the figures."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmark_engine.trend import Figures, Quantiles
from veilmark_engine.weights import Floats, Ints
from veilmark_store.errors import BadInput
from veilmark_store.periods import calendar_period
from veilmark_store.series.history import Edition
from veilmark_store.spec.regions import FINEST

LEVEL = "status"  # among the keys; a table of categories may have its own "level", but not this
_STAND_IN = "all_regions"


def _figure_column(edition: Edition) -> str:
    """The name of the column that holds the figure. The columns before it are keys, and those after it accuracy."""
    names = edition.table.column_names
    if "status" not in names:
        raise BadInput(f"{edition.name} holds rows and not figures, so it has no series; `veilmark show` prints it")
    return "value" if "value" in names else "count"


def keys_of(edition: Edition) -> pd.DataFrame:
    names = edition.table.column_names
    keys: pd.DataFrame = edition.table.select(names[: names.index(_figure_column(edition))]).to_pandas(
        use_threads=False
    )
    level = keys.pop("level") if edition.plan.release.levels else FINEST
    return keys.assign(**{LEVEL: level})


def numbered(keys: pd.DataFrame) -> Ints:
    return np.asarray(keys.groupby(list(keys.columns), dropna=False, sort=False).ngroup(), dtype=np.int64)


def figures_of(edition: Edition, before: Edition | None, keys: pd.DataFrame) -> Figures:
    """The edition's figures, numbered by row."""
    table, figure = edition.table, _figure_column(edition)
    about = table.column_names[table.column_names.index(figure) :]

    def column(name: str) -> Floats:
        return np.asarray(table[name], float) if name in about else np.broadcast_to(np.nan, len(table))

    def has_status(status: str) -> NDArray[np.bool_]:
        return np.asarray(pc.equal(table["status"], status).fill_null(False))

    period, earlier = calendar_period(edition.run.period), before and calendar_period(before.run.period)
    months = period.length if period else 1
    return Figures(
        numbers=np.arange(len(table)),
        value=np.where(has_status(_STAND_IN), np.nan, column(figure)),
        margin=column("margin"),
        low=column("low"),
        high=column("high"),
        estimated=has_status("estimated"),
        redefined=_redefined(edition, before, keys),
        quantiles=_quantiles(edition, keys) if "quantile" in keys else None,
        recapped=before is not None and edition.cap != before.cap,
        periods=(period.first_month - earlier.first_month) // months if period and earlier else 1,
        months=months,
        window=max(1, (edition.plan.release.window or months) / months),
    )


def _quantiles(edition: Edition, keys: pd.DataFrame) -> Quantiles:
    levels = keys["quantile"].unique()
    peers = numbered(keys.iloc[:: len(levels)].drop(columns=["region", "quantile"]))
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
    return np.array([moved[region] for region in zip(keys[LEVEL], keys["region"], strict=True)])
