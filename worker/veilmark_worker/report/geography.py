"""A page's regions at every level, the public codes that a reader can search for, and where those lie."""

import re
from typing import Any

from veilmark_store.postcodes import postcode_key
from veilmark_store.region_map import RegionMap
from veilmark_store.runs.levels import Level
from veilmark_store.runs.plan import Plan
from veilmark_store.spec.regions import FINEST, Regions

Centres = dict[str, tuple[float, float]]

_MOST_CODES = 200_000
_FIVE_DIGITS = re.compile(r"[0-9]{5}(-[0-9]{4})?")
# Other countries' codes and county numbers are zips by chance, but under half of them are.
_KNOWN_SHARE = 0.9
_BEYOND_CHANCE = 20


def published_regions(plan: Plan) -> dict[str, Any]:
    """The regions in the order of the tables, coarse to fine, each with the position of the one that holds it."""
    levels = [Level(name, plan.region_map, plan.batch_size) for name in (*plan.release.levels, FINEST)]
    names: list[str] = []
    parents: list[int | None] = []
    spans: list[dict[str, Any]] = []
    for above, level in zip([None, *levels], levels, strict=False):
        parents += (
            [spans[-1]["start"] + each for each in level.parents_in(above, 1)] if above else [None] * len(level.regions)
        )
        spans.append({"name": level.name, "start": len(names), "count": len(level.regions)})
        names += level.regions
    return {"regions": names, "levels": spans, "parents": parents if plan.release.levels else None}


def geography(region_map: RegionMap, regions: Regions | None) -> dict[str, Any]:
    """Each finest region's other codes, and its dots on the map as latitude, longitude, latitude, and so on."""
    centres = region_map.centres or _zip_centres(list(region_map.codes), (regions and regions.column) or "")
    codes: dict[str, list[str]] = {region: [] for region in region_map.regions}
    dots: dict[str, list[float]] = {region: [] for region in region_map.regions}
    searchable, most_each = len(region_map.codes) <= _MOST_CODES, _MOST_CODES // len(codes)
    for code, region in region_map.codes.items():
        if searchable and code != region:
            codes[region].append(code)
        if code in centres and (searchable or len(dots[region]) < 2 * most_each):
            lat, lon = centres[code]
            if abs(lat) <= 90 and abs(lon) <= 360:  # false for NaN too
                dots[region] += (round(lat, 3), round(lon, 3))
    return {
        "codes": list(codes.values()) if any(codes.values()) else None,
        "dots": list(dots.values()) if any(dots.values()) else None,
    }


def _zip_centres(codes: list[str], column: str) -> Centres:
    """The codes' centres if they are clearly US zips, and otherwise none: Melbourne's 3053 is not the zip 03053."""
    whole = sum(_FIVE_DIGITS.fullmatch(code) is not None for code in codes)
    named = "zip" in column.lower() and (whole or len(codes) >= _BEYOND_CHANCE)
    if not named and whole < max(_BEYOND_CHANCE, _KNOWN_SHARE * len(codes)):
        return {}
    import zipcodes

    keys = {code: postcode_key(code) for code in codes}
    known = {
        record["zip_code"]: (float(record["lat"]), float(record["long"]))
        for digit in {key[0] for key in keys.values() if _FIVE_DIGITS.fullmatch(key)}
        for record in zipcodes.similar_to(digit)
    }
    found = {code: known[key] for code, key in keys.items() if key in known}
    if len(found) < _KNOWN_SHARE * len(codes):
        return {}
    return {code: centre for code, centre in found.items() if centre != (0, 0)}
