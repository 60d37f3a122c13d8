"""The kinds that read a panel of job-years: `employer_effects`, `histories` and `employer_moves`.

Their draws see each unit's own rows, with no weights, and bound the unit themselves.
"""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from veilmark_engine.accounting import Budget
from veilmark_engine.weights import TICKS, Histogram, Ints
from veilmark_store.spec.panels import (
    EmployerEffectsStatistic,
    EmployerMovesStatistic,
    HistoriesStatistic,
    PanelStatistic,
)
from veilmark_worker.kinds.base import Kind, Section, Tables, for_each_region
from veilmark_worker.page_data import listed, numbers
from veilmark_worker.reading.listed import position_in
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.values import CellType

Spec = TypeVar("Spec", bound=PanelStatistic, covariant=True)

_ROW = pa.schema(
    {"unit": pa.string(), "party": pa.string(), "place": pa.int64(), "year": pa.int64(), "wage": pa.float64()}
)


class _Panel(Kind[Spec]):
    """A row gives the id of the job's other party, a place in a public list, the year, and the log wage or NaN."""

    @property
    def width(self) -> int:
        return 4

    def _row_values(self, source: Source, party: str, place: str) -> list[str]:
        year = _whole_number(source, self.statistic.year, 0, 9999)
        wage = source.column(self.statistic.log_wage, CellType.NUMBER)
        return [source.column(party, CellType.KEY), place, year, f"coalesce({wage}, 'NaN'::DOUBLE)"]

    def whole_units(self, pieces: list[pa.Table]) -> Histogram:
        """Each row is a cell: the codes of its unit and its other party, its place, its year and its wage's bits."""
        rows = pa.concat_tables([_ROW.empty_table(), *(each.rename_columns(_ROW.names).cast(_ROW) for each in pieces)])
        unit, party, place, year, wage = rows.columns
        bits = numbers(wage).view(np.int64)
        cells = np.column_stack([_codes(unit), _codes(party), place.to_numpy(), year.to_numpy(), bits])
        return Histogram(cells.astype(np.int64, copy=False), np.full(len(cells), TICKS))


class EmployerEffects(_Panel[EmployerEffectsStatistic]):
    def row_values(self, source: Source) -> list[str]:
        employer = self.statistic.employer
        return self._row_values(source, employer, position_in(source, employer, self.statistic.employers))

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        from veilmark_worker.kinds.panels.draw import employer_effects

        return for_each_region(lambda rows: employer_effects(self.statistic, rows.cells, budget), histograms)

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        effects, classes, weights = (numbers(tables[""][name]) for name in ("value", "class", "employment"))
        members = [classes == number for number in range(1, 11)]
        means = [np.average(effects[own], weights=weights[own] + 1e-9) if own.any() else np.nan for own in members]
        classes_data = {"employers": [int(own.sum()) for own in members], "effects": listed(np.array(means), 3)}
        return {"held": 1, "years": _years(tables["years"]), **classes_data}


class Histories(_Panel[HistoriesStatistic]):
    def row_values(self, source: Source) -> list[str]:
        number = _whole_number(source, self.statistic.employer_class, 1, self.statistic.classes)
        return self._row_values(source, self.statistic.employer, f"{number} - 1")

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        from veilmark_worker.kinds.panels.draw import histories

        return for_each_region(lambda rows: histories(self.statistic, rows.cells, budget), histograms)

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        return _moves(tables[""], "wage_change") | {"years": _years(tables["rows"])}


class EmployerMoves(_Panel[EmployerMovesStatistic]):
    def row_values(self, source: Source) -> list[str]:
        return self._row_values(source, self.statistic.worker, "0::BIGINT")

    def draw(self, histograms: Sequence[Histogram], budget: Budget) -> Tables:
        from veilmark_worker.kinds.panels.draw import employer_moves

        return for_each_region(lambda rows: employer_moves(self.statistic, rows.cells, budget), histograms)

    def report(self, tables: Tables, regions: int, room: int) -> Section:
        return _moves(tables[""], "share") | {"years": _years(tables["years"])}


def _whole_number(source: Source, column: str, least: int, most: int) -> str:
    number = source.column(column, CellType.NUMBER)
    return f"(CASE WHEN {number} BETWEEN {least} AND {most} AND {number} = floor({number}) THEN {number} END)::BIGINT"


def _codes(names: pa.ChunkedArray) -> Ints:
    """Codes in the order of the names, which no other row can change."""
    return np.asarray(pc.rank(names, tiebreaker="dense").to_numpy(), dtype=np.int64) - 1


def _moves(table: pa.Table, other: str) -> Section:
    figures = {name: listed(numbers(table[name]), 4) for name in ("count", other)}
    return {"held": 1, **figures, "margin": table["margin"][0].as_py()}


def _years(table: pa.Table) -> list[int]:
    return sorted(table["year"].unique().to_pylist())
