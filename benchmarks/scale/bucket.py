"""The nationwide month with its input and store in SeaweedFS, behind a relay that delays each request."""

import os
import tempfile
import time
import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import obstore
import tomli_w

from benchmarks.boxplots.report import table, target
from benchmarks.scale.data import PERIOD
from benchmarks.scale.measure import run
from benchmarks.scale.nation import nationwide
from tests.support.relay import Relay
from tests.support.servers import Seaweed
from veilmark_store.objects.connection import connect

DELAY_SECONDS = 0.04


class Delaying(Relay):
    request_queue_size = 256  # a connection beyond the queue would wait a second to be tried again

    def __init__(self, seaweed):
        super().__init__(seaweed)
        self.requests = []

    def passes(self, request, answered):
        if not answered:
            is_scratch = request.command == "GET" and "/parts/" in request.path.partition("?")[0]
            self.requests.append("scratch" if is_scratch else "other")
            time.sleep(DELAY_SECONDS)
        return True


def bucket(scale):
    whole = nationwide(scale)
    tenth = replace(whole, rows=whole.rows // 10)
    with tempfile.TemporaryDirectory() as folder, Seaweed(Path(folder)) as seaweed:
        spec = whole.spec()
        load = os.getloadavg()[0]
        disk = run(spec, Path(folder, "store"), PERIOD)
        far, many = in_bucket(whole, seaweed, Path(folder))
        small, few = in_bucket(tenth, seaweed, Path(folder))

    def row(case, where, cost, *requests):
        return [f"{case.rows:,}", where, f"{cost.wall:.1f}", f"{cost.cpu:.0f}", round(cost.megabytes), *requests]

    table(
        f"A whole run in a bucket, from a load of {load:.1f}",
        ["rows", "input and store", "wall s", "CPU s", "peak MB", "requests", "reads of scratch"],
        [
            row(whole, "disk", disk, "", ""),
            row(whole, "bucket", far, many.total(), many["scratch"]),
            row(tenth, "bucket", small, few.total(), few["scratch"]),
        ],
    )
    return [
        target("time in a delayed bucket / on disk", far.wall / disk.wall, at_most=1.5),
        target("growth of requests over ten times the rows", many.total() / few.total(), at_most=10),
        target("growth of reads of scratch", many["scratch"] / few["scratch"], at_most=10),
    ]


def in_bucket(case, seaweed, folder):
    """The run's cost, and its requests by kind."""
    prefix = f"s3://{seaweed.BUCKET}/{case.rows}"
    spec = uploaded(case.spec(), seaweed, prefix, folder)
    with Delaying(seaweed) as relay, patch.dict(os.environ, relay.environment):
        return run(spec, f"{prefix}/store", PERIOD), Counter(relay.requests)


def uploaded(spec, seaweed, prefix, folder):
    """The same spec for a copy of its input in the bucket."""
    with patch.dict(os.environ, seaweed.environment):
        for file in spec.with_name("data").rglob("*.parquet"):
            obstore.put(connect(prefix), file.relative_to(spec.parent).as_posix(), file, use_multipart=False)
    settings = tomllib.loads(spec.read_text())
    settings["dataset"]["path"] = f"{prefix}/data/"
    settings["regions"]["map"] = str(spec.with_name("regions.csv"))
    (folder / "spec.toml").write_text(tomli_w.dumps(settings))
    return folder / "spec.toml"
