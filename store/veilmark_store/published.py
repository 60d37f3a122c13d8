"""Reading what a run published."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Self

from pydantic import BaseModel

from veilmark_engine.calibration.result import Calibration
from veilmark_store.errors import NotFound, Unavailable, VeilmarkError
from veilmark_store.objects import Objects
from veilmark_store.periods import calendar_period
from veilmark_store.records import Record, digest
from veilmark_store.runs.events import Outcome, Withdrawal
from veilmark_store.runs.identity import RunId, check_names
from veilmark_store.runs.records import RunRecords
from veilmark_store.spec.fields import Exact, decimal_text
from veilmark_store.spec.statistic import Guarantee, weakest

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.parquet as pq

PART_BYTES = 4 * 2**20
WEIGHTING_NOTE = "These are weighted statistics: large units count for less, and the margins leave that out."


class Accuracy(BaseModel):
    """Derived from DP output alone."""

    statistic: str
    epsilon: Exact
    median_margin: float | None
    max_margin: float | None
    withheld_share: float  # of regions with any value withheld
    calibration: Calibration | None = None  # what the first round found, if the statistic took part in it


class Manifest(Record):
    release: str
    period: str
    revision: int
    reason: str | None
    dataset: str
    unit: str | None
    guarantee: Guarantee
    epsilon: Exact
    rho: Exact | None
    delta: Exact
    tiers: tuple[Exact, ...]
    statistics: dict[str, str]  # each one's kind
    levels: tuple[str, ...] = ()  # the published levels above the regions, coarse to fine
    plan: str
    ledger_entry: int
    ledger_hash: str
    accuracy: list[Accuracy]
    files: dict[str, str]  # SHA-256, by path from the manifest's folder

    @property
    def weighted(self) -> bool:
        """Whether large units count for less."""
        return self.unit is not None and self.guarantee != "scaled"

    def is_covered_by(self, dataset: str, guarantee: Guarantee) -> bool:
        """Whether a run of that dataset may carry this run's figures and still state that guarantee."""
        return self.dataset == dataset and weakest(guarantee, self.guarantee) == guarantee


