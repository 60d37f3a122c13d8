from typing import Annotated

import typer

from veilmark._terminal import BrokerOption
from veilmark_engine.errors import BadInput


def worker(
    broker: BrokerOption = None,
    concurrency: Annotated[int | None, typer.Option(min=1, help="Processes. By default, one per core.")] = None,
    store: Annotated[
        str | None,
        typer.Option(envvar="VEILMARK_STORE", help="Use only this store. By default, the one that each task names."),
    ] = None,
    task_seconds: Annotated[
        int, typer.Option(min=1, envvar="VEILMARK_TASK_SECONDS", help="Stop a task that takes longer than this.")
    ] = 4 * 3600,
) -> None:
    """Run a Celery worker."""
    from veilmark_store.locations import resolve
    from veilmark_worker.executors.celery_worker import run_worker

    if not broker:
        raise BadInput("a worker needs --broker, or VEILMARK_BROKER")
    raise typer.Exit(run_worker(broker, store and resolve(store), concurrency, task_seconds))
