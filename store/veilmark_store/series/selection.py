"""The tiers and regions of each run that a series holds."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self, TypeVar

from veilmark_store.errors import BadInput
from veilmark_store.published import Published
from veilmark_store.published_regions import PublishedRegions, Region, map_path

T = TypeVar("T")


@dataclass(frozen=True)
class Selection:
    """Each function raises one of `refusals` for a run that lacks what was asked for."""

    tiers: Callable[[Published], Collection[Fraction]]
    regions: Callable[[Published], Collection[Region] | None]  # None for all
    refusals: tuple[type[Exception], ...] = (BadInput,)

    @classmethod
    def asked(cls, tier: Fraction | None, region: str | None, level: str | None) -> Self:
        """The selection for a reader who may see everything. A code stands for its region in each run."""
        by_map: dict[object, list[Region]] = {}

        def tiers(run: Published) -> Collection[Fraction]:
            run.table_paths(run.table_names[0], tier)  # which refuses a tier that the run lacks
            return run.manifest.tiers if tier is None else [tier]

        def regions(run: Published) -> list[Region] | None:
            if region is None and level is None:
                return None
            if (key := (run.manifest.files.get(map_path(run) or ""), run.manifest.levels)) not in by_map:
                by_map[key] = PublishedRegions(run).chosen(region, level)
            return by_map[key]

        return cls(tiers, regions)

    def of(self, runs: Sequence[Published]) -> list[tuple[Published, Collection[Fraction], Collection[Region] | None]]:
        """Each run that has a wanted tier, with its wanted tiers and regions.

        A run that lacks the regions is kept with none, since the trend still uses its other regions and its map.
        """
        tiers = self._where_possible(self.tiers, runs)
        kept = [runs[place] for place in tiers]
        regions = self._where_possible(self.regions, kept)
        return [
            (run, each, regions.get(place, ()))
            for place, (run, each) in enumerate(zip(kept, tiers.values(), strict=True))
        ]

    def _where_possible(self, choose: Callable[[Published], T], runs: Sequence[Published]) -> dict[int, T]:
        chosen = {}
        for place, run in enumerate(runs):
            try:
                chosen[place] = choose(run)
            except self.refusals:
                if not chosen and run is runs[-1]:
                    raise
        return chosen
