"""A customer's token sees its own releases, tiers and regions, and nothing else on any route."""

import secrets
from datetime import timedelta

import pytest

from tests.support.in_process import command_line
from tests.support.service import bearer
from veilmark_store import customer_tokens
from veilmark_store.errors import Unavailable
from veilmark_store.objects.disk import DiskObjects
from veilmark_store.records import now
from veilmark_store.runs.identity import RunId
from veilmark_store.runs.records import RunRecords

RUN = "/v1/releases/prices/runs/2025-01"
HOMES = f"{RUN}/results/homes"


@pytest.fixture
def veilmark(capsys, monkeypatch, store):
    monkeypatch.setenv("VEILMARK_STORE", store.url)
    return command_line(capsys, monkeypatch)


@pytest.fixture
def name():
    return f"firm-{secrets.token_hex(4)}"


@pytest.fixture
def customer(served_http, veilmark, name):
    """Adds a token for `prices` while the scheduler runs, and gives a function that GETs with it."""

    def add(*options):
        secret = veilmark("token", "add", name, "--release", "prices", *options).out.strip()
        return lambda path, **query: served_http.get(path, params=query, headers=bearer(secret))

    return add


def places(reply):
    return [(row["level"], row["region"], row["epsilon"]) for row in reply.json()["rows"]]


def test_a_token_held_to_a_zip_sees_its_region_and_the_levels_above_in_its_tier(customer):
    get = customer("--region", "94110", "--epsilon", "1.25")
    assert places(get(HOMES)) == [("all", "all", 1.25), ("state", "California", 1.25), ("region", "Mission", 1.25)]
    assert places(get(HOMES, region="94110-1234")) == [("region", "Mission", 1.25)]
    assert places(get(HOMES, level="state")) == [("state", "California", 1.25)]
    assert len(get(HOMES, format="csv").text.splitlines()) == 4
    assert get(HOMES, epsilon="2.75").status_code == 403
    refusals = [get(HOMES, region=region) for region in ("Eastbay", "94612", "Oregon", "East", "nowhere", "")]
    assert {(each.status_code, each.text) for each in refusals} == {(403, refusals[0].text)}


def test_a_region_and_a_state_of_one_name_are_kept_apart(customer):
    get = customer("--region", "Willamette", "--epsilon", "1.25")
    assert places(get(HOMES, region="Oregon")) == [("state", "Oregon", 1.25)]
    assert get(HOMES, region="97201").status_code == 403


def test_a_region_that_a_run_lacks_opens_no_other(customer, veilmark, name):
    assert {region for _, region, _ in places(customer("--region", "Atlantis")(HOMES))} == {"all"}
    warned = veilmark("token", "add", f"{name}-2", "--release", "prices", "--region", "Mision", "--epsilon", "3").err
    assert ("'Mission'" in warned, "no tier 3" in warned) == (True, True)


def test_no_route_tells_a_customer_of_another_release_tier_or_region_or_of_the_budget(customer, served_http, veilmark):
    """New routes fall under this by themselves. An operator's replies show that each sign would be noticed."""
    secret = veilmark("token", "add", "sweep", "--release", "prices", "--region", "Mission", "--epsilon", "1.25").out
    pages = {"/": {"get": {}}, "/releases/{name}": {"get": {}}}
    routes = served_http.get("/openapi.json").json()["paths"] | pages
    files = [f"{tier}/{file}" for tier in (1.25, 2.75) for file in ("report.html", "statement.txt", "regions.csv")]

    def everything(headers, methods):
        calls = {
            (method, route.format(name=name, dataset="zips", period="2025-01", statistic="price", path=path))
            for route in routes.keys() - {"/metrics"}
            for method in routes[route].keys() & methods
            for name in ("prices", "rents")
            for path in (*files, "1.25/price.csv")
        }
        bodies = [None, *({"region": region, "values": [1e5]} for region in ("Mission", "94612"))]
        queries = [{}, {"format": "csv"}, {"region": "94612"}, {"level": "region"}]
        replies = [
            served_http.request(method, url, params=query, json=body, headers=headers)
            for method, url in calls
            for query, body in ([(each, None) for each in queries] if method == "get" else [({}, b) for b in bodies])
        ]
        assert all(each.status_code < 500 for each in replies)
        assert not [each.url for each in replies if headers and each.is_success and "rents" in str(each.url)]
        return "\n".join(each.text for each in replies)

    # The other tier is looked for as a whole field, since a noisy figure may hold the same digits.
    signs = ["Eastbay", "Oregon", "Willamette", "rents", '"2.75"', '"epsilon":2.75', "Mission,2.75,", "budget", "spent"]
    seen, known = everything(bearer(secret.strip()), {"get", "put", "post"}), everything(None, {"get"})
    assert "Mission" in seen
    assert [sign for sign in signs if sign in seen] == []
    assert [sign for sign in signs if sign not in known] == []


