from pathlib import Path
from typing import Annotated

import typer

from veilmark._commands.scheduler import PortOption, SpecsOption
from veilmark._terminal import StoreOption


def up(
    specs: SpecsOption = Path(),
    port: PortOption = 8080,
    workers: Annotated[int | None, typer.Option(min=1, help="Worker processes. By default, one per core.")] = None,
    store: StoreOption = None,
) -> None:
    """Run Redis, workers and a scheduler on this machine, on loopback, until Ctrl-C."""
    from veilmark_steward.up.local_service import run_local_service

    run_local_service(specs, port, workers, store)
