"""`veilmark.cluster`."""

import numpy as np
import pandas as pd

from veilmark_engine.errors import BadInput
from veilmark_engine.regions import partition
from veilmark_steward.regions import grouping
from veilmark_steward.regions.naming import name_regions

_NUMBERS = ("lat", "lon", "count")
_LABELS = ("country", "state", "name")


def cluster(
    places: pd.DataFrame, *, minimum: float, method: str = "compact", within_state: bool = False
) -> pd.DataFrame:
    """Group places into regions that each count at least `minimum`. Returns `code` and `region`, one row per code.

    `places` has the columns `code`, `lat`, `lon` and `count`, and may have `country`, `state` and `name`. No region
    crosses a country, nor a state with `within_state`. Rows that repeat a code are added up. `method` is "compact",
    or "greedy" for the algorithm of Eads, Tran and Wong (2020).

    This adds no noise and charges nothing, and the map shows much about the counts: they must be public.
    """
    grouping.check_minimum(minimum)
    chosen = grouping.checked_method(method)
    rows = _checked(places)
    # Codes are sorted, so that the order of the rows decides no tie.
    merging = {column: "first" for column in _LABELS if column in rows}
    table = rows.groupby("code").agg(merging | {"lat": "median", "lon": "median", "count": "sum"}).reset_index()

    zone, counts = grouping.zones(table, within_state), table["count"].to_numpy(dtype=float)
    if short := grouping.short_zones(zone, counts, minimum):
        raise BadInput(grouping.why_short(short, minimum, everywhere=zone.nunique() == 1))
    labels = partition(grouping.points_of(table, zone), counts, float(minimum), chosen)
    region_of = pd.Series(np.array(name_regions(table, labels), dtype=object)[labels], index=table["code"])

    first = rows.drop_duplicates("code")
    return pd.DataFrame({"code": first["given"].to_numpy(), "region": region_of[first["code"]].to_numpy()})


def _checked(places: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(places, pd.DataFrame):
        raise BadInput(f"places must be a DataFrame, not {type(places).__name__}")
    if missing := [column for column in ("code", *_NUMBERS) if column not in places]:
        raise BadInput(f"places needs the columns code, lat, lon and count; it lacks {', '.join(missing)}")
    places = places.reset_index(drop=True)
    rows = places[[column for column in _LABELS if column in places]].assign(
        given=places["code"],
        code=places["code"].astype(str).fillna("").str.strip(),
        **{column: pd.to_numeric(places[column], errors="coerce").astype(float) for column in _NUMBERS},
    )
    if (rows["code"] == "").any():
        raise BadInput(f"row {(rows['code'] == '').argmax() + 1} of places has no code")
    grouping.check_places(rows)
    grouping.check_one_country(rows)
    return rows
