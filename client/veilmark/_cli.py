"""The command line."""

import io
import os
import sys
from typing import Annotated

import typer

from veilmark._commands import (
    audit,
    budget,
    check,
    demo,
    holds,
    init,
    mobility,
    place,
    plan,
    regions,
    run,
    runs,
    scheduler,
    series,
    show,
    study,
    token,
    up,
    verify,
    worker,
)
from veilmark._repeated_options import RefusingRepeats
from veilmark._terminal import print_json
from veilmark_engine.errors import VeilmarkError
from veilmark_steward.terminal import notice

app = typer.Typer(
    cls=RefusingRepeats,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    demo.demo,
    init.init,
    plan.plan,
    check.check,
    run.run,
    show.show,
    series.series,
    place.place,
    runs.status,
    runs.cancel,
    runs.withdraw,
    verify.verify,
    regions.regions,
    mobility.mobility,
    study.study,
    audit.audit,
    worker.worker,
    scheduler.scheduler,
    up.up,
    holds.drain,
    holds.pause,
    holds.resume,
):
    app.command()(command)
app.add_typer(budget.app, name="budget")
app.add_typer(token.app, name="token")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("veilmark"))
        raise typer.Exit


@app.callback()
def veilmark(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Publish recurring statistics from confidential data, under differential privacy.

    Exit codes: 0 done, 1 failed, 2 bad spec or input, 3 over budget, 4 conflict.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # cron and CI often have an ASCII locale
    try:
        app(prog_name="veilmark")
    except VeilmarkError as error:
        _fail(" ".join([str(error), *getattr(error, "__notes__", ())]), error.exit_code, error.status)
    except OSError as error:
        _fail(f"{os.fspath(error.filename or 'a file or connection')}: {error.strerror or error}", 1, "failed")


def _fail(message: str, exit_code: int, status: str) -> None:
    notice(f"veilmark: {message}")
    if "--json" in sys.argv:
        print_json({"status": status, "exit_code": exit_code})
    sys.exit(exit_code)
