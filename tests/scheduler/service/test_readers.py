"""Many readers, and readers that stall. No test here depends on how long anything takes."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse, IncompleteRead

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.large_tables import as_parquet, enlarged, replace_files
from tests.support.releases import HOMES, PRICE, run_inline, sales, write_months, write_spec
from tests.support.served import served
from tests.support.servers import Redis, eventually
from tests.support.service import TRIGGER_TOKEN, bearer
from veilmark_scheduler.service import app, queues
from veilmark_scheduler.service.release_reader import ReleaseReader
from veilmark_scheduler.service.tables import PIECE_CELLS, TableCache
from veilmark_store.customer_tokens import CustomerTokens, Grant
from veilmark_store.objects import open_objects
from veilmark_store.published import PART_BYTES, Published

RUN = "/v1/releases/prices/runs/2025-01"
WHOLE, FILE, PLACE = f"{RUN}/results/homes", f"{RUN}/files/1/homes.csv", f"{RUN}/place/price"
ROWS = 210_000  # more than Redis is given, and as JSON more than a connection's buffers hold
DOWNLOAD = np.random.default_rng(0).bytes(4 * PART_BYTES)
PLACES = 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readers")
    write_months(folder / "sales", sales())
    run_inline(write_spec(folder, statistic=[HOMES, PRICE]), "2025-01")
    run = folder / "veilmark-store/releases/prices/2025-01/1"
    table = pq.read_table(run / "1/homes.parquet").take(np.arange(ROWS) * 3 // ROWS)
    replace_files(run, {"1/homes.parquet": as_parquet(table, ROWS), "1/homes.csv": DOWNLOAD})
    return folder


@pytest.fixture(scope="module")
def small_queues():
    small = queues.Queues()
    small.whole_tables, small.placings = (queues.Queue(places=PLACES, turns=1) for _ in range(2))
    return small


@pytest.fixture(scope="module")
def http(folder, small_queues):
    with pytest.MonkeyPatch.context() as patch, Redis(folder) as redis:
        patch.setattr(app, "Queues", lambda: small_queues)
        with served(folder, redis) as client:
            yield client


@contextmanager
def stalled(http, path, method="GET", headers=""):
    """A client that has been given a place, and has read the head of a reply and no more."""
    with socket.socket() as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.settimeout(60)
        client.connect((http.base_url.host, http.base_url.port))
        lines = f"{method} {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {TRIGGER_TOKEN}\r\n{headers}\r\n"
        client.sendall(lines.encode())
        if method == "POST":
            assert client.recv(4096).startswith(b"HTTP/1.1 100")
        with HTTPResponse(client) as reply:
            if method == "GET":
                reply.begin()
                assert reply.status == 200
            yield reply


def test_with_every_place_taken_the_next_reader_waits_and_all_else_goes_on(http, small_queues, monkeypatch):
    monkeypatch.setattr(queues, "GRACE_SECONDS", 1e6)
    monkeypatch.setattr(queues, "MAX_WAITING", 1)
    with ThreadPoolExecutor(1) as pool, ExitStack() as crowd:
        replies = [crowd.enter_context(stalled(http, path)) for path in (WHOLE, FILE)]
        waiting = pool.submit(http.get, FILE)
        eventually(lambda: small_queues.whole_tables.waiting == 1)
        refused = http.get(WHOLE)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
        assert http.get(WHOLE, headers=bearer("wrong")).status_code == 401
        for path in ("/readyz", "/metrics", f"{RUN}/results/price?region=CA"):
            assert http.get(path).status_code == 200
        assert http.put("/v1/releases/prices/runs/2025-02").status_code == 202
        eventually(lambda: http.get("/v1/releases/prices/runs/2025-02").json()["status"] == "published")
        assert not waiting.done()
        assert replies[0].read().count(b'"region"') == ROWS
        assert waiting.result().content == DOWNLOAD


def test_a_reader_that_has_waited_too_long_is_told_to_try_again(http, monkeypatch):
    monkeypatch.setattr(queues, "GRACE_SECONDS", 1e6)
    with stalled(http, FILE), stalled(http, FILE), monkeypatch.context() as patch:
        patch.setattr(queues, "WAIT_SECONDS", 0.01)
        assert "too many readers" in http.get(FILE).json()["detail"]
    assert http.get(FILE).content == DOWNLOAD  # the clients that left gave up their places


def test_a_stalled_download_gives_way_to_a_waiting_reader_and_cannot_pass_for_a_whole_one(http, monkeypatch):
    with monkeypatch.context() as patch, ExitStack() as crowd:
        patch.setattr(queues, "GRACE_SECONDS", 1e6)
        crowd.enter_context(stalled(http, FILE))
        patch.setattr(queues, "GRACE_SECONDS", 0)
        patch.setattr(queues, "LEAST_BYTES_PER_SECOND", 1e12)
        late = crowd.enter_context(stalled(http, f"{WHOLE}?format=json"))
        assert http.get(FILE).content == DOWNLOAD
        with pytest.raises(IncompleteRead):
            late.read()


def test_a_stalled_upload_gives_way_too(http, monkeypatch):
    monkeypatch.setattr(queues, "GRACE_SECONDS", 0)
    unsent = "Content-Length: 100\r\nExpect: 100-continue\r\n"
    with stalled(http, PLACE, "POST", unsent), stalled(http, PLACE, "POST", unsent):
        assert len(http.post(PLACE, json={"region": "CA", "values": [1e5]}).json()["rows"]) == 1


@pytest.mark.parametrize(("revoked", "status"), [(False, 200), (True, 401)])
def test_a_token_must_still_be_valid_when_its_request_is_answered(http, folder, revoked, status):
    tokens, name = CustomerTokens(open_objects(str(folder / "veilmark-store"))), f"acme-{status}"
    secret, body = tokens.add(name, Grant(releases=("prices",))), b'{"region": "CA", "values": [1e5]}'
    with socket.create_connection((http.base_url.host, http.base_url.port), 60) as client:
        client.sendall(
            f"POST {PLACE} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {secret}\r\nExpect: 100-continue\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        )
        assert client.recv(4096).startswith(b"HTTP/1.1 100")
        if revoked:
            tokens.revoke(name)
        client.sendall(body)
        with HTTPResponse(client) as reply:
            reply.begin()
            assert (reply.status, b'"rank"' in reply.read()) == (status, not revoked)


def test_a_read_that_fails_gives_up_its_place(http):
    assert [http.get(f"{RUN}/results/unknown").status_code for _ in range(PLACES + 1)] == [404] * (PLACES + 1)


def test_a_run_starts_while_readers_hold_every_shared_thread(http, monkeypatch):
    held, release, threads = [], threading.Event(), 40  # which is Starlette's number

    def hang(*_):
        held.append(1)
        release.wait()
        return []

    monkeypatch.setattr(ReleaseReader, "runs", hang)
    with ThreadPoolExecutor(threads) as pool:
        try:
            for _ in range(threads):
                pool.submit(http.get, "/v1/releases/prices/runs")
            eventually(lambda: len(held) == threads)
            assert http.put(RUN).status_code == 200
            assert [http.get(path).status_code for path in ("/readyz", "/metrics")] == [200, 200]
        finally:
            release.set()


def test_one_region_of_a_table_in_one_row_group_is_decoded_with_few_other_rows(tmp_path):
    write_months(tmp_path / "sales", sales())
    run_inline(write_spec(tmp_path), "2025-01")
    run = tmp_path / "veilmark-store/releases/prices/2025-01/1"
    table = enlarged(pq.read_table(run / "1/price.parquet"), 3000)
    replace_files(run, {"1/price.parquet": as_parquet(table, len(table))})
    published = Published.find(open_objects(str(tmp_path / "veilmark-store")), "prices")
    shelved = TableCache().table(published, "1/price.parquet")
    assert pa.concat_tables(shelved.pieces()) == table
    assert max(map(len, shelved.pieces())) * table.num_columns <= PIECE_CELLS + table.num_columns
    (piece,) = shelved.pieces(["Region 2999"])
    assert piece.to_pylist()[-5:] == table.slice(len(table) - 5).to_pylist()
    assert list(shelved.pieces(["unknown"])) == []


def test_no_byte_of_a_file_that_does_not_match_its_manifest_is_sent(http, folder):
    (folder / "veilmark-store/releases/prices/2025-01/1/1/price.csv").write_bytes(DOWNLOAD)
    reply = http.get(f"{RUN}/files/1/price.csv")
    assert (reply.status_code, "does not match its manifest" in reply.json()["detail"]) == (500, True)
