"""A value, a unit id and a file name are planted, and then looked for in all that leaves the steward's hands."""

import io
import struct
import threading
from contextlib import suppress

import pandas as pd
import pyarrow.parquet as pq
import pytest
import redis

from tests.support.commands import Worker, veilmark
from tests.support.releases import HOMES, MIX, PRICE, sales, write_spec
from tests.support.rigged import Rig
from tests.support.servers import eventually
from tests.support.service import Scheduler, Webhook, events

VALUE, UNIT, FILE = 7654321.98765, "zebra-unit-4471", "okapi-books-9023"
QUOTE = f"{FILE}.csv: unit {UNIT} sold for {VALUE}"
TRACES = {
    "value": [b"7654321.98", b"76543219876", struct.pack("<d", VALUE)],
    "unit": [UNIT.encode()],
    "file": [FILE.encode()],
}
# Each release, how it ends, and the task that quotes the data on the way.
STORIES = {
    "sound": ("published", None),
    "refused": ("failed", None),
    "warns": ("published", ("scan-0", "grumble")),
    "crashes-early": ("failed", ("scan-0", "raise")),
    "crashes-late": ("failed", ("privatize-0-0", "raise")),
    "panics": ("failed", ("publish", "panic")),
}


def planted_in(content):
    data = content if isinstance(content, bytes) else str(content).encode()
    return {kind for kind, traces in TRACES.items() if any(trace in data for trace in traces)}


def contents(folder):
    """Each file's name and bytes and, for Parquet, its decoded rows and metadata."""
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        name, data = str(path.relative_to(folder)), path.read_bytes()
        if name.endswith(".parquet"):
            file = pq.ParquetFile(io.BytesIO(data))
            data += str([file.read().to_pylist(), file.metadata.to_dict(), file.metadata.metadata]).encode()
        yield name, name.encode() + data


def plant(folder, name, webhook):
    rows = sales(300).astype({"brokerage": str, "price": object})
    # Half of all rows hold the value, so that a quantile that was not drawn from the public grid would show it.
    rows.loc[:149, ["price", "state"]] = VALUE, "CA"
    rows.loc[:9, ["brokerage", "type"]] = UNIT
    rows.loc[10, "state"] = UNIT
    if name == "refused":
        rows.loc[0, ["price", "closed"]] = f"{VALUE} from {UNIT}", pd.Timestamp("2025-01-15")
    (folder / name).mkdir()
    rows.to_csv(folder / name / f"{FILE}.csv", index=False)
    regions = {"column": "state", "values": ["CA"]}
    statistics = [PRICE, PRICE | {"name": "per_agent", "sum_per": "agent"}, MIX, HOMES]
    write_spec(folder, {"name": name, "path": name}, name=name, regions=regions, statistic=statistics, webhook=webhook)


def overhear(server):
    """A list that gains every command sent to Redis, and so every key and value that it ever holds."""
    commands, monitor = [], redis.Redis.from_url(server.url, socket_timeout=None).monitor().__enter__()

    def listen():
        with suppress(redis.RedisError):
            commands.extend(each["command"] for each in monitor.listen())

    threading.Thread(target=listen, daemon=True).start()
    return commands


def ask_everything(http, name):
    run = f"/v1/releases/{name}/runs/2025-01"
    found = http.get(run).json()
    for path in (f"/v1/releases/{name}", f"/v1/releases/{name}/runs", f"/v1/datasets/{name}/budget"):
        http.get(path)
    for statistic in found["statistics"] or ["price"]:
        http.get(f"{run}/results/{statistic}")
    for file in found["files"]:
        http.get(f"{run}/files/{file}").raise_for_status()


def test_what_is_planted_stays_private_on_success_on_refusal_and_on_a_crash(tmp_path, redis_server):
    rig, url, store, replies = Rig(tmp_path / "rig"), redis_server.url, tmp_path / "veilmark-store", []
    commands = overhear(redis_server)
    worker = rig.fit(Worker(url, tmp_path / "worker.log"))
    scheduler = rig.fit(Scheduler(url, tmp_path, tmp_path / "scheduler.log"))
    scheduler.http.event_hooks["response"] = [lambda reply: replies.append(str(reply.headers).encode() + reply.read())]
    with Webhook() as hook:
        for name, (_, fault) in STORIES.items():
            plant(tmp_path, name, hook.url)
            if fault:
                rig.set(name, *fault, QUOTE)
        with worker, scheduler:
            for name in STORIES:
                scheduler.trigger(name, "2025-01")
            for name, (ending, _) in STORIES.items():
                scheduler.wait_for(name, "2025-01", ending)
                ask_everything(scheduler.http, name)
                scheduler.http.get("/")
            eventually(lambda: all(hook.statuses(name) for name in STORIES))
            page, metrics, _ = (scheduler.http.get(path).text for path in ("/", "/metrics", "/v1/runs"))
            redis_server.client.echo("the end")
            eventually(lambda: "ECHO the end" in commands)

    shared = {name: data for name, data in contents(store) if not name.startswith("private/")}
    outside = shared | {
        "HTTP replies": b"".join(replies),
        "status page": page,
        "metrics": metrics,
        "webhook": hook.received,
        "Redis": commands,
        "worker's log": worker.log.read_bytes(),
        "scheduler's log": scheduler.log.read_bytes(),
        "veilmark status": veilmark("status", "--store", store, "--json"),
    }
    assert {place: found for place, content in outside.items() if (found := planted_in(content))} == {}

    # Each place was really looked at, and told of what happened.
    assert {name.partition("/")[0] for name in shared} == {"releases", "runs", "ledger"}
    assert b"'region': 'CA'" in shared["releases/sound/2025-01/1/1/price.parquet"]
    for told in (page, str(hook.received), str(replies), scheduler.log.read_text()):
        assert all(cause in told for cause in ("nput was refused", "ValueError in _raise", "PanicException in _panic"))
    assert 'veilmark_margin_max{epsilon="1",release="sound"' in metrics
    assert all(sign in str(commands) for sign in ("veilmark:results:sound", "veilmark:queue", "veilmark:lease"))
    assert len(events(worker, "uncaught_error")) == 2
    assert any("UserWarning" in line["cause"] for line in events(worker, "python_warning"))

    # The same search finds all three where the steward is meant to.
    for name in (name for name, (ending, _) in STORIES.items() if ending == "failed"):
        assert planted_in(b"".join(dict(contents(store / "private/failures" / name)).values())) == set(TRACES)
    assert not (store / "private/runs/sound/2025-01/1").exists()


@pytest.mark.parametrize("column", [[VALUE], [UNIT], [FILE]])
def test_the_search_sees_through_compressed_parquet(tmp_path, column):
    pd.DataFrame({"column": column}).to_parquet(tmp_path / "table.parquet", compression="zstd")
    assert len(planted_in(dict(contents(tmp_path))["table.parquet"])) == 1
