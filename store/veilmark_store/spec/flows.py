"""A statistic of `kind = "flows"`."""

import math
from fractions import Fraction
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from veilmark_engine.accounting import Budget
from veilmark_store.spec.fields import ColumnName
from veilmark_store.spec.public_list import PublicList
from veilmark_store.spec.statistic import Statistic

MAX_TABLE_NODES = 1_000  # with more, the table holds each node's totals and not every pair

_NORMAL_90 = 1.6449
_SECONDS_PER_PAIR = 1.2e-5


class FlowsStatistic(Statistic):
    share_for_auto: ClassVar[Fraction] = Fraction(1, 25)

    kind: Literal["flows"]
    origin: ColumnName
    destination: ColumnName
    nodes: PublicList

    @model_validator(mode="after")
    def _two_columns(self) -> Self:
        if self.origin.strip().casefold() == self.destination.strip().casefold():
            raise ValueError("origin and destination must be two columns")
        return self

    @property
    def mechanism(self) -> str:
        return "layered_flows/v1"

    @property
    def listed_columns(self) -> dict[str, PublicList]:
        return {self.origin: self.nodes, self.destination: self.nodes}

    @property
    def lists_pairs(self) -> bool:
        return self.nodes.size <= MAX_TABLE_NODES

    @property
    def rows_per_region(self) -> int:
        return self.nodes.size**2 if self.lists_pairs else MAX_TABLE_NODES**2

    @property
    def study_methods(self) -> tuple[str, ...]:
        return ()

    def describe(self) -> list[str]:
        grouped = f", and their {len(set(self.nodes.groups)):,} groups," if self.nodes.groups else ""
        return [
            f"Each row is a move from {self.origin} to {self.destination}.",
            f"The {self.nodes.size:,} nodes{grouped} are taken as public.",
            "Moves from a node to itself, within a group and between groups are measured apart, with noise: pair by "
            "pair where a noisy test finds that this pays, and else as totals by node and group, for a model.",
            "A modelled figure cannot show a tie between nodes that their sizes and groups do not explain.",
        ]

    def seconds_per_region(self) -> float:
        return 0.01 + _SECONDS_PER_PAIR * self.rows_per_region

    def expected_margin(self, weight: float, budget: Budget) -> float:
        """The 90% margin of one pair's count, if that pair is measured directly."""
        return self.max_weight / float(budget.pure_epsilon) * _NORMAL_90 * (1 if budget.zcdp else math.sqrt(2))
