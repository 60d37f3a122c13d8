"""`kind = "flows"`: moves between public nodes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Histogram, Ints
from veilmark_store.spec.flows import FlowsStatistic
from veilmark_worker.kinds.base import Kind, Section, Tables, for_each_region
from veilmark_worker.reading.listed import position_in
from veilmark_worker.reading.source import Source


class Flows(Kind[FlowsStatistic]):
    def row_values(self, source: Source) -> list[str]:
        statistic = self.statistic
        origin, destination = (
            position_in(source, end, statistic.nodes) for end in (statistic.origin, statistic.destination)
        )
        return [f"{origin} * {statistic.nodes.size} + {destination}"]

    def cells(self, words: Ints) -> Ints:
        return np.column_stack(np.divmod(words[:, 0], self.statistic.nodes.size))

    @property
    def figures_read(self) -> float:
        """A cut adds up nodes' totals, so their noise partly cancels and the loss from the cap does not."""
        return 2.0 * self.statistic.nodes.size

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        from veilmark_engine import flows
        from veilmark_worker.kinds.flows.tables import Nodes, to_tables

        nodes, statistic = Nodes.of(self.statistic.nodes), self.statistic

        def one(histogram: Histogram) -> dict[str, dict[str, pa.Array]]:
            return to_tables(
                flows.fit(histogram, nodes.group, statistic.max_weight, budget), nodes, statistic.lists_pairs
            )

        return for_each_region(one, histograms)

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        from veilmark_worker.kinds.flows.report import networks

        return networks(tables, regions, room)
