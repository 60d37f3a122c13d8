"""Readable names for regions. A name never comes to mean another set of codes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

import numpy as np
import pandas as pd

from veilmark_engine.regions.geometry import Points, centres
from veilmark_engine.weights import Ints

_EDITION = re.compile(r" v([0-9]{1,9})$")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_T = TypeVar("_T")


def name_regions(places: pd.DataFrame, labels: Ints, previous: Mapping[str, str] | None = None) -> list[str]:
    """Name each label, as in "Oakland, CA 94612", after the town that counts most in it, and that town's main code.

    A region with just the codes of one in `previous` keeps that name. The others end in the next edition's mark, "v2",
    so they differ also from the names that earlier maps have retired.
    """
    previous = previous or {}
    codes = places["code"].astype(str).tolist()
    members = _members(dict(zip(codes, labels.tolist(), strict=True)))
    kept = {group: name for name, group in _members(previous).items()}
    mark = _next_mark(set(previous.values()))
    taken = {name.casefold() for name in previous.values()}
    names = []
    for label, title in enumerate(_titles(places, labels)):
        name = kept.get(members[label]) or _unused(title, mark, taken)
        taken.add(name.casefold())
        names.append(name)
    return names


def _members(region_of: Mapping[str, _T]) -> dict[_T, frozenset[str]]:
    codes = defaultdict(list)
    for code, region in region_of.items():
        codes[region].append(code)
    return {region: frozenset(group) for region, group in codes.items()}


def _titles(places: pd.DataFrame, labels: Ints) -> list[str]:
    counts = places["count"].to_numpy(dtype=float)
    towns = places["name" if "name" in places else "code"].fillna(places["code"])
    in_town = places["count"].groupby([labels, towns]).transform("sum").to_numpy()
    xyz = Points(places["lat"].to_numpy(), places["lon"].to_numpy(), labels).xyz()
    off_centre = np.linalg.norm(xyz - centres(xyz, np.maximum(counts, 1e-12), labels)[labels], axis=1).round(3)
    best_first = np.lexsort((off_centre, -counts, -in_town, labels))
    seats = places.iloc[best_first[np.flatnonzero(np.diff(labels[best_first], prepend=-1))]]
    parts = seats.reindex(columns=["name", "state", "code"]).astype(str).fillna("")
    return [_title(*row) for row in zip(*(parts[column].tolist() for column in parts), strict=True)]


def _title(town: str, state: str, code: str) -> str:
    town, state = _plain(town), _plain(state)
    return f"{town}, {state} {code}" if town and state else f"{town or f'Around {state}'.strip()} {code}"


def _plain(text: str) -> str:
    # GeoNames lists a postcode's districts in brackets, and a spreadsheet would run a name that starts with "=".
    words = _CONTROLS.sub(" ", text).split("(")[0].split()
    return " ".join(words).lstrip("=+-@ ")[:60].strip()


def _next_mark(names: set[str]) -> str:
    editions = [int(found[1]) if (found := _EDITION.search(name)) else 1 for name in names]
    return f" v{max(editions) + 1}" if editions else ""


def _unused(title: str, mark: str, taken: set[str]) -> str:
    name, copy = title + mark, 1
    while name.casefold() in taken:
        copy += 1
        name = f"{title} ({copy}){mark}"
    return name
