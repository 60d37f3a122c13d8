"""`veilmark.run`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from veilmark_engine.accounting import Number, exact
from veilmark_steward.run.backfill import warn_of_revision
from veilmark_steward.run.driving import LedgerNotice, drive
from veilmark_steward.run.stores import Location, release_and_store
from veilmark_store.periods import period_label
from veilmark_store.published import Published
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import Release

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Run:
    """A published run."""

    _published: Published

    @property
    def status(self) -> str:
        """Either "published" or "withdrawn"."""
        return "withdrawn" if self._published.withdrawal() else "published"

    @property
    def manifest(self) -> dict[str, Any]:
        return self._published.manifest.model_dump(mode="json")

    @property
    def location(self) -> str:
        """The folder that holds the manifest and one folder per tier."""
        return f"{self._published.objects.url}/{self._published.run.published}"

    def table(self, statistic: str, epsilon: Number | None = None) -> "pd.DataFrame":
        """A statistic's rows, in every tier or in one. They are weighted: large units count for less."""
        tier = None if epsilon is None else exact(epsilon, "epsilon")
        frame: pd.DataFrame = self._published.table(statistic, tier).to_pandas(use_threads=False)
        return frame

    def cut(
        self,
        origins: Iterable[object] | str | int | None = None,
        destinations: Iterable[object] | str | int | None = None,
        *,
        statistic: str | None = None,
        epsilon: Number | None = None,
    ) -> "pd.DataFrame":
        """The moves from one set of nodes to another in a statistic of flows, with a margin where one is known.

        Each end is a node or a list of them, and "group:NAME" stands for a group's nodes. An end that is left out is
        all the nodes that the other does not hold. There is a row for each region and tier, and asking costs nothing.
        """
        from veilmark_steward.cuts import cut_table, flows_statistic

        first, second = (
            [end] if isinstance(end, str) or not isinstance(end, Iterable | None) else end
            for end in (origins, destinations)
        )
        tier = None if epsilon is None else exact(epsilon, "epsilon")
        table = cut_table(self._published, flows_statistic(self._published, statistic), first, second, tier)
        frame: pd.DataFrame = table.to_pandas(use_threads=False)
        return frame

    def __repr__(self) -> str:
        return f"<Run {self._published.run}: {', '.join(self._published.table_names)}>"


def run(
    spec: Location | Release,
    *,
    period: str | None = None,
    revision: int = 1,
    store: Location | None = None,
    broker: str | None = None,
    reason: str | None = None,
) -> Run:
    """Publish one period of the release in a TOML spec, and charge its dataset's ledger once.

    A run that is published is returned again, free; one that was interrupted resumes. Tasks run in a process pool,
    or on Celery workers if `broker` or VEILMARK_BROKER is set.

    Raises:
        BadInput: the spec or the input cannot be used, or the input is not complete yet. Nothing was charged.
        OverBudget: the run does not fit the budget. Nothing was charged.
        Conflict: the run or the dataset exists with other settings.
        VeilmarkError: the run failed. Calling again resumes it, with no second charge.
    """
    release, objects = release_and_store(spec, store)
    run_id = RunId(release.name, period_label(release, None if period is None else str(period)), revision)
    file = None if isinstance(spec, Release) else spec
    warn_of_revision(objects, release, run_id)
    published, _ = drive(
        objects, release, run_id, LedgerNotice(objects.url), reason=reason, broker=broker, spec_file=file
    )
    return Run(published)
