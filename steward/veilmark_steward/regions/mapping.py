"""From located places to a named map."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veilmark_engine import regions
from veilmark_engine.errors import BadInput
from veilmark_steward.regions import grouping
from veilmark_steward.regions.naming import name_regions


@dataclass(frozen=True, kw_only=True)
class Rules:
    minimum: float
    method: regions.Method = "compact"
    within_state: bool = False
    allow_short: bool = False
    previous: Mapping[str, str] | None = None
    keep_borders: bool = False


@dataclass(frozen=True)
class Map:
    places: pd.DataFrame  # with a `region` column
    short: dict[str, float]  # the regions that are a whole country or state under the minimum, with their counts
    mean_km: float


def make_map(places: pd.DataFrame, rules: Rules) -> Map:
    """Group and name `places`, which has one row per code, in order.

    A country or state where nothing counts becomes one region, so that its codes are still in the map.
    """
    zone, counts = grouping.zones(places, rules.within_state), places["count"].to_numpy(dtype=float)
    short = grouping.short_zones(zone, counts, rules.minimum)
    _refuse_short(short, zone.nunique(), rules)

    points = grouping.points_of(places, zone)
    if rules.keep_borders and rules.previous:
        earlier = pd.factorize(places["code"].map(dict(rules.previous)))[0]
        labels = regions.repair(points, counts, rules.minimum, rules.method, earlier)
    else:
        labels = regions.partition(points, counts, rules.minimum, rules.method)
    named = places.assign(region=np.array(name_regions(places, labels, rules.previous), dtype=object)[labels])

    region_of_zone = dict(zip(zone.tolist(), named["region"].tolist(), strict=True))
    short_regions = {region_of_zone[name]: total for name, total in short.items()}
    return Map(named, short_regions, regions.mean_distance(points, counts, labels))


def _refuse_short(short: dict[str, float], zones: int, rules: Rules) -> None:
    counted = {name: total for name, total in short.items() if total > 0}
    if not counted and len(short) == zones:
        raise BadInput(f"no region can reach the minimum of {rules.minimum:g}: every place counts 0")
    if counted and not rules.allow_short:
        reason = grouping.why_short(counted, rules.minimum, everywhere=zones == 1)
        raise BadInput(f"{reason}. Lower the minimum, or accept a region under it with --allow-short")
