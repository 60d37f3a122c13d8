"""From a table of places (code, lat, lon, count, and perhaps country and state) to numbered regions."""

import math
from typing import cast, get_args

import numpy as np
import pandas as pd

from veilmark_engine import regions
from veilmark_engine.errors import BadInput
from veilmark_engine.regions.geometry import Points
from veilmark_engine.weights import Floats

MAX_PLACES = 1_000_000
_CANADIAN = r"[A-Za-z][0-9][A-Za-z](?:[ -]?[0-9][A-Za-z][0-9])?"


def checked_method(method: str) -> regions.Method:
    if method not in get_args(regions.Method):
        raise BadInput(f"method must be compact or greedy, not {method!r}")
    return cast(regions.Method, method)


def check_minimum(minimum: float) -> None:
    if isinstance(minimum, bool) or not isinstance(minimum, int | float | np.number) or not 1e-9 <= minimum < math.inf:
        raise BadInput(f"the minimum must be a number above 0, not {minimum!r}")


def check_places(places: pd.DataFrame) -> None:
    """Refuse the first place whose centre or count cannot be right."""
    if not 0 < len(places) <= MAX_PLACES:
        raise BadInput(f"give between 1 and {MAX_PLACES:,} places, not {len(places):,}")
    rules = {
        "lat": (-90, 90, "a latitude lies between -90 and 90; are lat and lon swapped?"),
        "lon": (-180, 180, "a longitude lies between -180 and 180"),
        "count": (0, 1e18, "a count is a number of at least 0"),
    }
    for column, (low, high, rule) in rules.items():
        wrong = places[~places[column].between(low, high)]
        if len(wrong):
            code, value = wrong["code"].iloc[0], wrong[column].iloc[0]
            fault = f"no number for {column}" if math.isnan(value) else f"{column} {value:g}, but {rule}"
            raise BadInput(f"place {str(code)!r} has {fault}")


def check_one_country(places: pd.DataFrame) -> None:
    stated = pd.DataFrame({"code": places["code"], "country": _text(places, "country").str.upper()})
    stated = stated[stated["country"] != ""].drop_duplicates()
    if len(twice := stated[stated["code"].duplicated()]):
        code = twice["code"].iloc[0]
        both = " and ".join(stated["country"][stated["code"] == code])
        raise BadInput(f"the code {code!r} is in {both}, but a map gives a code one region; prefix codes by country")


def countries(places: pd.DataFrame) -> "pd.Series[str]":
    """The stated country. Without one, only Canadian codes tell theirs, and the others share the country ''."""
    # London has districts such as W1A too.
    in_britain = places["lon"].between(-11, 2) & places["lat"].between(49, 61)
    canadian = places["code"].astype(str).str.strip().str.fullmatch(_CANADIAN) & ~in_britain
    stated = _text(places, "country").str.upper()
    return stated.mask((stated == "") & canadian, "CA")


def zones(places: pd.DataFrame, within_state: bool) -> "pd.Series[str]":
    """For each place, the area that its region must stay in, such as 'CA' or 'ON, CA'."""
    if not within_state:
        return countries(places)
    states = _text(places, "state").str.upper()
    if (states == "").any():
        code = places["code"][states == ""].iloc[0]
        raise BadInput(f"place {str(code)!r} has no state, so regions cannot be kept within states; add a state column")
    return (states + ", " + countries(places)).str.removesuffix(", ")


def points_of(places: pd.DataFrame, zone: "pd.Series[str]") -> Points:
    numbers = pd.factorize(zone, sort=True)[0].astype(np.int64)
    return Points(places["lat"].to_numpy(dtype=float), places["lon"].to_numpy(dtype=float), numbers)


def short_zones(zone: "pd.Series[str]", counts: Floats, minimum: float) -> dict[str, float]:
    """The zones that fall short of the minimum as a whole, with what they count."""
    numbers, names = pd.factorize(zone, sort=True)
    totals = np.bincount(numbers, counts)
    return {str(names[short]): float(totals[short]) for short in regions.short_of(numbers, counts, minimum)}


def why_short(short: dict[str, float], minimum: float, *, everywhere: bool) -> str:
    if everywhere and len(short) == 1:
        return f"no region can reach the minimum of {minimum:g}: all places together count {sum(short.values()):g}"
    listed = "; ".join(f"{name or 'the places with no country'}: {total:g}" for name, total in list(short.items())[:12])
    more = f"; and {len(short) - 12} more" if len(short) > 12 else ""
    return f"regions stay within borders, and these areas count less than the minimum of {minimum:g} ({listed}{more})"


def _text(places: pd.DataFrame, column: str) -> "pd.Series[str]":
    if column not in places:
        return pd.Series("", index=places.index, dtype=str)
    return places[column].astype(str).fillna("").str.strip()
