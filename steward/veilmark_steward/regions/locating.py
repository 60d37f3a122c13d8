"""From the rows of users' files to one row per known code, each with a centre."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veilmark_engine.errors import BadInput
from veilmark_steward.regions import grouping
from veilmark_steward.regions.united_states import us_zips
from veilmark_store.postcodes import postcode_key

_COLUMNS = {"code": str, "lat": float, "lon": float, "count": float, "country": str, "state": str, "name": str}
_MOST_UNKNOWN = 0.2
_SAME_COUNTRY = {"USA": "US", "UNITED STATES": "US", "CAN": "CA", "CANADA": "CA"}


@dataclass(frozen=True)
class Located:
    """`places` is sorted by code. `borrowed` are the codes with no centre, which stand at a similar code's."""

    places: pd.DataFrame
    borrowed: list[str]


def locate(rows: pd.DataFrame, centres: Sequence[pd.DataFrame] = ()) -> Located:
    """Add up `rows` by code, and bring in every code of each list of centres that is used.

    A code's centre comes from its own rows, else from `centres`, else from the installed US zips.
    """
    listed = [_tidy(table.assign(count=0.0), own=set()) for table in centres]
    own = {code for table in listed for code in table["code"]}
    tables = [_tidy(rows, own), *listed]
    own |= set(tables[0].dropna(subset="lat")["code"])
    if _needs_zips(tables[0][~tables[0]["code"].isin(own)], has_centres=bool(own)):
        tables.append(us_zips().assign(count=0.0, country="US"))

    places = _describe_zips(_merge(tables))
    places["country"] = _countries(places)
    borrowed = places["code"][places["lat"].isna()].tolist()
    _check_recognised(tables, set(borrowed))
    return Located(_borrow_centres(places), borrowed)


def _merge(tables: list[pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat([table.assign(source=number) for number, table in enumerate(tables)], ignore_index=True)
    grouping.check_one_country(rows)
    centres = rows.dropna(subset="lat").groupby(["code", "source"])[["lat", "lon"]].median().groupby("code").first()
    places = rows.groupby("code").agg({"count": "sum", "country": "first"}).join(centres)
    # A directory may spell states out, and its `name` may be an office's, so the lists of centres speak first.
    for column in ("state", "name"):
        votes = rows.groupby(["code", "source", column]).size().rename("votes").reset_index()
        places[column] = votes.sort_values(["source", "votes"], kind="stable").groupby("code")[column].last()
    return places.reset_index()


def _describe_zips(places: pd.DataFrame) -> pd.DataFrame:
    """Give zips that came with centres of their own their town and state, if they lack them."""
    lacking = places["code"].str.fullmatch("[0-9]{5}") & (places["name"].isna() | places["state"].isna())
    if not (lacking & (places["lon"] < -60)).any():
        return places
    zips = us_zips().set_index("code").reindex(places["code"]).reset_index()
    same_place = lacking & ((zips[["lat", "lon"]] - places[["lat", "lon"]]).abs() < 2).all(axis=1)
    return places.fillna(zips.loc[same_place, ["name", "state"]])


def _tidy(rows: pd.DataFrame, own: set[str]) -> pd.DataFrame:
    rows = rows.reindex(columns=list(_COLUMNS)).astype(_COLUMNS).reset_index(drop=True)
    rows["country"] = rows["country"].str.upper().replace(_SAME_COUNTRY)
    nowhere = ((rows["lat"] == 0) & (rows["lon"] == 0)) | (rows["lat"].isna() & rows["lon"].isna())
    grouping.check_places(rows.assign(lat=rows["lat"].mask(nowhere, 0), lon=rows["lon"].mask(nowhere, 0)))
    rows.loc[nowhere, ["lat", "lon"]] = np.nan

    # Only a code in North America is rewritten: 2134 is a zip in Boston, and a postcode in Sydney.
    in_america = rows["lat"].between(17, 84) & rows["lon"].between(-180, -52)
    lost_zeros = rows["lat"].between(17, 48) & rows["lon"].between(-80, -64)
    is_short = rows["code"].str.len() < 5
    unplaced = rows["lat"].isna() & ~rows["code"].isin(own) & ~(is_short & _has_short_codes(rows, own, lost_zeros))
    american = rows["country"].isin(["US", "CA"]) | (
        rows["country"].isna() & (unplaced | lost_zeros | (in_america & ~is_short))
    )
    rows["code"] = rows["code"].mask(american, rows["code"][american].map(postcode_key))
    return rows


def _has_short_codes(rows: pd.DataFrame, own: set[str], lost_zeros: "pd.Series[bool]") -> bool:
    """Whether numbers of under five digits are known to be some other country's codes."""
    placed = rows["code"][rows["lat"].notna() & ~lost_zeros]
    return any(code.isdigit() and len(code) < 5 for code in own.union(placed))


def _needs_zips(unplaced: pd.DataFrame, *, has_centres: bool) -> bool:
    zips = unplaced["code"].str.fullmatch("[0-9]{5}") & (unplaced["country"].fillna("US") == "US")
    return bool(zips.any()) and (not has_centres or bool(unplaced["code"][zips].isin(us_zips()["code"]).any()))


def _check_recognised(tables: list[pd.DataFrame], unplaced: set[str]) -> None:
    """Refuse a file with many unknown codes, which are probably another country's. A few are usual."""
    given = set(tables[0]["code"])
    unknown = sorted((given & unplaced).difference(*(table["code"] for table in tables[1:])))
    if len(unknown) > max(1, _MOST_UNKNOWN * len(given)):
        raise _no_centre(unknown)


def _no_centre(codes: list[str]) -> BadInput:
    return BadInput(
        f"no centre is known for {', '.join(map(repr, codes[:5]))} ({len(codes):,} in all). Only US zips come with "
        "the install: add the columns lat and lon, or give a file of centres with --centres"
    )


def _countries(places: pd.DataFrame) -> "pd.Series[str]":
    """Where a country is stated for some codes only, the others take it from codes of the same form, if all agree."""
    country = grouping.countries(places).replace("", None)
    form = places["code"].str.replace("[0-9]", "9", regex=True).str.replace("[A-Za-z]", "A", regex=True)
    stated = country.groupby(form)
    return country.fillna(stated.transform("first").where(stated.transform("nunique") == 1)).astype(str)


def _borrow_centres(places: pd.DataFrame) -> pd.DataFrame:
    """Give a code with no centre that of a neighbour in code order, since codes that begin alike lie together."""
    if places["lat"].notna().all():
        return places
    country, code, size = places["country"].fillna(""), places["code"], places["code"].str.len()
    for prefix in (3, 2, 1):
        alike = [country, size, code.str[:prefix]]
        earlier = places.groupby(alike)[["lat", "lon", "state"]].ffill()
        filled = earlier.groupby(alike).bfill()
        places = places.fillna(filled[places["lat"].isna()])
    if lost := code[places["lat"].isna()].tolist():
        raise _no_centre(lost)
    return places
