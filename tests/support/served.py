"""The HTTP interface in the test's own process, over a store that tests fill by running releases inline."""

import threading
from contextlib import contextmanager

import httpx
import uvicorn

from tests.support.releases import HOMES, PRICE, Inline, sales, write_months, write_spec
from tests.support.servers import eventually, free_ports
from tests.support.service import READ_TOKEN, TRIGGER_TOKEN, bearer
from veilmark_scheduler.service.app import create_app
from veilmark_scheduler.service.catalog import Catalog
from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.tokens import Tokens
from veilmark_store.broker import connect

# The region Oregon lies in a state of the same name.
MAP = """code,region,state
94110,Mission,California
94612,Eastbay,California
97201,Oregon,Oregon
97401,Willamette,Oregon
"""


def write_zips_release(folder, **changes):
    """A spec of two tiers and three levels, on sales whose `zip` is one of those in `MAP`."""
    if not (folder / "map.csv").exists():
        rows = sales()
        write_months(folder / "zips", rows.assign(zip=rows["rooms"].map({1: 94110, 2: 94612, 3: 97201}).fillna(97401)))
        (folder / "map.csv").write_text(MAP, encoding="utf-8")
    regions = {"column": "zip", "map": "map.csv", "levels": ["all", "state"]}
    spec = {"epsilon": [1.25, 2.75], "regions": regions, "statistic": [PRICE, HOMES]} | changes
    return write_spec(folder, {"name": "zips", "path": "zips", "budget": 987}, **spec)


@contextmanager
def served(folder, redis):
    """A client that holds the trigger token, of a scheduler that has the specs in `folder`."""
    scheduler = Scheduler(Catalog(folder, None), Inline(), connect(redis.url))
    tokens = Tokens({"VEILMARK_TRIGGER_TOKEN": TRIGGER_TOKEN, "VEILMARK_READ_TOKEN": READ_TOKEN})
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    server = uvicorn.Server(uvicorn.Config(create_app(scheduler, tokens), port=port, lifespan="off", log_config=None))
    scheduler.start(url)
    (thread := threading.Thread(target=server.run, daemon=True)).start()
    try:
        eventually(lambda: server.started)
        with httpx.Client(base_url=url, headers=bearer(TRIGGER_TOKEN), trust_env=False, timeout=60) as http:
            yield http
    finally:
        server.should_exit = server.force_exit = True
        thread.join()
        scheduler.stop()
