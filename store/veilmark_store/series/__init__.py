"""A statistic over all of a release's periods. It reads only published results and plans, so it costs no ε.

Tiers have different audiences, so a tier's trend never uses another tier's figures.
"""

from collections.abc import Collection
from fractions import Fraction
from typing import TYPE_CHECKING

from veilmark_store.errors import BadInput, NotFound
from veilmark_store.objects import Objects
from veilmark_store.published import Published
from veilmark_store.runs.plan import Plan
from veilmark_store.series.history import Edition, calendar_period, editions, newest_runs
from veilmark_store.spec.fields import decimal_text

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["read_series", "series_ending_with"]


def read_series(
    objects: Objects, release: str, name: str, tier: Fraction | None = None, regions: Collection[str] | None = None
) -> "pa.Table":
    """The table `name` of each period's newest revision: period, revision, its own columns, and the trend's.

    The rows of a withdrawn run have the status "withdrawn", and no trend.
    """
    from veilmark_store.series.table import joined, long_table

    if not (runs := newest_runs(objects, release)):
        raise NotFound(f"no run of {release} is published")
    by_tier = editions(runs, name, tier)
    if not by_tier:
        raise _missing(runs, name)
    return joined([long_table(each, regions) for each in by_tier.values()])


def series_ending_with(objects: Objects, plan: Plan, tier: int, name: str, table: "pa.Table") -> "pa.Table":
    """The series in one tier, over the earlier periods of the same length and the run that will publish `table`."""
    from veilmark_store.series.table import long_table

    own, epsilon = calendar_period(plan.run.period), plan.release.epsilon[tier]

    def is_earlier(label: str) -> bool:
        period = calendar_period(label)
        return bool(own and period and period.length == own.length and period.first_month < own.first_month)

    earlier = editions(newest_runs(objects, plan.run.release, is_earlier), name, epsilon).get(epsilon, [])
    return long_table([*earlier, Edition(plan, name, table)], None)


def _missing(runs: list[Published], name: str) -> BadInput:
    having = [run for run in runs if name in run.table_names]
    release = runs[0].run.release
    if not having:
        names = dict.fromkeys(each for run in runs for each in run.table_names)
        return NotFound(f"{release} has no statistic {name[:100]!r}; it has {', '.join(names)}")
    tiers = sorted({tier for run in having for tier in run.manifest.tiers})
    return NotFound(f"{release} has no such tier; it has {', '.join(map(decimal_text, tiers))}")
