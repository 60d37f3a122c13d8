"""`kind = "sum"`, `"mean"` and `"ratio"`. Each draws one or two noisy parts for a group, which give its figure."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from veilmark_engine import noise
from veilmark_engine.accounting import Budget
from veilmark_engine.calibration.pooled import Pooled
from veilmark_engine.calibration.result import Calibration
from veilmark_engine.curator import Curator
from veilmark_engine.quantiles.grid import Grid
from veilmark_engine.totals import figures
from veilmark_engine.totals.figures import Figures
from veilmark_engine.totals.parts import measure_amounts, measure_sides
from veilmark_engine.weights import Floats, Histogram, Ints
from veilmark_store.spec.auto import AutoBounds
from veilmark_store.spec.totals import (
    AmountStatistic,
    MeanStatistic,
    RatioStatistic,
    SumStatistic,
    TotalStatistic,
    unit_margin,
)
from veilmark_worker.kinds.base import DrawnLevel, Kind, LaterDraw, Section, Tables
from veilmark_worker.kinds.totals.tables import drawn_table, finished
from veilmark_worker.page_data import group_figures
from veilmark_worker.reading.fixed_point import FixedPoint
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.values import CellType

if TYPE_CHECKING:
    from veilmark_worker.study.comparison import Comparison

Spec = TypeVar("Spec", bound=TotalStatistic, covariant=True)
AmountSpec = TypeVar("AmountSpec", bound=AmountStatistic, covariant=True)


def _usable(value: str, bounds: tuple[float, float]) -> str:
    """SQL for the value, made null if it is infinite or absurd and the spec states no bounds to clamp it to."""
    return f"(CASE WHEN abs({value}) <= {bounds[1]!r} THEN {value} END)" if isinstance(bounds, AutoBounds) else value


class Total(Kind[Spec]):
    @property
    def width(self) -> int:
        return len(self.statistic.columns)

    def row_values(self, source: Source) -> list[str]:
        values = [_usable(source.column(column, CellType.NUMBER), bounds) for column, bounds in self.statistic.columns]
        if not self.statistic.sum_per:
            return values
        # Each column is summed by itself, so a row that lacks one must add to none.
        whole = " AND ".join(f"{value} IS NOT NULL" for value in values)
        return [f"CASE WHEN {whole} THEN {self._fixed_point.term(value)} END" for value in values]

    def merged_value(self, total: str) -> str:
        return self._fixed_point.number(total)

    @property
    def _fixed_point(self) -> FixedPoint:
        largest = max(abs(bound) for _, bounds in self.statistic.columns for bound in bounds)
        return FixedPoint(largest, least_decimals=8) if largest > 1e11 else FixedPoint(largest)

    def amounts(self, values: list[np.ndarray], tally: Counter[str]) -> Floats:
        bounds = np.array([bounds for _, bounds in self.statistic.columns])
        clamped = np.clip(np.array(values, dtype=np.float64), bounds[:, :1], bounds[:, 1:])
        tally[f"{self.statistic.name}.outside_bounds"] += int(np.count_nonzero(clamped != values))
        return np.asarray(clamped)

    @abstractmethod
    def figures(self, parts: Floats, margins: Floats, groups: float) -> Figures:
        """From a row for each part. Each of these figures covers so many `groups` of the finest level, on average."""

    def finish(self, levels: list[DrawnLevel]) -> list[Tables]:
        from veilmark_worker.kinds.totals.borrowing import Borrower  # not at the top, since it imports SciPy

        statistic, breakdowns = self.statistic, len(self.statistic.breakdowns)
        least = 0.0 if all(low >= 0 for _, (low, _) in statistic.columns) else -np.inf
        borrow = Borrower(self.figures, breakdowns, self.calibration.gap, least) if statistic.borrow else None
        return finished(levels, self.figures, breakdowns, adds_up=statistic.adds_up, borrow=borrow)

    def _drawn(self, parts: Floats, margin: float) -> Tables:
        table = drawn_table(parts, margin)
        if not self.statistic.borrow:
            return table
        from veilmark_worker.kinds.totals.borrowing import with_past

        return with_past(table, self.earlier.past)

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        return group_figures(self.statistic, tables, regions, room)

    def _noise(self, later: LaterDraw) -> float:
        """The mean absolute noise on one part at a cap of 1, added up over the groups."""
        times = self.statistic.max_weight if self.statistic.scales_noise else 1
        return later.groups * noise.deviation(times, later.budget) / 2**0.5


class Amounts(Total[AmountSpec]):
    @property
    def caps(self) -> list[float]:
        return self.statistic.caps(self.earlier.calibration)

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        times = self.statistic.noise_in_caps
        return self._drawn(measure_amounts(Curator(histograms, budget), self.caps, times), times * unit_margin(budget))

    def comparison(self, variant: AmountStatistic) -> "Comparison":
        from veilmark_worker.kinds.totals.study import AmountTotals

        return AmountTotals(type(self)(variant, self.earlier))  # type: ignore[arg-type]

    def _stated_caps(self) -> list[float] | None:
        return None if self.statistic.finds_bounds or self.statistic.chooses_cap else self.statistic.caps(None)


class Sum(Amounts[SumStatistic]):
    def calibrate(self, pooled: Pooled, budget: Budget, later: LaterDraw, earlier_cap: float | None) -> Calibration:
        from veilmark_engine.totals.calibration import calibrate_sum

        stated, curator = self._stated_caps(), Curator(pooled, budget)
        cap = stated[0] if stated else None
        return calibrate_sum(curator, noise=self._noise(later), groups=later.groups, cap=cap, earlier=later.previous)

    def figures(self, parts: Floats, margins: Floats, groups: float) -> Figures:
        (cap,), found = self.caps, self.calibration
        return figures.sums(cap * parts[0], cap * margins[0], found.gap, found.typical * groups)


class Ratio(Amounts[RatioStatistic]):
    def calibrate(self, pooled: Pooled, budget: Budget, later: LaterDraw, earlier_cap: float | None) -> Calibration:
        from veilmark_engine.totals.calibration import calibrate_ratio

        return calibrate_ratio(
            Curator(pooled, budget),
            noise=self._noise(later),
            groups=later.groups,
            weighed=later.weighed,
            caps=self._stated_caps(),
            earlier=later.previous,
        )

    def figures(self, parts: Floats, margins: Floats, groups: float) -> Figures:
        caps = np.array(self.caps)[:, None]
        return figures.ratios(caps * parts, caps * margins, self.calibration.gap, self.calibration.typical)


class Mean(Total[MeanStatistic]):
    """Its rows are weighed and put in the cells of a grid, as for quantiles, so any bounds can clamp them later."""

    @property
    def bounds(self) -> tuple[float, float]:
        return self.calibration.bounds or self.statistic.bounds

    @property
    def pooled_grid(self) -> Grid:
        return self.statistic.grid()

    def cell_words(self, values: list[np.ndarray], tally: Counter[str]) -> Ints:
        return self.statistic.grid().cells(self.amounts(values, tally)[0])[:, None]

    def calibrate(self, pooled: Pooled, budget: Budget, later: LaterDraw, earlier_cap: float | None) -> Calibration:
        from veilmark_engine.calibration.quantiles import calibrate_quantiles
        from veilmark_engine.quantiles.joint import JointQuantiles
        from veilmark_engine.totals.calibration import in_parts_of_a_mean, with_bounds

        statistic, curator, grid = self.statistic, Curator(pooled, budget), self.statistic.grid()
        found, steps = Calibration(statistic.max_weight), statistic.row_steps(weighed=later.weighed)
        if later.weighed:
            # In standard deviations, a mean has about the noise that a median would have on half of its budget.
            median = JointQuantiles(grid, (0.5,), statistic.max_weight, later.budget.share(Fraction(1, 2)))
            rows = curator.delegate(lambda data: data, steps.total / statistic.calibration_share(weighed=True))
            found = calibrate_quantiles(
                rows, median, regions=later.groups, steps=steps, choose_cap=statistic.chooses_cap, earlier=earlier_cap
            )
            found = in_parts_of_a_mean(found, statistic.bounds)
        if not statistic.finds_bounds:
            return found
        cap = int(found.cap) if later.weighed else 1
        return with_bounds(curator, found, grid, noise=self._noise(later), cap=cap, earlier=later.previous)

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        cap = self.statistic.max_weight
        sides = measure_sides(Curator(histograms, budget), self.statistic.grid(), self.bounds, cap)
        return self._drawn(sides, cap * unit_margin(budget))

    def figures(self, parts: Floats, margins: Floats, groups: float) -> Figures:
        return figures.means(parts, margins, self.bounds, self.calibration.gap)

    def comparison(self, variant: MeanStatistic) -> "Comparison":
        from veilmark_worker.kinds.totals.study import Means

        return Means(Mean(variant, self.earlier))
