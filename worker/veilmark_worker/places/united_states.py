"""The US zip codes that come with the install."""

from functools import cache

import pandas as pd


def us_zips() -> pd.DataFrame:
    """Every zip, in order: code, lat, lon, state, name. Military and a few other zips have no centre."""
    return _load().copy()


def us_centres() -> pd.DataFrame:
    """Every zip that has a centre, in order: code, lat, lon, state, name."""
    return _load().dropna(subset="lat").reset_index(drop=True)


@cache
def _load() -> pd.DataFrame:
    import zipcodes

    rows = [(z["zip_code"], float(z["lat"]), float(z["long"]), z["state"], z["city"]) for z in zipcodes.list_all()]
    zips = pd.DataFrame(sorted(rows), columns=["code", "lat", "lon", "state", "name"])
    zips.loc[(zips["lat"] == 0) & (zips["lon"] == 0), ["lat", "lon"]] = float("nan")
    return zips
