"""What a run asks of a bucket: few requests, at the same time, and of a split file only its part."""

import threading
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.relay import Relay
from tests.support.releases import HOMES, PRICE, run_inline, write_spec
from veilmark_scheduler import planner
from veilmark_store.errors import BadData
from veilmark_store.inputs.storage import pin
from veilmark_store.objects import open_objects
from veilmark_store.runs import packs
from veilmark_store.runs.workspace import Workspace
from veilmark_store.spec.dataset import CsvFormat
from veilmark_worker.reading import fetching
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import database
from veilmark_worker.reading.values import CellType

REGIONS = 60


class Watching(Relay):
    """Lists each request. Reads of scratch wait at `meeting`, if there is one."""

    def __init__(self, seaweed):
        super().__init__(seaweed)
        self.requests, self.meeting = [], None

    def passes(self, request, answered):
        if not answered:
            self.requests.append((request.command, urlsplit(request.path).path, request.headers.get("Range")))
            if self.meeting and "/parts/" in request.path:
                self.meeting.wait()
        return True

    def count(self, command, within):
        return sum(method == command and within in path for method, path, _ in self.requests)


@pytest.fixture
def relay(seaweed, bucket, monkeypatch):
    with Watching(seaweed) as relay:
        monkeypatch.setenv("AWS_ENDPOINT", relay.environment["AWS_ENDPOINT"])
        yield relay


def parquet(table, **options):
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, **options)
    return bytes(sink.getvalue())


def test_reads_of_scratch_grow_no_faster_than_the_input_and_every_row_counts_once(tmp_path, bucket, relay, monkeypatch):
    rows = np.arange(600)
    first = parquet(pa.table({"brokerage": rows, "state": rows % REGIONS, "price": 1000.0 + rows}), compression="none")
    for name in ("LEAST_SCAN_BYTES", "MOST_SCAN_BYTES", "BUCKET_BYTES"):
        monkeypatch.setattr(planner, name, len(first))
    monkeypatch.setattr(planner, "MAX_WEIGH_TASKS", 3)
    statistics = [HOMES | {"max_weight": 20}, PRICE | {"quantiles": [0.5]}]
    reads = {}
    for files in (5, 15):
        for number in range(files):
            open_objects(bucket).create(f"{files}/sales/{number}.parquet", first)
        dataset = {"path": f"{bucket}/{files}/sales", "time": None, "budget": 10**6}
        regions = {"column": "state", "values": list(range(REGIONS))}
        spec = write_spec(tmp_path, dataset, epsilon=10**6, regions=regions, statistic=statistics)
        relay.requests.clear()
        run = run_inline(spec, store=f"{bucket}/{files}/store")
        reads[files] = relay.count("GET", "/parts/") + relay.count("GET", "/notes/")
        assert run.table("homes")["count"].to_numpy() == pytest.approx(files * 600 / REGIONS, abs=0.1)
    assert 0 < reads[15] <= 3 * reads[5]


def test_a_destinations_pieces_take_one_request_for_each_task_and_those_overlap(bucket, relay):
    workspace, tasks = Workspace(open_objects(bucket), "scratch"), ["a", "b", "c"]
    for task in tasks:
        output = workspace.output(task)
        for piece, topic, destination in np.ndindex(2, 2, 12):
            output.add(f"{topic}/{destination}", f"{task}{piece}{topic}{destination}".encode())
        workspace.finish(task, output, 0)
    notes = workspace.done(tasks)
    relay.meeting = threading.Barrier(len(tasks), timeout=60)

    with workspace.fetched(notes, [9, 10]) as fetched:
        assert list(fetched.pieces(notes, "1/10")) == [b"a0110", b"a1110", b"b0110", b"b1110", b"c0110", b"c1110"]
        assert (relay.count("GET", "/parts/"), relay.meeting.broken) == (len(tasks), False)
        relay.meeting = None
        assert list(fetched.pieces(notes[:1], "0/3")) == [b"a003", b"a103"]


def test_packs_that_were_written_in_any_order_are_read_from_a_bucket(tmp_path, bucket, monkeypatch):
    """A disk store writes pieces as they come, as release 542dc9f did in a bucket too."""
    monkeypatch.setattr(packs, "PACK_BYTES", 50)
    monkeypatch.setattr(packs, "READ_BYTES", 20)
    pieces = [(f"x/{number % 3 // 2}", bytes([number]) * (1 + number)) for number in range(30)]
    unsorted, distant = Workspace(open_objects(str(tmp_path)), "old"), Workspace(open_objects(bucket), "new")
    for workspace in (unsorted, distant):
        output = workspace.output("task")
        for part, data in pieces:
            output.add(part, data)
        workspace.finish("task", output, 0)
    for key in unsorted.objects.keys("old"):
        distant.objects.create(key, unsorted.objects.read(key))

    for workspace in (Workspace(distant.objects, "old"), distant):
        notes = workspace.done(["task"])
        with workspace.fetched(notes, [0]) as fetched:
            for part in ("x/0", "x/1"):
                assert list(fetched.pieces(notes, part)) == [data for name, data in pieces if name == part]


def numbers_in(file):
    with database() as (connection, folder):
        source = Source(connection, folder, [file], CsvFormat())
        columns = {"number": source.column("number", CellType.NUMBER), "text": source.column("text", CellType.ID)}
        return [number for rows in source.batches(columns) for number in rows["number"].to_pylist()]


@pytest.mark.parametrize("rows_per_group", [700, 1000, 9000])
def test_each_task_downloads_its_own_row_groups_and_reads_its_own_rows(bucket, relay, monkeypatch, rows_per_group):
    monkeypatch.setattr(fetching, "END_BYTES", 200)
    table = pa.table({"text": [f"t{number % 9}" for number in range(9000)], "number": range(9000)})
    open_objects(bucket).create("all.parquet", parquet(table, row_group_size=rows_per_group, write_page_index=True))
    file = pin(f"{bucket}/all.parquet")

    for part in range(3):
        relay.requests.clear()
        assert sorted(numbers_in(replace(file, part=part, parts=3))) == list(range(3000 * part, 3000 * (part + 1)))
        ranges = [wanted.removeprefix("bytes=").split("-") for _, _, wanted in relay.requests]
        assert rows_per_group == 9000 or sum(int(last) - int(first) for first, last in ranges) < 0.6 * file.size


@pytest.mark.parametrize("rows", [0, 10, 9000])
def test_a_part_of_a_file_that_was_replaced_or_removed_is_refused(bucket, monkeypatch, rows):
    monkeypatch.setattr(fetching, "END_BYTES", 200)
    objects, table = open_objects(bucket), pa.table({"text": ["a"] * 9000, "number": range(9000)})
    objects.create("sales/all.parquet", parquet(table))
    file = pin(f"{bucket}/sales/all.parquet")
    objects.sweep("sales")
    if rows:
        objects.create("sales/all.parquet", parquet(table.take(np.arange(rows)[::-1])))

    with pytest.raises(BadData, match="changed while it was being read"):
        numbers_in(replace(file, part=1, parts=2))
