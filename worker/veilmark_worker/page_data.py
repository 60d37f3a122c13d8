"""Published columns as the flat lists that a report's script reads."""

from itertools import product

import numpy as np
import pyarrow as pa

from veilmark_engine.weights import Floats
from veilmark_store.spec.categories import Categories
from veilmark_store.spec.statistic import OVERALL, Statistic
from veilmark_worker.kinds.base import TOTALS, Section, Tables

FOR_REPORT = "_report"  # a table of DP output that the report reads, and that gets no file

_LISTS = {"value": "values", "count": "values", "margin": "margins", "low": "lows", "high": "highs"}
_MARKED = {"standIns": "all_regions", "estimated": "estimated"}


def numbers(column: pa.ChunkedArray) -> Floats:
    """The column as floats, with NaN for null."""
    return np.asarray(column.cast(pa.float64()).to_numpy())


def listed(figures: Floats, decimals: int | None = None) -> list[float | None]:
    """The figures as one list, with null for what JSON cannot hold."""
    with np.errstate(all="ignore"):
        flat = figures.ravel() if decimals is None else figures.ravel().round(decimals)
    plain: list[float | None] = pa.array(flat, mask=~np.isfinite(flat)).to_pylist()
    return plain


def category_labels(statistic: Statistic, column: str, categories: Categories) -> list[str]:
    """What a reader sees of each category."""
    stated = statistic.category_labels.get(column, {})
    return [stated.get(key, words) for key, words in zip(categories.labels, categories.labels_in_words, strict=True)]


def group_figures(
    statistic: Statistic,
    tables: Tables,
    regions: int,
    room: int,
    *,
    size: int = 1,
    headline: int = 0,
    decimals: int | None = None,
) -> Section:
    """For `figures.js`: a kind with `size` figures for each region and breakdown, of which `headline` has a trend."""
    breakdowns = len(statistic.breakdowns)
    held = min(regions, room // (size * breakdowns))

    def block(suffix: str, groups: int) -> Section:
        table = tables[suffix].slice(0, groups * size)
        lists = {
            key: listed(numbers(table[name]), decimals) for name, key in _LISTS.items() if name in table.column_names
        }
        status = table["status"].to_numpy()
        return lists | {key: np.flatnonzero(status == name).tolist() for key, name in _MARKED.items()}

    groups = {"": held * breakdowns, TOTALS: held, OVERALL: breakdowns}
    labels = (category_labels(statistic, *column) for column in statistic.by.items())
    return {
        "held": held,
        "size": size,
        "headline": headline,
        "by": [statistic.column_label(column) for column in statistic.by],
        "breakdowns": list(product(*labels)),
        "blocks": {suffix: block(suffix, count) for suffix, count in groups.items() if suffix in tables},
    }
