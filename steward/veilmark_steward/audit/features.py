"""What someone who knows both datasets would look at in a published table. It uses nothing that stays unpublished."""

from itertools import combinations

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Floats
from veilmark_steward.audit.cases import Case
from veilmark_store.spec.quantile import QuantileStatistic
from veilmark_store.spec.release import AnyStatistic
from veilmark_store.spec.table import TableStatistic

_EMPTY = -1  # stands for a withheld value or a missing margin
_COLUMNS_WATCHED = 3


def features(case: Case, statistic: AnyStatistic, table: pa.Table, regions: int) -> Floats:
    """One row for each of the table's regions."""
    if isinstance(statistic, QuantileStatistic):
        values, margins = _numbers(table, "value", regions), _numbers(table, "margin", regions)
        # The widest margin is the nearest that a reader gets to the noisy count.
        return np.column_stack([_surplus(case, statistic, values), margins.max(axis=1), values])
    counts = _numbers(table, "count", regions)
    if isinstance(statistic, TableStatistic):
        return _around_the_unit(statistic, table.slice(0, counts.shape[1]), counts, _numbers(table, "margin", regions))
    return counts


def _numbers(table: pa.Table, column: str, regions: int) -> Floats:
    return np.asarray(table[column].fill_null(_EMPTY).to_numpy()).reshape(regions, -1)


def _surplus(case: Case, statistic: QuantileStatistic, values: Floats) -> Floats:
    """How many more of the others than its share lie in the gap between quantiles that holds the unit.

    The unit raises the joint mechanism's score only if that gap is full, so the likelihood ratio turns on this.
    """
    others, grid = np.sort(case.others["value"]), statistic.grid()
    others = grid.values(grid.cells(others))
    ranks = (np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")) / 2
    gaps = np.diff(ranks - len(others) * np.array(statistic.quantiles), prepend=0, append=0)
    return np.asarray(gaps[np.arange(len(values)), (values < case.value).sum(axis=1)])


def _around_the_unit(statistic: TableStatistic, labels: pa.Table, counts: Floats, margins: Floats) -> Floats:
    """The total, each marginal's cell that holds the unit and its lead over the mean, and what was measured there."""
    firsts = {name: categories[0] for name, categories in statistic.labels.items()}
    cells = {name: np.array(labels[name].to_pylist(), dtype=object) for name in list(firsts)[:_COLUMNS_WATCHED]}
    columns = [counts.sum(axis=1)]
    for names in (names for order in range(len(cells)) for names in combinations(cells, order + 1)):
        held = np.all([cells[name] == firsts[name] for name in names], axis=0)
        if held.any():
            own = counts[:, held].sum(axis=1)
            columns += [own, own - columns[0] * held.mean(), margins[:, held.argmax()]]
    return np.column_stack(columns)
