"""What a study asks of each kind of statistic."""

from dataclasses import dataclass
from typing import Any, Protocol

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import TICKS, Floats, Histogram


@dataclass(frozen=True)
class Truth:
    """One region's rows, as the mechanism weighs them and as they are. Both have the same cells."""

    weighted: Histogram
    plain: Histogram

    @property
    def rows(self) -> int:
        return int(self.plain.ticks.sum()) // TICKS

    @property
    def weight(self) -> float:
        return int(self.weighted.ticks.sum()) / TICKS


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Which of a kind's measures a study shows in each place, and the words that go with them."""

    charted: tuple[str, ...]
    listed: tuple[str, ...]
    weighting: tuple[str, ...]
    by_region: tuple[str, ...]
    printed: tuple[str, ...]  # on the terminal
    example_regions: int = 0
    pooled_by_weight: bool = False  # for errors that are shares, where a nearly empty region would swamp a mean


class Comparison(Protocol):
    """One variant of a statistic against the truth of a region that has rows.

    The kind's `study.html` holds its words for the page, as macros. Only `definitions` is required.
    """

    layout: Layout

    def truth(self, weighted: Histogram, plain: Histogram) -> Truth:
        return Truth(weighted, plain)

    def facts(self, truth: Truth, budget: Budget) -> dict[str, float]:
        """The figures that need no draw."""

    def errors(self, truth: Truth, budget: Budget, runs: int) -> dict[str, Floats]:
        """Each measure in each run. One that is undefined for this region is NaN."""

    def true_example(self, truth: Truth) -> dict[str, Any]:
        """What the page shows of the truth."""
        return {}

    def drawn_example(self, truth: Truth, budget: Budget) -> dict[str, Any]:
        """What the page shows beside it."""
        return {}

    def pictures(self, example: dict[str, Any]) -> list[tuple[str, str]]:
        """The captions and images for one region's example."""
        return []
