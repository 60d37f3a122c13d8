"""What a statistic that borrows may use of the earlier runs that its plan pins: their same tier's published rows."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.weights import Ints
from veilmark_store.errors import Unavailable, VeilmarkError
from veilmark_store.objects import Objects
from veilmark_store.periods import calendar_period
from veilmark_store.published import Published
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.levels import Level
from veilmark_store.runs.plan import Plan
from veilmark_store.series.history import Edition, read_edition
from veilmark_store.spec.regions import ALL, FINEST
from veilmark_store.spec.statistic import OVERALL, Statistic
from veilmark_worker.drawn import rows_of_groups, table_name
from veilmark_worker.kinds.base import PastRun

T = TypeVar("T")

_SAME_REGION = 0.5  # the least part of its codes that a region must share with the earlier one of its name


def past_runs(plan: Plan, tier: int, statistic: Statistic, batch: str, objects: Objects) -> Iterator[PastRun]:
    """For each pinned run that measured the same thing, its rows for this batch's groups and for their parents."""
    if not statistic.borrow:
        return
    levels, level = plan.levels_of(statistic), plan.level_of_batch[batch]
    groups, now = np.array(plan.groups(statistic, batch)), Edition(plan, statistic.name, pa.table({}))
    above = levels[levels.index(level) - 1] if level != levels[0] else None
    parents = np.take(level.parents_in(above, len(statistic.breakdowns)), groups) if above else groups
    for place, run in enumerate(plan.earlier[: statistic.earlier_periods], start=1):
        months_ago = _months_between(run, plan.run, place)
        if months_ago is None or (own := _rows(objects, run, now, tier, level, groups)) is None:
            continue
        yield PastRun(months_ago, own, _rows(objects, run, now, tier, above, parents) if above else None)


def _months_between(earlier: RunId, later: RunId, place: int) -> int | None:
    """The months from one period's start to the other's, or None if their lengths differ.

    Labels that are no dates count as a month apart.
    """
    then, now = calendar_period(earlier.period), calendar_period(later.period)
    if then is None or now is None:
        return place if then is now else None
    return now.first_month - then.first_month if then.length == now.length else None


def _rows(objects: Objects, run: RunId, now: Edition, tier: int, level: Level, groups: Ints) -> pa.Table | None:
    """That run's rows for each of these groups, with `region` set to the group's position. A new region has none."""
    then = _edition(objects, run, now, tier, now.name)
    if then is None or then.definition != now.definition or level.name not in then.plan.levels:
        return None
    if level.name not in (*then.plan.release.levels, FINEST):
        then = _edition(objects, run, now, tier, table_name(now.name, OVERALL))
        if then is None:
            return None
    table = then.table.filter(pc.equal(then.table["level"], level.name)) if then.plan.release.levels else then.table
    names, breakdowns = then.plan.levels[level.name].regions, len(now.statistic.breakdowns)
    by_group = np.arange(len(table)) // (len(table) // (len(names) * breakdowns))
    positions = {name: position for position, name in enumerate(names)}
    regions, categories = np.divmod(groups, breakdowns)
    wanted = (level.regions[region] for region in regions.tolist())
    if then.plan.region_map != now.plan.region_map:
        positions = {name: position for name, position in positions.items() if _is_same(level, name, then, now)}
    found = np.array([positions.get(name, -1) for name in wanted])
    as_then = _earlier_positions(now.statistic, then.statistic)
    return rows_of_groups(table.set_column(0, "region", pa.array(by_group)), found * breakdowns + as_then[categories])


def _earlier_positions(now: Statistic, then: Statistic) -> Ints:
    """Where each breakdown stood in the earlier run, whose `by` may list the same columns in another order."""
    positions = np.arange(len(then.breakdowns)).reshape([len(each.labels) for each in then.by.values()])
    return positions.transpose([list(then.by).index(name) for name in now.by]).ravel()


def _is_same(level: Level, region: str, then: Edition, now: Edition) -> bool:
    if level.name == ALL:
        return True
    old, new = then.codes.get((level.name, region), set()), now.codes.get((level.name, region), set())
    return len(old & new) >= _SAME_REGION * len(old | new)


def _edition(objects: Objects, run: RunId, now: Edition, tier: int, name: str) -> Edition | None:
    epsilon = now.plan.release.epsilon[tier]
    return from_pinned(objects, run, lambda published: read_edition(published, name, epsilon))


def from_pinned(objects: Objects, run: RunId, read: Callable[[Published], T]) -> T | None:
    """What `read` takes from an earlier run, or None if the run lacks it, is damaged, or was withdrawn since the plan.

    None of these may fail the run that asks, which is charged.
    """
    try:
        published = Published.of(objects, run)
        return None if published.withdrawal() else read(published)
    except Unavailable:
        raise
    except VeilmarkError:
        return None
