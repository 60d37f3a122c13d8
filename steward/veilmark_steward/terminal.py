"""Tables, notices and numbers for a person at a terminal."""

import sys
from collections.abc import Iterable, Sequence

GUARANTEE_NOTES = {
    "zcdp": "zcdp: zero-concentrated differential privacy, which gives (ε, δ)",
    "conditional": "conditional: it holds only given facts that are not protected, which the statement names",
    "scaled": "scaled: ε holds up to max_weight rows, and a unit ten times that size has ten times the ε",
    "random": "random: this is not ε-differential privacy, and it fails for unusual data",
    "none": "none: the noise is sized from the data, so there is no formal privacy guarantee",
}


def percent(quantile: float) -> str:
    return f"{quantile * 100:g}%"


def figure(value: float) -> str:
    return f"{value:,.15g}"


def printable(text: str) -> str:
    """Users' text, with nothing that a terminal would obey."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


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
