"""Each group's headline figure over the periods of one tier, for `trend.js`."""

import logging

import numpy as np
import pyarrow as pa

from veilmark_store.errors import Unavailable
from veilmark_store.objects import Objects
from veilmark_store.periods import calendar_period
from veilmark_store.runs.plan import Plan
from veilmark_store.series import series_ending_with
from veilmark_worker.kinds.base import Section
from veilmark_worker.page_data import listed

MOST_PERIODS = 36
MOST_ROWS = 100_000  # of one period's table, since every earlier period's is read too

log = logging.getLogger(__name__)


def trend_section(
    objects: Objects, plan: Plan, tier: int, name: str, table: pa.Table, cap: float | None, rows: slice, room: int
) -> Section | None:
    """For these rows of the table. None in a release's first period, and with no "periods" where it is left out."""
    periods = min(MOST_PERIODS, room // max(1, 4 * len(range(len(table))[rows])))
    if len(table) > MOST_ROWS or periods < 2:
        return {}
    try:
        series = series_ending_with(objects, plan, tier, name, table, cap)
        return None if series is None else _by_period(series, table, rows, periods)
    except Unavailable:
        raise
    except Exception as error:  # the run is charged, so a damaged earlier one must not fail it
        log.warning("trend_left_out", extra={"run": str(plan.run), "cause": type(error).__name__})
        return {}


def _by_period(series: pa.Table, table: pa.Table, rows: slice, most: int) -> Section | None:
    figure = "value" if "value" in table.column_names else "count"
    keys = table.column_names[: table.column_names.index(figure)]
    frame = series.to_pandas(use_threads=False).query("status != 'withdrawn'")
    periods = list(frame["period"].unique())[-most:]
    if len(periods) < 2:
        return None
    if "level" in keys:
        frame["level"] = frame["level"].fillna("region")  # an earlier run may have had no levels
    frame[figure] = frame[figure].mask(frame["status"] == "all_regions")
    wanted = table.select(keys).to_pandas(use_threads=False).iloc[rows]
    found = [wanted.merge(frame[frame["period"] == each].drop_duplicates(keys), "left", keys) for each in periods]

    def lists(columns: dict[str, str], of_periods: slice) -> Section:
        stacked = {key: np.column_stack([each[name] for each in found[of_periods]]) for key, name in columns.items()}
        return {key: listed(_five_digits(values.astype(float))) for key, values in stacked.items()}

    return {
        "periods": periods,
        "months": [period.first_month for period in map(calendar_period, periods) if period],
        **lists({"values": figure, "trends": "trend", "lows": "trend_low", "highs": "trend_high"}, slice(None)),
        **lists({"changes": "change", "changeLows": "change_low", "changeHighs": "change_high"}, slice(-1, None)),
    }


def _five_digits(values: np.ndarray) -> np.ndarray:
    return np.char.mod("%.5g", values).astype(float)
