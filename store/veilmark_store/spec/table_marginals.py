"""The marginals that a table's spec asks for, and those that a wide table publishes."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator

from veilmark_store.spec.fields import ColumnName, distinct

Axes = tuple[int, ...]
Shape = tuple[int, ...]
Asked = int | tuple[Axes, ...]  # all marginals up to an order, or the listed ones
ColumnLists = tuple[tuple[str, ...], ...]

MAX_PUBLISHED_MARGINALS = 2_000
_MOST_LISTED = 1_000_000
_FORMS = (
    'give an order such as 2, or lists of columns such as [["a", "b"], ["c"]]. '
    'An entry { any = 2, of = ["a", "b", "c"], with = ["d"] } stands for many lists'
)


def _column_lists(given: Any) -> int | ColumnLists:
    if type(given) is int and given >= 0:
        return given
    if not isinstance(given, list | tuple):
        raise ValueError(_FORMS)
    return tuple(names for entry in given for names in (_family(entry) if isinstance(entry, dict) else [_names(entry)]))


def _names(given: Any) -> tuple[str, ...]:
    if not (isinstance(given, list | tuple) and given and all(isinstance(name, str) for name in given)):
        raise ValueError(_FORMS)
    return distinct(tuple(given))


def _family(given: dict[str, Any]) -> list[tuple[str, ...]]:
    """Every choice of `any` columns `of` a list, each `with` some more."""
    names, order = _names(given.get("of")), given.get("any")
    if set(given) - {"any", "of", "with"} or type(order) is not int or not 1 <= order <= len(names):
        raise ValueError(_FORMS)
    if (count := math.comb(len(names), order)) > 10_000:
        raise ValueError(f"any {order} of {len(names)} columns make {count:,} marginals; the limit is 10,000")
    fixed = _names(given["with"]) if "with" in given else ()
    return [distinct((*fixed, *chosen)) for chosen in combinations(names, order)]


Marginals = Annotated[int | ColumnLists, PlainValidator(_column_lists), PlainSerializer(lambda given: given)]
ColumnList = Annotated[tuple[ColumnName, ...], Field(min_length=1, max_length=20), AfterValidator(distinct)]


def fitted_marginals(shape: Shape, asked: Asked, read: Sequence[Axes]) -> Asked:
    """What a wide table is fitted to: the marginals that are asked for, and those that its queries `read`."""
    from veilmark_engine.mwem.workload import count_marginals, list_marginals

    if isinstance(asked, int):
        if all(len(axes) <= asked for axes in read):
            return max(asked, 1)
        if (count := count_marginals(len(shape), asked)) > _MOST_LISTED:
            raise ValueError(f"the workload has {count:,} marginals; the limit is {_MOST_LISTED:,}")
    return tuple(dict.fromkeys([*list_marginals(len(shape), asked), *read])) or 1


def published_marginals(shape: Shape, asked: Asked, most_cells: int) -> tuple[Axes, ...]:
    """The listed marginals, or all up to the highest order that is within the limits."""
    from veilmark_engine.mwem.workload import count_marginals, list_marginals

    if not isinstance(asked, int):
        return asked or list_marginals(len(shape), 1)
    order = 1
    while (
        order < asked
        and count_marginals(len(shape), order + 1) <= MAX_PUBLISHED_MARGINALS
        and total_cells(shape, list_marginals(len(shape), order + 1)) <= most_cells
    ):
        order += 1
    return list_marginals(len(shape), order)


def total_cells(shape: Shape, marginals: Sequence[Axes]) -> int:
    return sum(math.prod(shape[axis] for axis in axes) for axes in marginals)
