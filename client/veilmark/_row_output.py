"""A table of published figures on standard output: for people, as CSV or as JSON."""

import math
import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from veilmark._terminal import print_json
from veilmark_steward.terminal import figure, percent, printable

if TYPE_CHECKING:
    import pyarrow as pa


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format")]


def print_rows(title: str, table: "pa.Table", output: Format) -> None:
    from veilmark_store.csv_text import write_csv

    if output is Format.JSON:
        print_json(table.to_pylist())
    elif output is Format.CSV:
        sys.stdout.write(write_csv(table.column_names, (row.values() for row in table.to_pylist())))
    else:
        print(f"{title}\n")
        _print_aligned(table)


def _print_aligned(table: "pa.Table") -> None:
    """Print the table in padded columns, which stays quick for a whole nation's rows."""
    import pyarrow as pa

    padded, box_plot, columns = [], "quantile" in table.column_names, table.to_pydict()
    for name, values in columns.items():
        doubts = _doubts(name, columns, box_plot) or [None] * len(values)
        cells = [printable(name), *(_cell(name, *each, box_plot) for each in zip(values, doubts, strict=True))]
        pad = str.rjust if pa.types.is_floating(table[name].type) else str.ljust
        width = max(map(len, cells))
        padded.append([pad(cell, width) for cell in cells])
    print("\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True)), end="\n\n")


def _doubts(column: str, columns: dict[str, list[Any]], box_plot: bool) -> list[float | None] | None:
    """How far off each figure of this column may be: its margin, or the distance to the nearer end of its interval."""
    if column.startswith(("trend", "change")):
        stem = column.partition("_")[0]
        names = (stem, f"{stem}_low", f"{stem}_high")
    elif box_plot or column not in ("value", "count", "margin", "low", "high"):
        return None
    elif "margin" in columns:
        least = 1.0 if "count" in columns else 0.0  # a count needs one decimal at most
        return [margin and max(margin, least) for margin in columns["margin"]]
    else:
        names = ("value", "low", "high")
    if not all(name in columns for name in names):
        return None
    return [
        (min(value - low, high - value) or high - low) if {type(value), type(low), type(high)} == {float} else None
        for value, low, high in zip(*(columns[name] for name in names), strict=True)
    ]


def _cell(column: str, value: object, doubt: float | None, box_plot: bool) -> str:
    if not isinstance(value, float):
        return "" if value is None else printable(str(value))
    if column == "quantile":
        return percent(value)
    if doubt and 0 < doubt < math.inf:
        decimals = 1 - math.floor(math.log10(doubt))  # which keep two digits of the doubt
        return f"{round(value, decimals):z,.{max(decimals, 0)}f}"
    if (box_plot and not column.startswith(("trend", "change"))) or column == "epsilon":
        return figure(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:,.1f}" if column == "count" else f"{value:.4g}"
