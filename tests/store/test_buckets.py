"""What S3, GCS and Azure really answer, played by a relay in front of the test's own server."""

import json
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from tests.support.lake import upload
from tests.support.relay import Relay
from tests.support.releases import HOMES, run_inline, write_spec
from veilmark_store.errors import BadData, NotReady, Unavailable
from veilmark_store.inputs.listing import list_input
from veilmark_store.objects import open_objects
from veilmark_store.verify import verify

CONFLICT = 409, b"<Error><Code>ConditionalRequestConflict</Code></Error>"
DENIED = 403, b"<Error><Code>AccessDenied</Code></Error>"


@pytest.fixture
def relay(seaweed, bucket, monkeypatch):
    with Relay(seaweed) as server:
        monkeypatch.setenv("AWS_ENDPOINT", server.environment["AWS_ENDPOINT"])
        yield server


def key_and_query(request):
    url = urlsplit(request.path)
    return unquote(url.path).removeprefix("/veilmark").removeprefix("/"), parse_qs(url.query, keep_blank_values=True)


def listing_of(sizes, request):
    """S3's reply to a listing of a bucket that holds these keys. SeaweedFS would tidy them."""
    _, query = key_and_query(request)
    prefix, after = query.get("prefix", [""])[0], query.get("start-after", [""])[0]
    keys = sorted(key for key in sizes if key.startswith(prefix) and key > after)
    deeper = {key for key in keys if "delimiter" in query and "/" in key[len(prefix) :]}
    folders = sorted({key[: key.index("/", len(prefix)) + 1] for key in deeper})
    body = "".join(f"<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>" for folder in folders)
    for key in (key for key in keys if key not in deeper):
        dated = "<LastModified>2025-04-01T00:00:00Z</LastModified>"
        body += f"<Contents><Key>{key}</Key><Size>{sizes[key]}</Size>{dated}<ETag>1</ETag></Contents>"
    return 200, f"<ListBucketResult>{body}</ListBucketResult>".encode()


def test_a_run_is_published_though_each_write_first_meets_a_conflict(folder, bucket, relay):
    seen = set()

    def conflict_once(request):
        if request.command == "PUT" and request.path not in seen:
            seen.add(request.path)
            return CONFLICT
        return None

    relay.answer = conflict_once
    run = run_inline(write_spec(folder, {"store": bucket}, statistic=[HOMES], regions=None), "2025-01")
    assert (run.status, len(run.table("homes"))) == ("published", 1)
    assert any("/privatize" in path or "/draws" in path for path in seen)


