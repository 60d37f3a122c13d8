"""Combinations of categories that cannot occur. They come from the spec, so they are public."""

from collections.abc import Iterable, Mapping
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from veilmark_engine.mwem.queries import Axes, Shape, aligned

Mask = NDArray[np.bool_]
# For each of its axes, which categories it names. A cell breaks the rule if all of those axes hold a named category.
Rule = Mapping[int, Mask]

NOTHING_POSSIBLE = "the rules of `never` leave no combination that can occur"


def possible_cells(shape: Shape, axes: Axes, rules: Iterable[Rule]) -> Mask:
    """The cells of a marginal that break none of the rules that lie within its axes."""
    possible = np.ones([shape[axis] for axis in axes], dtype=bool)
    for rule in rules:
        if set(rule).issubset(axes):
            possible &= ~reduce(np.logical_and, (aligned(named, (axis,), axes) for axis, named in rule.items()))
    return possible


def rule_axes(rules: Iterable[Rule]) -> list[Axes]:
    return sorted({tuple(sorted(rule)) for rule in rules})
