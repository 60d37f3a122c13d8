"""What each statistic takes from a row, and which statistics can share their sums."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from veilmark_store.spec import Release
from veilmark_store.spec.fields import Condition
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_store.spec.release import AnyStatistic, entity_column
from veilmark_store.spec.table import Categories, TableStatistic
from veilmark_worker.prepare.cells import places
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import literal, literals
from veilmark_worker.reading.values import Kind

SIZES = "sizes"  # the grain that measures units, for regions that are bands of a unit's size


@dataclass(frozen=True)
class Measure:
    """A statistic's columns in the scanned rows. They are null in a row that it filters out or that has no value."""

    number: int
    statistic: AnyStatistic

    @property
    def columns(self) -> list[str]:
        words = places(self.statistic.shape)[-1][0] + 1 if isinstance(self.statistic, TableStatistic) else 1
        return [f"m{self.number}_{word}" for word in range(words)]

    @property
    def present(self) -> str:
        return " AND ".join(f"{column} IS NOT NULL" for column in self.columns)

    @property
    def drops_zeros(self) -> bool:
        return isinstance(self.statistic, QuantileStatistic) and self.statistic.zeros == "drop"

    def counted(self, rows: pa.Table) -> NDArray[np.bool_]:
        """Which rows count, once their sums are finished."""
        tests = [rows[column].is_valid() for column in self.columns]
        if self.drops_zeros:
            tests.append(pc.not_equal(rows[self.columns[0]], 0))
        return np.asarray(reduce(pc.and_kleene, tests).to_numpy())

    def expressions(self, source: Source) -> list[str]:
        statistic = self.statistic
        if isinstance(statistic, TableStatistic):
            terms: list[list[str]] = [[] for _ in self.columns]
            for (name, categories), (word, stride) in zip(
                statistic.columns.items(), places(statistic.shape), strict=True
            ):
                terms[word].append(f"{_code(source, name, categories)}::BIGINT * {stride}")
            return [" + ".join(word) for word in terms]
        if not isinstance(statistic, QuantileStatistic):
            return ["0::BIGINT"]
        value = source.column(statistic.value, Kind.NUMBER)
        return [_in_fixed_point(value, statistic) if statistic.sum_per else value]

    def finished(self, total: str) -> str:
        """The value that an entity's exact total stands for, rounded one way whichever type held it."""
        if isinstance(self.statistic, QuantileStatistic):
            return f"{total}::HUGEINT::DOUBLE / 1e{_decimals(self.statistic)}"
        return f"{total}::BIGINT"


@dataclass(frozen=True)
class Grain:
    """The statistics that merge rows by the same entity column, or by none."""

    name: str
    entity: str | None
    measures: tuple[Measure, ...]

    @property
    def columns(self) -> list[str]:
        return [column for measure in self.measures for column in measure.columns]

    @property
    def merges(self) -> bool:
        return self.entity is not None or self.name == SIZES

    def partial_sums(self) -> str:
        """SQL for a grain that merges rows. Its results from several scans can be put together and summed again."""
        if self.name == SIZES:
            entity = f"entity_{SIZES}" if self.entity else "NULL::VARCHAR"
            return f"SELECT unit, {entity} AS entity, count(*) AS rows FROM placed GROUP BY ALL"
        counted = " OR ".join(f"({measure.present})" for measure in self.measures)
        sums = ", ".join(f"sum({column}) AS {column}" for column in self.columns)
        return f"""SELECT unit, region, entity_{self.name} AS entity, {sums} FROM placed
            WHERE entity_{self.name} IS NOT NULL AND ({counted}) GROUP BY ALL"""


def grains_of(release: Release) -> list[Grain]:
    by_entity: dict[str | None, list[Measure]] = {}
    for number, statistic in enumerate(release.statistics):
        by_entity.setdefault(entity_column(statistic), []).append(Measure(number, statistic))
    grains = [Grain(f"g{number}", entity, tuple(group)) for number, (entity, group) in enumerate(by_entity.items())]
    if release.regions and release.regions.unit_size:
        grains.append(Grain(SIZES, release.regions.size_per, ()))
    return grains


def passes(source: Source, where: dict[str, Condition]) -> str:
    """SQL that is true or false, never null."""
    tests = ["true"]
    for name, condition in where.items():
        if condition.values is not None:
            tests.append(f"{_key(source, name, condition.values)} IN ({', '.join(map(literal, condition.values))})")
        for operator, limit in ((">=", condition.min), ("<=", condition.max)):
            if limit is not None:
                tests.append(f"{source.column(name, Kind.NUMBER)} {operator} {_double(limit)}")
    return f"coalesce({' AND '.join(tests)}, false)"


def _key(source: Source, name: str, values: tuple[str, ...]) -> str:
    key = source.column(name, Kind.KEY)
    # Spreadsheets write TRUE, and pandas writes True.
    return f"lower({key})" if set(values) <= {"true", "false"} else key


def _code(source: Source, name: str, categories: Categories) -> str:
    if categories.edges is None:
        return f"(list_position({literals(categories.labels)}, {_key(source, name, categories.labels)}) - 1)"
    value = source.column(name, Kind.NUMBER)
    bands = " ".join(f"WHEN {value} < {_double(float(edge))} THEN {code}" for code, edge in enumerate(categories.edges))
    return f"(CASE {bands} WHEN {value} IS NOT NULL THEN {len(categories.edges)} END)"


def _decimals(statistic: QuantileStatistic) -> int:
    """Sums keep fifteen digits of the larger bound, and at least four decimal places."""
    return min(300, max(4, 15 - math.ceil(math.log10(max(map(abs, statistic.bounds))))))


def _in_fixed_point(value: str, statistic: QuantileStatistic) -> str:
    """Whole numbers add up the same in any order, so no other unit's rows can change a sum. The cap stops overflow."""
    cap, whole = ("1e18", "BIGINT") if max(map(abs, statistic.bounds)) <= 1e11 else ("1e26", "DECIMAL(38, 0)")
    scaled = f"{value} * 1e{_decimals(statistic)}"
    return f"(CASE WHEN {scaled} > {cap} THEN {cap} WHEN {scaled} < -{cap} THEN -{cap} ELSE {scaled} END)::{whole}"


def _double(number: float) -> str:
    return f"'{number!r}'::DOUBLE"
