import os
from pathlib import Path
from typing import Annotated

import typer

from veilmark._terminal import BrokerOption, StoreOption
from veilmark_engine.errors import BadInput

SpecsOption = Annotated[Path, typer.Option(metavar="DIR", help="The folder of TOML specs. Changes are picked up.")]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="The HTTP port.")]


def scheduler(
    specs: SpecsOption,
    broker: BrokerOption = None,
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 for all.")] = "127.0.0.1",
    port: PortOption = 8080,
    store: StoreOption = None,
) -> None:
    """Serve HTTP, the status page and /metrics, fire the calendar, and drive runs on Celery workers.

    It needs VEILMARK_TRIGGER_TOKEN, which may start runs and read, or VEILMARK_READ_TOKEN, which may only read.
    VEILMARK_READ_TIER holds the read token to one ε.
    """
    from veilmark_scheduler.service.catalog import Catalog
    from veilmark_scheduler.service.tokens import Tokens

    tokens, catalog = Tokens(os.environ), Catalog(specs, store)
    if not broker:
        raise BadInput("the scheduler needs --broker, or VEILMARK_BROKER; `veilmark up` starts a Redis for you")

    from veilmark_scheduler.service.app import serve
    from veilmark_scheduler.service.core import Scheduler
    from veilmark_store.logs import log_as_json
    from veilmark_worker.executors.celery_app import CeleryExecutor

    log_as_json()
    executor = CeleryExecutor(broker)  # not entered: Redis may come later
    serve(Scheduler(catalog, executor, executor.redis), tokens, host, port)
    # A thread may be stuck on a store that hangs, and none holds anything that is not in the store.
    os._exit(0)
