"""The nested sets of regions that a run draws, and how each is cut into batches."""

from dataclasses import dataclass
from functools import cached_property

from veilmark_store.region_map import RegionMap
from veilmark_store.spec.regions import ALL, FINEST

ALL_REGIONS = "overall"  # the one batch of the level "all"


@dataclass(frozen=True)
class Level:
    """A statistic draws one *group* for each region and breakdown, numbered region × breakdowns + breakdown."""

    name: str
    region_map: RegionMap
    batch_size: int  # of the finest regions; a coarser level has at most as many batches as they do

    @cached_property
    def holders(self) -> list[str]:
        """For each of the finest regions, the region of this level that holds it."""
        finest = self.region_map.regions
        if self.name == FINEST:
            return finest
        return [ALL if self.name == ALL else self.region_map.levels[self.name][region] for region in finest]

    @cached_property
    def regions(self) -> list[str]:
        return list(dict.fromkeys(self.holders))

    @cached_property
    def batches(self) -> dict[str, range]:
        """The positions of the regions that one task draws, by the batch's name."""
        if self.name == ALL:
            return {ALL_REGIONS: range(1)}
        count = len(self.regions)
        size = -(-self.batch_size * count // len(self.holders))
        prefix = "" if self.name == FINEST else f"level{list(self.region_map.levels).index(self.name)}_"
        starts = range(0, count, size)
        return {f"{prefix}{number}": range(start, min(count, start + size)) for number, start in enumerate(starts)}

    def groups_holding(self, breakdowns: int) -> list[int]:
        """For each group of the finest level, the group of this level that holds it."""
        return [region * breakdowns + breakdown for region in self._positions for breakdown in range(breakdowns)]

    def parents_in(self, coarser: "Level", breakdowns: int) -> list[int]:
        """For each group of this level, the group of a coarser level that holds it."""
        parents = dict(zip(self.groups_holding(breakdowns), coarser.groups_holding(breakdowns), strict=True))
        return [parents[group] for group in range(len(parents))]

    @cached_property
    def _positions(self) -> list[int]:
        position = {region: number for number, region in enumerate(self.regions)}
        return [position[holder] for holder in self.holders]
