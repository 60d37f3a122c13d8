"""What the worker asks of each kind of statistic."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.weights import Floats, Histogram, Ints
from veilmark_store.spec.statistic import Statistic
from veilmark_worker.reading.source import Source

if TYPE_CHECKING:
    from veilmark_worker.study.comparison import Comparison

# DP output by table: "" is the statistic's main table, and any other name is published as STATISTIC.NAME,
# unless it begins with an underscore: such a table is only for later rounds and for `finish`.
# Each table begins with a `region` column that holds positions in the list of histograms, in order.
Tables = dict[str, pa.Table]
Section = dict[str, Any]  # what the report's script reads of one statistic

TOTALS = "totals"  # a table with one row for all of a region's breakdowns, at the position of the first

Spec = TypeVar("Spec", bound=Statistic, covariant=True)


@dataclass(frozen=True)
class PastRun:
    """The main table that the same tier published in an earlier period. A region that it lacked has no rows."""

    months_ago: int
    own: pa.Table  # with `region` as a position in the list of histograms
    parents: pa.Table | None  # each parent's rows, repeated at the position of every histogram that it holds


@dataclass(frozen=True)
class Earlier:
    """What earlier rounds and runs of the same tier drew. It is DP output, so a draw may use it at no cost."""

    # For a statistic that `uses_parents`: the tables of the level above, with each parent's rows repeated at the
    # position of every histogram that it holds. None at the coarsest level.
    parents: Tables | None = None
    calibration: Calibration | None = None  # for a statistic that took part in the first round
    past: Sequence[PastRun] = ()  # for a statistic that borrows, latest first
    weighed: bool = True  # whether any row can weigh less than 1
    mechanism: str = ""  # as the run was charged, which may have been by an earlier version


@dataclass(frozen=True)
class LaterDraw:
    """What the first round knows of the draw that it prepares, at the finest level."""

    budget: Budget
    groups: int
    weighed: bool  # whether any row can weigh less than 1
    previous: Calibration | None = None  # what the same tier chose for the period before


@dataclass(frozen=True)
class DrawnLevel:
    name: str
    tables: Tables  # with positions among all the level's groups
    parents: Ints | None  # for each group, the one that holds it in the level before; None at the coarsest


class Kind(ABC, Generic[Spec]):
    """One statistic's way from rows to published figures. A kind imports its heavy parts when they are called."""

    def __init__(self, statistic: Spec, earlier: Earlier) -> None:
        self.statistic, self.earlier = statistic, earlier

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

    @property
    def seldom_repeats(self) -> bool:
        """Whether a cell is one word, which few of a region's rows are expected to share."""
        return False

    @abstractmethod
    def row_values(self, source: Source) -> list[str]:
        """SQL for those values. They depend on their own row alone, and a row counts only if none is null."""

    def impossible(self, source: Source) -> str | None:
        """SQL that is true for a row that the spec rules out, and never null. Such a row counts nowhere."""
        return None

    def merged_value(self, total: str) -> str:
        """SQL that turns the exact sum of an entity's row values into the value of its one merged row."""
        return f"{total}::BIGINT"

    def cell_words(self, values: list[np.ndarray], tally: Counter[str]) -> Ints:
        """Each row's cell in the public domain, as `width` whole numbers below 2⁴⁰."""
        return np.column_stack(values)

    def amounts(self, values: list[np.ndarray], tally: Counter[str]) -> Floats:
        """In place of cells, if the statistic `caps_amounts`: the values within their bounds, a row for each column."""
        raise NotImplementedError

    def cells(self, words: Ints) -> Ints:
        """The cells that `draw` finds in a histogram, given their words."""
        return words[:, 0]

    def whole_units(self, pieces: list[pa.Table]) -> Histogram:
        """What `draw` gets if the statistic `sees_whole_units`. Each piece has the unit's id, then the row values."""
        raise NotImplementedError

    @property
    def pooled_grid(self) -> Grid | None:
        """The grid of its cells, if the first round needs values as well as the units' sizes."""
        return None

    @property
    def figures_read(self) -> float:
        """How many figures' noise a reader of one region meets, which is weighed against what a cap leaves out."""
        # A large table is read by its marginals. In one of sixteen cells, the noise of the others partly cancels.
        return float(min(self.statistic.rows_per_region, 4 * self.statistic.rows_per_region**0.5))

    def calibrate(self, pooled: Pooled, budget: Budget, later: LaterDraw, earlier_cap: float | None) -> Calibration:
        """Spend `budget` on the first round. By default the cap suits counts. No data may make this fail."""
        from veilmark_engine.calibration.totals import calibrate_totals

        all_noise = later.groups * self.figures_read * noise.deviation(1, later.budget) / 2**0.5
        curator = Curator(pooled, budget)
        return calibrate_totals(curator, Pooled.by_octave, Fraction(1), noise=all_noise, earlier=earlier_cap)

    @property
    def calibration(self) -> Calibration:
        """What the first round found. A statistic that took no part in it has its stated cap and no gap."""
        return self.earlier.calibration or Calibration(self.statistic.max_weight)

    @abstractmethod
    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        """Draw the figures for one histogram per region. No histogram, even an empty one, may make this fail.

        A unit weighs at most `max_weight` over all regions together, and its loss in a region must be at most in
        proportion to its weight there. So `budget` is spent once, however many regions there are.
        """

    def finish(self, levels: list[DrawnLevel]) -> list[Tables]:
        """The tables to publish for each level, coarse to fine, given all of a tier's draws. It adds no noise."""
        return [level.tables for level in levels]

    @abstractmethod
    def report(self, tables: Tables, regions: int, room: int) -> Section:
        """The published figures for `report.js`. At most `room` fit, and "held" says how many regions that is."""

    def comparison(self, variant: Any) -> "Comparison":
        """How a study measures a variant of this statistic against the truth, if it has `study_methods`."""
        raise NotImplementedError


def for_each_region(
    draw: Callable[[Histogram], Mapping[str, Mapping[str, Any]]], histograms: Sequence[Histogram]
) -> Tables:
    """The tables of a kind that draws one region at a time. `draw` gives each table's columns, without `region`."""
    pieces: dict[str, list[pa.Table]] = {}
    for region, histogram in enumerate(histograms):
        for name, columns in draw(histogram).items():
            table = pa.table(columns)
            pieces.setdefault(name, []).append(table.add_column(0, "region", pa.repeat(region, len(table))))
    return {name: pa.concat_tables(tables) for name, tables in pieces.items()}
