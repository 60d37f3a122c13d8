"""The regions of a published run at every level, and which of them a reader means."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING, NamedTuple

from veilmark_store.errors import BadInput, NotFound
from veilmark_store.published import Published
from veilmark_store.region_map import RegionMap
from veilmark_store.spec.regions import ALL, FINEST

if TYPE_CHECKING:
    import pyarrow as pa


class Region(NamedTuple):
    """A state and one of the finest regions may have the same name, so the level is part of it."""

    level: str
    name: str


class PublishedRegions:
    def __init__(self, published: Published) -> None:
        self.levels = (*published.manifest.levels, FINEST)  # coarse to fine
        path = map_path(published)
        columns = [level for level in self.levels if level not in (ALL, FINEST)]
        self._map = RegionMap.parse(published.file(path), path, columns) if path else RegionMap.of_values([ALL])
        self._above: dict[Region, list[Region]] = {}
        for name in self._map.regions:
            holders = {ALL: ALL, FINEST: name} | {level: self._map.levels[level][name] for level in columns}
            chain = [Region(level, holders[level]) for level in self.levels]
            self._above |= {region: chain[:depth] for depth, region in enumerate(chain)}
        self._by_folded_name: dict[str, list[Region]] = defaultdict(list)
        for region in self._above:
            self._by_folded_name[region.name.casefold()].append(region)
        # Without a map, the one region holds everything, as the level "all" does.
        self.whole = {region for region in self._above if region.level == ALL or path is None}

    def __iter__(self) -> Iterator[Region]:
        return iter(self._above)

    def above(self, region: Region) -> list[Region]:
        """The regions of the coarser levels that hold this one."""
        return self._above[region]

    def lookup(self, typed: str) -> list[Region]:
        """The regions of that name, in any letter case and coarse to fine; else the one that holds that code."""
        alike = self._by_folded_name.get(typed.strip().casefold(), [])
        named = [region for region in alike if region.name in (typed, typed.strip())]
        if named or len({region.name for region in alike}) == 1:
            return sorted(named or alike, key=lambda region: self.levels.index(region.level))
        holder = self._map.region_of(typed.strip())
        return [Region(FINEST, holder)] if holder else []

    def find(self, typed: str) -> list[Region]:
        """As `lookup`, but it raises `NotFound`, with some names that come close."""
        if found := self.lookup(typed):
            return found
        names, wanted = list(dict.fromkeys(region.name for region in self._above)), typed.strip().casefold()
        near = [name for name in names if wanted in name.casefold()] or get_close_matches(typed[:100], names) or names
        raise NotFound(f"the run has no region {typed[:100]!r}; it has, for one, {', '.join(map(repr, near[:5]))}")

    def level(self, typed: str) -> str:
        if (level := typed.strip().lower()) not in self.levels:
            raise BadInput(f"the run has no level {typed[:100]!r}; it has {', '.join(self.levels)}")
        return level

    def chosen(self, region: str | None, level: str | None) -> list[Region]:
        """The regions that a reader who may see them all has asked for."""
        chosen = list(self if region is None else self.find(region))
        if level is not None:
            wanted = self.level(level)
            if not (chosen := [each for each in chosen if each.level == wanted]):
                raise BadInput(f"the run has no such region at the level {wanted}")
        return chosen

    def select(self, table: "pa.Table", regions: Collection[Region]) -> "pa.Table":
        """The rows of those regions, in the table's order."""
        import pyarrow as pa
        import pyarrow.compute as pc

        if len(self.levels) == 1:
            return table.filter(pc.is_in(table["region"], pa.array([each.name for each in regions], pa.string())))
        keys = pc.binary_join_element_wise(table["level"], table["region"], "\0")
        return table.filter(pc.is_in(keys, pa.array(["\0".join(each) for each in regions], pa.string())))


def map_path(published: Published) -> str | None:
    """The region map among the run's files. Every tier has the same one."""
    return next((path for path in published.manifest.files if path.endswith("/regions.csv")), None)
