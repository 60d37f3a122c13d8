"""A release's runs in order: the newest revision of each period, and what changed from one to the next."""

from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from veilmark_store.errors import NotFound
from veilmark_store.objects import Objects
from veilmark_store.published import Published, periods_in_order
from veilmark_store.published_regions import Region
from veilmark_store.runs.identity import RunId, check_names
from veilmark_store.runs.levels import Level
from veilmark_store.runs.plan import Plan
from veilmark_store.runs.records import RunRecords
from veilmark_store.spec.regions import FINEST
from veilmark_store.spec.statistic import Statistic

if TYPE_CHECKING:
    import pyarrow as pa

# Keys that change a figure's noise, and not what it measures. Any other key redefines it.
_ONLY_NOISE = {"share", "overall_share", "borrow", "quantiles", "max_margin", "digits"}


@dataclass(frozen=True)
class Edition:
    """One run's table of one statistic, in one tier."""

    plan: Plan
    name: str  # of the table
    table: "pa.Table"
    cap: float | None = None  # what the run chose, if the spec leaves that to it
    withdrawn: bool = False
    shown: Collection[Region] | None = None  # the regions that the reader gets; None for all

    @property
    def run(self) -> RunId:
        return self.plan.run

    @property
    def statistic(self) -> Statistic:
        return next(each for each in self.plan.release.statistics if each.name == self.name.partition(".")[0])

    @property
    def definition(self) -> tuple[Any, ...]:
        """Everything but the map that decides what the figures measure."""
        release, column = self.plan.release, self.plan.release.regions and self.plan.release.regions.column
        rows = (release.dataset.name, release.dataset.time, release.window, release.where, column)
        return (*rows, self.statistic.without_wording().model_dump(exclude=_ONLY_NOISE))

    @cached_property
    def codes(self) -> dict[tuple[str, str], set[str]]:
        """The codes in each region, by level and name."""
        region_map, codes = self.plan.region_map, defaultdict(set)
        for name in (*self.plan.release.levels, FINEST):
            holders = dict(zip(region_map.regions, Level(name, region_map, 1).holders, strict=True))
            for code, region in region_map.codes.items():
                codes[name, holders[region]].add(code)
        return dict(codes)


def newest_runs(objects: Objects, release: str, wanted: Callable[[str], bool] = bool) -> list[Published]:
    """Each period's newest published revision, in the order of `periods_in_order`."""
    check_names(release)
    found = []
    for label in periods_in_order(objects, release, wanted):
        with suppress(NotFound):  # its first run is still being written
            found.append(Published.find(objects, release, label))
    return found


# Each of a run's tasks reads the same year of earlier plans, and checking a plan takes longer than a small draw.
_decoded_plan = lru_cache(maxsize=16)(Plan.decode)


def plan_of(published: Published, *, cached: bool = True) -> Plan:
    """The run's plan. Without `cached` it is not kept, since a plan with its map can take megabytes."""
    key = RunRecords(published.objects, published.run).key(f"plan-{published.manifest.plan}")
    return (_decoded_plan if cached else Plan.decode)(published.objects.read(key), key)


def read_edition(published: Published, name: str, tier: Fraction) -> Edition:
    """The run's table in one tier."""
    return edition_of(published, plan_of(published), name, tier, published.table(name, tier), None)


def edition_of(
    published: Published, plan: Plan, name: str, tier: Fraction, table: "pa.Table", shown: Collection[Region] | None
) -> Edition:
    caps = {
        each.epsilon: each.calibration.cap
        for each in published.manifest.accuracy
        if each.calibration and each.statistic == name.partition(".")[0]
    }
    return Edition(plan, name, table, caps.get(tier), published.withdrawal() is not None, shown)