def test_a_write_that_always_meets_a_conflict_never_passes_for_an_existing_object(bucket, relay, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    relay.answer = lambda request: CONFLICT if request.command == "PUT" else None
    with pytest.raises(Unavailable, match="conflicted"):
        open_objects(bucket).create("a/b", b"x")


def test_a_policy_that_is_limited_to_the_inputs_and_the_stores_folders_is_enough(folder, bucket, relay):
    upload(folder / "sales", objects := open_objects(bucket))
    prefix = bucket.rpartition("/")[2]
    allowed, written = (f"{prefix}/sales/", f"{prefix}/store/"), {f"{prefix}/{key}" for key in objects.keys("sales")}

    def policy(request):
        """Without the right to list the whole bucket, a missing key is denied too."""
        key, query = key_and_query(request)
        if request.command == "PUT":
            written.add(key)
        if "list-type" in query:
            return None if query.get("prefix", [""])[0].startswith(allowed) else DENIED
        return None if "delete" in query or (key.startswith(allowed) and key in written) else DENIED

    relay.answer = policy
    terms = {"path": f"{bucket}/sales", "store": f"{bucket}/store", "ready": "month={period}/_DONE"}
    spec = write_spec(folder, terms, statistic=[HOMES], regions=None)
    with pytest.raises(NotReady, match="ready marker"):
        run_inline(spec, "2025-01")
    objects.create("sales/month=2025-01/_DONE", b"")
    assert run_inline(spec, "2025-01").status == "published"
    with pytest.raises(Unavailable, match="access is denied"):
        list_input(f"{bucket}/other")


def test_folder_markers_anywhere_in_a_store_change_nothing(folder, bucket, relay):
    spec = write_spec(folder, {"store": bucket}, statistic=[HOMES], regions=None)
    prefix, sizes = bucket.rpartition("/")[2], {}

    def with_markers(request):
        key, query = key_and_query(request)
        if request.command == "PUT":
            sizes[key] = int(request.headers["Content-Length"])
        folders = {key[:end] for key in sizes for end, letter in enumerate(key) if letter == "/"}
        folders |= {f"{prefix}/ledger/sales/packs", f"{prefix}/ledger/empty", f"{prefix}/runs/prices/2024-12/1"}
        markers = {f"{each}{ending}": 0 for each in folders for ending in ("/", "_$folder$", "/.keep")}
        return listing_of(sizes | markers, request) if "list-type" in query else None

    relay.answer = with_markers
    assert [run_inline(spec, period).status for period in ("2025-01", "2025-02")] == ["published"] * 2
    objects = open_objects(bucket)
    assert objects.keys("runs") == sorted(key.removeprefix(f"{prefix}/") for key in sizes if f"{prefix}/runs/" in key)
    assert verify(objects).problems == []


def test_an_empty_folders_marker_is_no_key(bucket, relay):
    (objects := open_objects(bucket)).create("a/1", b"")
    sizes = {f"{bucket.rpartition('/')[2]}/a/{name}": 0 for name in ("", "1", "2/")}
    relay.answer = lambda request: listing_of(sizes, request) if "list-type" in request.path else None
    assert objects.keys("a") == ["a/1"]


@pytest.mark.parametrize(
    ("stray", "path", "readable"),
    [
        ("sales/_temporary/0//x.csv", "sales", True),
        ("sales/notes//x.csv", "sales/20*/*.csv", True),
        ("sales/2025//b.csv", "sales", False),
    ],
)
def test_a_key_with_two_slashes_is_passed_over_or_named(relay, stray, path, readable):
    sizes = dict.fromkeys(["sales/2025/a.csv", "sales/2026/c.csv", stray], 4)
    relay.answer = lambda request: listing_of(sizes, request) if "list-type" in request.path else (404, b"")
    if readable:
        assert [file.location[-5:] for file in list_input(f"s3://veilmark/{path}").files] == ["a.csv", "c.csv"]
    else:
        with pytest.raises(BadData, match=r"sales/2025//.*Rename or delete"):
            list_input(f"s3://veilmark/{path}")


def test_a_sweep_goes_on_past_a_key_that_another_sweeper_took(relay, monkeypatch):
    """GCS deletes one key a request, and answers 404 for a missing one."""
    sizes = {f"store/a/{number:02}": 1 for number in range(60)}

    def gcs(request):
        key, _ = key_and_query(request)
        if request.command == "GET":
            return listing_of(sizes, request)
        return (404, b"") if sizes.pop(key, None) is None or key.endswith("00") else (204, b"")

    relay.answer = gcs
    monkeypatch.setenv("GOOGLE_BASE_URL", relay.environment["AWS_ENDPOINT"])
    monkeypatch.setenv("GOOGLE_BEARER_TOKEN", "dummy")
    monkeypatch.setenv("GOOGLE_SKIP_SIGNATURE", "true")
    open_objects("gs://veilmark/store").sweep("a")
    assert sizes == {}


def test_google_credentials_that_are_not_read_are_named(tmp_path, monkeypatch):
    (tmp_path / "login.json").write_text(json.dumps({"type": "external_account"}))
    monkeypatch.setenv("GOOGLE_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "login.json"))
    with pytest.raises(Unavailable, match=r"external_account .* not read"):
        open_objects("gs://lake/store")
