"""What a table's spec says of its input rows: the combinations that cannot occur, and their survey weights."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from veilmark_store.spec.categories import Categories
from veilmark_store.spec.fields import ColumnName, Positive, Section
from veilmark_store.spec.table_query import Selection

if TYPE_CHECKING:
    from veilmark_engine.mwem.rules import Rule

MAX_RULES = 1_000
WEIGHT_BITS = 24

Never = Annotated[dict[ColumnName, Selection], Field(min_length=1, max_length=20)]


def compile_rule(rule: Never, columns: Mapping[str, Categories]) -> "Rule":
    import numpy as np

    if unknown := sorted(set(rule) - set(columns)):
        raise ValueError(f"{unknown[0]!r} is not one of the statistic's columns")
    return {
        axis: np.isin(categories.labels, rule[name].among(categories))
        for axis, (name, categories) in enumerate(columns.items())
        if name in rule
    }


class RowWeight(Section):
    """Each row stands for as many people as its `column` says, cut to the range from 0 to `max`."""

    column: ColumnName
    max: Positive

    @property
    def step(self) -> Fraction:
        """Weights are read as multiples of this power of two, so whole weights are kept exactly."""
        return Fraction(2) ** (math.ceil(math.log2(self.max)) - WEIGHT_BITS)

    @property
    def most_steps(self) -> int:
        return math.floor(self.max / self.step)
