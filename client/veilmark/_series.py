"""`veilmark.series`."""

from typing import TYPE_CHECKING

from veilmark_engine.accounting import Number, exact
from veilmark_steward.run.stores import Location, store_for
from veilmark_store.errors import NotFound
from veilmark_store.published import Published
from veilmark_store.series import Selection, newest_runs, read_series

if TYPE_CHECKING:
    import pandas as pd


def series(
    name: str,
    statistic: str,
    *,
    store: Location | None = None,
    epsilon: Number | None = None,
    region: str | None = None,
    level: str | None = None,
) -> "pd.DataFrame":
    """A statistic of the release `name` over all its published periods, with each figure's trend. It costs no ε.

    The columns are period, revision, the result's own, and trend, trend_low, trend_high, change, change_low and
    change_high. Each period has its newest revision. A withdrawn run's rows have the status "withdrawn", and no trend.
    `region` is a name, or a code such as a zip.

    Raises:
        BadInput: no published run has that statistic, tier, region or level.
    """
    table = read_series(published_runs(name, store), statistic, selection(epsilon, region, level))
    frame: pd.DataFrame = table.to_pandas(use_threads=False)
    return frame


def published_runs(name: str, store: Location | None) -> list[Published]:
    if not (runs := newest_runs(objects := store_for(store), name)):
        raise NotFound(f"no run of {name} is published in {objects.url}")
    return runs


def selection(epsilon: Number | None, region: str | None, level: str | None) -> Selection:
    tier = None if epsilon is None else exact(epsilon, "epsilon")
    return Selection.asked(tier, None if region is None else str(region), level)
