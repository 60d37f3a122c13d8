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

    # A tenth at a time, since the whole list's records take 100 MB.
    records = (record for digit in "0123456789" for record in zipcodes.similar_to(digit))
    rows = [(z["zip_code"], float(z["lat"]), float(z["long"]), z["state"], z["city"]) for z in records]
    zips = pd.DataFrame(sorted(rows), columns=["code", "lat", "lon", "state", "name"])
    zips.loc[(zips["lat"] == 0) & (zips["lon"] == 0), ["lat", "lon"]] = float("nan")
    return zips