def test_a_token_for_every_region_gets_its_tiers_tables_but_no_file_that_tells_the_spending(customer):
    get = customer("--epsilon", "2.75")
    run = get(RUN).json()
    assert (run["epsilon"], run["tiers"]) == (None, ["2.75"])
    assert {"2.75/price.csv", "2.75/price.parquet", "2.75/regions.csv"} <= set(run["files"])
    assert {get(f"{RUN}/files/{path}").status_code for path in run["files"]} == {200}
    for path in ("2.75/report.html", "2.75/statement.txt", "1.25/price.csv", "manifest.json"):
        assert get(f"{RUN}/files/{path}").status_code == 403


def test_a_customer_sees_no_run_that_is_not_published(customer, served_http, store):
    records = RunRecords(store, RunId("prices", "2999-01"))
    records.request("command", None)
    records.cancel()
    get = customer()
    assert served_http.get("/v1/releases/prices/runs/2999-01").status_code == 200
    assert get("/v1/releases/prices/runs/2999-01").status_code == 404
    assert {each["status"] for each in get("/v1/releases/prices/runs").json()} == {"published", "withdrawn"}


def test_a_rotation_overlaps_and_a_revocation_ends_every_secret_at_once(
    served_http, veilmark, name, store, monkeypatch
):
    def accepted(*tokens):
        return [served_http.get(HOMES, headers=bearer(each)).status_code == 200 for each in tokens]

    first = veilmark("token", "add", name, "--release", "prices", "--json").json["token"]
    second = veilmark("token", "rotate", name, "--overlap-hours", 2).out.strip()
    assert accepted(first, second, f"vm_{'0' * 48}") == [True, True, False]
    with monkeypatch.context() as later:
        later.setattr(customer_tokens, "now", lambda: now() + timedelta(hours=2, seconds=1))
        assert accepted(first, second) == [False, True]
    (listed,) = (each for each in veilmark("token", "list", "--json").json if each["name"] == name)
    assert (listed["status"], listed["releases"], bool(listed["old_secret_ends"])) == ("active", ["prices"], True)
    assert "already" in veilmark("token", "add", name, "--release", "rents", code=4).err

    veilmark("token", "revoke", name)
    assert accepted(first, second) == [False, False]
    assert "revoked" in veilmark("token", "rotate", name, code=2).err
    third = veilmark("token", "add", name, "--release", "prices").out.strip()
    assert accepted(first, second, third) == [False, False, True]
    kept = b"".join(map(store.read, store.keys("private/tokens"))).decode() + veilmark("token", "list").out
    assert name in kept
    assert [each for each in (first, second, third) if each[3:] in kept] == []


def test_while_the_store_is_away_a_customer_is_not_let_in_or_told_its_address(customer, store, monkeypatch):
    def away(*_, **__):
        raise Unavailable(f"cannot use the store {store.url}")

    get = customer()
    assert get("/v1/releases").status_code == 200
    monkeypatch.setattr(DiskObjects, "keys", away)
    assert (get("/v1/releases").status_code, store.url in get("/v1/releases").text) == (503, False)
