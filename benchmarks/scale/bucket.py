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

    def __init__(self, seaweed, seconds):
        super().__init__(seaweed)
        self.seconds, self.requests = seconds, []

    def passes(self, request, answered):
        if not answered:
            is_scratch = request.command == "GET" and "/parts/" in request.path.partition("?")[0]
            self.requests.append("scratch" if is_scratch else "other")
            time.sleep(self.seconds)
        return True


def bucket(scale):
    whole = nationwide(scale)
    rows, counts = [], []
    with tempfile.TemporaryDirectory() as folder, Seaweed(Path(folder)) as seaweed:
        for case in (replace(whole, rows=whole.rows // 10), whole):
            spec, prefix = case.spec(), f"s3://{seaweed.BUCKET}/{case.rows}"
            moved = uploaded(spec, seaweed, prefix, Path(folder))
            load = os.getloadavg()[0]
            with tempfile.TemporaryDirectory() as store:
                disk = run(spec, store, PERIOD)
            near, _ = through_relay(moved, seaweed, f"{prefix}/near", 0)
            far, requests = through_relay(moved, seaweed, f"{prefix}/far", DELAY_SECONDS)
            counts.append(requests)
            walls = (f"{cost.wall:.1f}" for cost in (disk, near, far))
            figures = (requests.total(), requests["scratch"], f"{disk.cpu:.0f}", f"{far.cpu:.0f}", round(far.megabytes))
            rows.append([f"{case.rows:,}", f"{load:.1f}", *walls, *figures])
    header = ["rows", "load", "disk s", "bucket s", "delayed s", "requests", "reads of scratch"]
    table("A whole run in a bucket", [*header, "CPU s on disk", "CPU s delayed", "peak MB"], rows)
    few, many = counts
    return [
        target("time in a delayed bucket / on disk", far.wall / disk.wall, at_most=1.5),
        target("growth of requests over ten times the rows", many.total() / few.total(), at_most=10),
        target("growth of reads of scratch", many["scratch"] / few["scratch"], at_most=10),
    ]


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


def through_relay(spec, seaweed, store, seconds):
    with Delaying(seaweed, seconds) as relay, patch.dict(os.environ, relay.environment):
        return run(spec, store, PERIOD), Counter(relay.requests)
