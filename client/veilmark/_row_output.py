"""A table of published figures on standard output: for people, as CSV or as JSON."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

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

    padded, box_plot = [], "quantile" in table.column_names
    for name in table.column_names:
        cells = [printable(name), *(_cell(name, value, box_plot) for value in table[name].to_pylist())]
        pad = str.rjust if pa.types.is_floating(table[name].type) else str.ljust
        width = max(map(len, cells))
        padded.append([pad(cell, width) for cell in cells])
    print("\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True)), end="\n\n")


def _cell(column: str, value: object, box_plot: bool) -> str:
    if not isinstance(value, float):
        return "" if value is None else printable(str(value))
    if column == "quantile":
        return percent(value)
    if column.startswith(("trend", "change")):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if box_plot or column == "epsilon":
        return figure(value)
    return f"{value:,.1f}" if column == "count" or abs(value) >= 100 else f"{value:.4g}"
