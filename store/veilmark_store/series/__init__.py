"""A statistic over all of a release's periods. It reads only published results and plans, so it costs no ε.

Tiers have different audiences, so a tier's trend never uses another tier's figures.
"""

from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING

from veilmark_store.errors import BadInput, NotFound
from veilmark_store.objects import Objects
from veilmark_store.periods import calendar_period
from veilmark_store.published import Published
from veilmark_store.runs.plan import Plan
from veilmark_store.series.history import Edition, edition_of, newest_runs, plan_of, read_edition
from veilmark_store.series.selection import Selection

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["Selection", "newest_runs", "read_series", "series_ending_with", "series_in_parts"]

MAX_ROWS = 20_000_000  # of all periods, tiers and regions that are read


def read_series(runs: list[Published], name: str, selection: Selection) -> "pa.Table":
    """The table `name` of a release's `newest_runs`: period, revision, its own columns, and the trend's.

    Tiers and regions may come and go. What was asked for is refused only if no run has it.
    The rows of a withdrawn run have the status "withdrawn", and no trend.
    """
    import pyarrow as pa

    schema, parts = series_in_parts(runs, name, selection, MAX_ROWS)
    return pa.concat_tables([schema.empty_table(), *parts])


def series_in_parts(
    runs: list[Published], name: str, selection: Selection, at_once: int
) -> "tuple[pa.Schema, Iterator[pa.Table]]":
    """The columns of `read_series`, and its rows in parts. It refuses to hold over `at_once` rows in memory."""
    from veilmark_store.series.table import LongTable, joined, widened

    if not (having := [run for run in runs if name in run.table_names]):
        names = dict.fromkeys(each for run in runs for each in run.table_names)
        raise NotFound(f"{runs[0].run.release} has no statistic {name[:100]!r}; it has {', '.join(names)}")
    chosen = selection.of(having)
    whole = any(regions is None for _, _, regions in chosen)
    followed = None if whole else {region for _, _, regions in chosen for region in regions or ()}
    by_tier: dict[Fraction, LongTable] = defaultdict(lambda: LongTable(len(chosen), followed))
    too_large = f"the series of {name} is too large for the service; use `veilmark series`, or read each run"
    rows = 0
    for run, tiers, regions in chosen:
        plan = plan_of(run, cached=False)
        for tier in tiers:
            file = run.parquet(*run.table_paths(name, tier))
            if (rows := rows + file.metadata.num_rows) > MAX_ROWS:
                raise BadInput(f"the series of {name} has over {MAX_ROWS:,} rows; ask for one tier, or read each run")
            if file.metadata.num_rows > at_once:
                raise BadInput(too_large)
            by_tier[tier].add(edition_of(run, plan, name, tier, file.read(use_threads=False), regions))
            if by_tier[tier].largest_region > at_once:
                raise BadInput(too_large)
    tables = [by_tier[tier] for tier in sorted(by_tier)]
    empty = joined([table.empty() for table in tables])
    return empty.schema, (widened(empty, part) for table in tables for part in table.slices())


def series_ending_with(
    objects: Objects, plan: Plan, tier: int, name: str, table: "pa.Table", cap: float | None = None
) -> "pa.Table | None":
    """The series in one tier, over the earlier periods of the same length and the run that will publish `table`.

    None if there is no such earlier period. `cap` is that of the run's calibration, if the statistic has one.
    The series goes into the run's own files, so it leaves out the runs that its statement cannot speak for: those
    of another dataset, and those with a weaker guarantee.
    """
    own, epsilon = calendar_period(plan.run.period), plan.release.epsilon[tier]

    def is_earlier(label: str) -> bool:
        period = calendar_period(label)
        return bool(own and period and period.length == own.length and period.first_month < own.first_month)

    earlier = [
        read_edition(run, name, epsilon)
        for run in newest_runs(objects, plan.run.release, is_earlier)
        if epsilon in run.manifest.tiers
        and name in run.table_names
        and run.manifest.is_covered_by(plan.release.dataset.name, plan.release.guarantee)
    ]
    if not earlier:
        return None
    from veilmark_store.series.table import long_table

    return long_table([*earlier, Edition(plan, name, table, cap)])
