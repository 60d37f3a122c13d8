"""What the worker asks of each kind of statistic."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import Histogram, Ints
from veilmark_store.spec.statistic import Statistic
from veilmark_worker.reading.source import Source

if TYPE_CHECKING:
    from veilmark_worker.study.comparison import Comparison

# DP output by table: "" is the statistic's main table, and any other name is published as STATISTIC.NAME.
# Each table begins with a `region` column that holds positions in the list of histograms, in order.
Tables = dict[str, pa.Table]
Section = dict[str, Any]  # what the report's script reads of one statistic

Spec = TypeVar("Spec", bound=Statistic, covariant=True)


class Kind(ABC, Generic[Spec]):
    """One statistic's way from rows to published figures. A kind imports its heavy parts when they are called."""

    def __init__(self, statistic: Spec) -> None:
        self.statistic = statistic

    @property
    def folder(self) -> str:
        """Where the kind keeps `report.html` and `report.js`, from the top of this package."""
        return "/".join(type(self).__module__.split(".")[1:])

    @property
    def width(self) -> int:
        """How many values the kind takes from a row, and how many words name a cell of its histogram."""
        return 1

    @property
    def drops_zeros(self) -> bool:
        return False

    @abstractmethod
    def row_values(self, source: Source) -> list[str]:
        """SQL for those values. They depend on their own row alone, and a row counts only if none is null."""

    def merged_value(self, total: str) -> str:
        """SQL that turns the exact sum of an entity's row values into the value of its one merged row."""
        return f"{total}::BIGINT"

    def cell_words(self, values: list[np.ndarray], tally: Counter[str]) -> Ints:
        """Each row's cell in the public domain, as `width` whole numbers below 2⁴⁰."""
        return np.column_stack(values)

    def cells(self, words: Ints) -> Ints:
        """The cells that `draw` finds in a histogram, given their words."""
        return words[:, 0]

    @abstractmethod
    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        """Draw the figures for one histogram per region. No histogram, even an empty one, may make this fail.

        A unit weighs at most `max_weight` over all regions together, and its loss in a region must be at most in
        proportion to its weight there. So `budget` is spent once, however many regions there are.
        """

    @abstractmethod
    def report(self, tables: Tables, regions: int, room: int) -> Section:
        """The published figures for `report.js`. At most `room` fit, and "held" says how many regions that is."""

    @abstractmethod
    def comparison(self, variant: Any) -> "Comparison":
        """How a study measures a variant of this statistic against the truth."""
