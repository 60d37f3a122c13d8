"""Which statistics can share their partial sums."""

import math
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmark_store.spec import Release
from veilmark_store.spec.categories import Categories
from veilmark_store.spec.release import AnyStatistic
from veilmark_worker.kinds import kind_of
from veilmark_worker.kinds.base import Kind
from veilmark_worker.reading.conditions import category_code
from veilmark_worker.reading.source import Source

SIZES = "sizes"  # the sum group that measures units, for regions that are bands of a unit's size


@dataclass(frozen=True)
class Measure:
    """A statistic's columns in the scanned rows. They are null in a row that it filters out or that has no value."""

    number: int
    kind: Kind[AnyStatistic]

    @property
    def statistic(self) -> AnyStatistic:
        return self.kind.statistic

    @property
    def columns(self) -> list[str]:
        return [f"m{self.number}_{word}" for word in range(self.kind.width)]

    @property
    def present(self) -> str:
        """SQL that is true where a row has all of this statistic's values."""
        return " AND ".join(f"{column} IS NOT NULL" for column in self.columns)

    def counted(self, rows: pa.Table) -> NDArray[np.bool_]:
        """Which rows count, once their sums are finished."""
        tests = [rows[column].is_valid() for column in self.columns]
        if self.kind.drops_zeros:
            tests.append(pc.not_equal(rows[self.columns[0]], 0))
        return np.asarray(reduce(pc.and_kleene, tests).to_numpy())


@dataclass(frozen=True)
class SumGroup:
    """The statistics that have the same breakdown, and merge rows by the same entity column or by none.

    In their partial sums, the column `region` holds the row's group: its region and its breakdown.
    """

    name: str
    entity: str | None
    measures: tuple[Measure, ...]
    by: dict[str, Categories] = field(default_factory=dict)

    @property
    def breakdowns(self) -> int:
        return math.prod(len(categories.labels) for categories in self.by.values())

    @property
    def keys(self) -> list[str]:
        """The scanned columns, besides a measure's own, without which a row does not count."""
        return [f"{key}_{self.name}" for key, needed in (("entity", self.entity), ("breakdown", self.by)) if needed]

    def breakdown(self, source: Source) -> str:
        """SQL for the position of a row's combination of categories."""
        position = "0"
        for name, categories in self.by.items():
            position = f"({position} * {len(categories.labels)} + {category_code(source, name, categories)})"
        return f"{position}::INTEGER"

    @property
    def columns(self) -> list[str]:
        return [column for measure in self.measures for column in measure.columns]

    @property
    def merges(self) -> bool:
        """Whether the scan adds rows up, as opposed to passing them on one by one."""
        return self.entity is not None or self.name == SIZES

    def partial_sums(self) -> str:
        """SQL for a sum group that merges rows. Its results from several scans can be put together and summed again."""
        if self.name == SIZES:
            entity = f"entity_{SIZES}" if self.entity else "NULL::VARCHAR"
            return f"SELECT unit, {entity} AS entity, count(*) AS rows FROM placed GROUP BY ALL"
        counted = " OR ".join(f"({measure.present})" for measure in self.measures)
        sums = ", ".join(f"sum({column}) AS {column}" for column in self.columns)
        region = f"region * {self.breakdowns} + breakdown_{self.name}" if self.by else "region"
        keyed = " AND ".join(f"{key} IS NOT NULL" for key in self.keys)
        return f"""SELECT unit, {region} AS region, entity_{self.name} AS entity, {sums} FROM placed
            WHERE {keyed} AND ({counted}) GROUP BY ALL"""


def sum_groups_of(release: Release) -> list[SumGroup]:
    alike: dict[object, list[Measure]] = {}
    for number, statistic in enumerate(release.statistics):
        alike.setdefault((statistic.entity, *statistic.by.items()), []).append(Measure(number, kind_of(statistic)))
    sum_groups = [
        SumGroup(f"g{number}", measures[0].statistic.entity, tuple(measures), measures[0].statistic.by)
        for number, measures in enumerate(alike.values())
    ]
    if release.regions and release.regions.unit_size:
        sum_groups.append(SumGroup(SIZES, release.regions.size_per, ()))
    return sum_groups