@dataclass(frozen=True)
class Published:
    objects: Objects
    run: RunId
    manifest: Manifest

    @classmethod
    def of(cls, objects: Objects, run: RunId) -> Self:
        data = objects.get(run.manifest)
        if data is None:
            raise NotFound(f"{run} is not published")
        return cls(objects, run, Manifest.decode(data, run.manifest))

    @classmethod
    def find(cls, objects: Objects, release: str, period: str | None = None, revision: int | None = None) -> Self:
        """That period and revision, or else the last of each that is published."""
        check_names(release, *([] if period is None else [period]))
        for label in [period] if period else reversed(periods_in_order(objects, release)):
            numbers = (int(name) for name in objects.folders(f"releases/{release}/{label}") if name.isdecimal())
            for number in sorted(numbers, reverse=True):
                if revision in (None, number) and objects.exists((run := RunId(release, label, number)).manifest):
                    return cls.of(objects, run)
        asked = (f" for {period}" if period else "") + ("" if revision is None else f" in revision {revision}")
        raise NotFound(f"no run of {release} is published{asked}")

    @property
    def table_names(self) -> list[str]:
        """The statistics, and their further tables such as `mix.rows`."""
        tables = (path.partition("/")[2] for path in self.manifest.files if path.endswith(".parquet"))
        return list(dict.fromkeys(name.removesuffix(".parquet") for name in tables))

    def withdrawal(self) -> Withdrawal | None:
        return RunRecords(self.objects, self.run).get("withdrawn", Withdrawal)

    def table_paths(self, name: str, epsilon: Fraction | None = None) -> list[str]:
        """The Parquet files of one table, in one tier or in all."""
        if name not in self.table_names:
            raise NotFound(f"{self.run} has no statistic {name[:100]!r}; it has {', '.join(self.table_names)}")
        if epsilon is not None and epsilon not in self.manifest.tiers:
            raise NotFound(f"{self.run} has no such tier; it has {', '.join(map(decimal_text, self.manifest.tiers))}")
        return [f"{decimal_text(tier)}/{name}.parquet" for tier in self.manifest.tiers if epsilon in (None, tier)]

    def file(self, path: str) -> bytes:
        data = self.objects.read(f"{self.run.published}/{path}")
        self._check(path, digest(data))
        return data

    def file_parts(self, path: str) -> Iterator[bytes]:
        """A file in parts. Its hash is checked after the last, so hand out none of them before then."""
        sha256, start, more = hashlib.sha256(), 0, True
        while more:
            # A bucket refuses a range that begins at the end, so one further byte tells whether there is more.
            data = self.objects.read(f"{self.run.published}/{path}", (start, start + PART_BYTES + 1))
            start, more = start + PART_BYTES, len(data) > PART_BYTES
            sha256.update(part := data[:PART_BYTES])
            yield part
        self._check(path, sha256.hexdigest())

    def _check(self, path: str, sha256: str) -> None:
        if sha256 != self.manifest.files[path]:
            raise VeilmarkError(f"{self.run.published}/{path} does not match its manifest; restore it from a backup")

    def parquet(self, path: str) -> "pq.ParquetFile":
        """A table's file, not yet decoded. Read it with `use_threads=False`.

        One of Arrow's threads may be the last to let go of the bytes, which needs the interpreter's lock, and a thread
        that asks for that lock while Python exits aborts the process.
        """
        import pyarrow as pa
        import pyarrow.parquet as pq

        return pq.ParquetFile(pa.BufferReader(self.file(path)), pre_buffer=False)

    def table_at(self, path: str) -> "pa.Table":
        return self.parquet(path).read(use_threads=False)

    def table(self, name: str, epsilon: Fraction | None = None) -> "pa.Table":
        import pyarrow as pa

        return pa.concat_tables(self.table_at(path) for path in self.table_paths(name, epsilon))


def periods_in_order(objects: Objects, release: str, wanted: Callable[[str], bool] = bool) -> list[str]:
    """The wanted periods that have published files, as `oldest_first` orders them."""

    def revisions(label: str) -> list[RunId]:
        numbers = (int(name) for name in objects.folders(f"releases/{release}/{label}") if name.isdecimal())
        return [RunId(release, label, number) for number in numbers]

    labels = list(filter(wanted, objects.folders(f"releases/{release}")))
    return oldest_first(labels, revisions, partial(Published.of, objects))


def oldest_first(
    labels: list[str], revisions: Callable[[str], list[RunId]], read: Callable[[RunId], Published]
) -> list[str]:
    """Labels that are no dates, such as `week-9`, come first and in order of first use. Dates follow, by their ends.

    A label is first used by its first published revision, so a later revision does not move it.
    """
    if len(labels) < 2:
        return labels
    dates = {label: period for label in labels if (period := calendar_period(label))}
    firsts = {label: _first_readable(revisions(label), read) for label in labels if label not in dates}
    is_one_ledger = len({first.manifest.dataset for first in firsts.values() if first}) < 2

    def position(label: str) -> tuple[int, float]:
        if period := dates.get(label):
            return period.first_month + period.length, period.length
        if (first := firsts[label]) is None:
            return 0, 0
        if is_one_ledger:
            return 0, first.manifest.ledger_entry
        outcome = RunRecords(first.objects, first.run).get("outcome", Outcome)  # each ledger has its own numbers
        return 0, outcome.at.timestamp() if outcome else 0

    return sorted(labels, key=position)


def _first_readable(revisions: list[RunId], read: Callable[[RunId], Published]) -> Published | None:
    """Missing and damaged manifests are passed over, so that one such period does not hide the others."""
    for run in sorted(revisions):
        try:
            return read(run)
        except Unavailable:
            raise
        except VeilmarkError:
            continue
    return None
