"""How many rows a scan read, and why some counted nowhere. These are true counts, for the steward alone."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from veilmark_store.runs.workspace import Done
from veilmark_store.spec import Release

# A row is counted under the first of these that applies.
ROW_FATES = ("no_time", "outside_window", "filtered", "no_unit", "outside_regions")
STATISTIC_FATES = ("filtered", "no_value", "counted")
ROWS_OF_UNIT = "rows_of_unit"  # STATISTIC.rows_of_unit.M counts the rows whose unit has M


@dataclass(frozen=True)
class Tally:
    rows: dict[str, int]  # "read", then by fate
    statistics: dict[str, dict[str, int]]  # by fate; "outside_bounds" and "zeros" count values, after sum_per
    # By statistic, how many units have each number of rows. It is kept only with large_units = "scale".
    unit_sizes: dict[str, dict[int, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, release: Release, notes: Iterable[Done]) -> Self:
        counts = sum((Counter(note.tally) for note in notes), Counter[str]())

        def fates_of(name: str) -> dict[str, int]:
            impossible = ["impossible"] if counts[f"{name}.impossible"] else []  # rows that break a rule of `never`
            return {
                fate: counts[f"{name}.{fate}"] for fate in (*STATISTIC_FATES, "zeros", "outside_bounds", *impossible)
            }

        sizes: dict[str, dict[int, int]] = {}
        for key, rows in counts.items():
            name, found, size = key.partition(f".{ROWS_OF_UNIT}.")
            if found:
                sizes.setdefault(name, {})[int(size)] = rows // int(size)
        return cls(
            {fate: counts[fate] for fate in ("read", *ROW_FATES)},
            {each.name: fates_of(each.name) for each in release.statistics},
            sizes,
        )

    @property
    def empty_statistics(self) -> list[str]:
        return [name for name, fates in self.statistics.items() if not fates["counted"]]

    @property
    def dropped_share(self) -> float:
        """Of the rows that the window and the filters ask for, the share that the worst-off statistic cannot use."""
        lost = self.rows["no_time"] + self.rows["no_unit"] + self.rows["outside_regions"]
        return max(
            1 - fates["counted"] / max(1, lost + fates["no_value"] + fates.get("impossible", 0) + fates["counted"])
            for fates in self.statistics.values()
        )

    def exceeds(self, max_dropped: float | None) -> bool:
        return max_dropped is not None and round(self.dropped_share, 12) > max_dropped

    def summary(self) -> dict[str, Any]:
        return {"rows": self.rows, "statistics": self.statistics, "dropped_share": round(self.dropped_share, 6)}
