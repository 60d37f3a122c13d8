"""The options and the output that all commands share."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

SpecArgument = Annotated[Path, typer.Argument(metavar="SPEC", help="The release's TOML spec.", show_default=False)]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        envvar="VEILMARK_STORE",
        help="A folder or bucket. By default, veilmark-store beside the spec or in the current folder.",
    ),
]
BrokerOption = Annotated[
    str | None, typer.Option("--broker", envvar="VEILMARK_BROKER", help="A redis:// URL; tasks then run on Celery.")
]
PeriodOption = Annotated[
    str | None, typer.Option("--period", help="2026-11, 2026-Q4 or 2026; any short label if the dataset has no time.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2, ensure_ascii=False, allow_nan=False, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    # Text, not markup: a region may be called "[red]".
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in header:
        table.add_column(Text(title), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def notice(message: str) -> None:
    """A remark for the person at the terminal, kept out of the result."""
    print(message, file=sys.stderr)
