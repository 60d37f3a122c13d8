"""The options that all commands share, and the output of `--json`."""

import json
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
