import numpy as np
import pandas as pd
import pytest

import veilmark
from tests.support.in_process import command_line
from tests.support.service import bearer

RUN = "/v1/releases/prices/runs/2025-01"
PRICE = f"{RUN}/place/price"


def test_a_hundred_thousand_values_get_the_ranks_that_python_gives(served_http, store):
    values = np.geomspace(1e4, 1e7, 100_000)
    reply = served_http.post(PRICE, json={"region": 94110, "values": values.tolist(), "epsilon": 1.25}).json()
    assert (reply["region"], reply["revision"], reply["epsilon"]) == ("Mission", 2, 1.25)
    options = {"period": "2025-01", "epsilon": 1.25, "region": "Mission", "store": store.url}
    expected = veilmark.place("prices", pd.DataFrame({"value": values}), **options).drop(columns="rank_basis")
    pd.testing.assert_frame_equal(pd.DataFrame(reply["rows"]), expected)


def test_a_customer_is_placed_in_its_own_region_and_tier_alone(served_http, store, capsys, monkeypatch):
    limits = ("--release", "prices", "--region", "Mission", "--epsilon", 1.25, "--store", store.url)
    token = bearer(command_line(capsys, monkeypatch)("token", "add", "placer", *limits).out.strip())

    def post(**body):
        return served_http.post(PRICE, json={"values": [4e5, None], **body}, headers=token)

    own = post().json()
    assert (own["region"], own["epsilon"], own["rows"][1]["rank"]) == ("Mission", 1.25, None)
    assert post(region="California").json()["level"] == "state"
    assert [post(**body).status_code for body in ({"region": "94612"}, {"epsilon": 2.75})] == [403, 403]


@pytest.mark.parametrize(
    ("statistic", "body", "code", "words"),
    [
        ("price", {"values": [1]}, 422, "region"),
        ("price", {"values": [1], "region": "Mision"}, 404, "Mission"),
        ("price", {"values": ["x"], "region": "Mission"}, 422, "values.0"),
        ("price", {"values": [1] * 100_001, "region": "Mission"}, 422, "100000"),
        ("price", {"values": [1], "region": "Mission", "by": {"type": "house"}}, 422, "broken down"),
        ("price", {"values": [1], "region": "x" * 2**22}, 413, "4096 KiB"),
        ("homes", {"values": [1], "region": "Mission"}, 422, "quantiles"),
    ],
    ids=range(7),
)
def test_a_question_that_cannot_be_answered_says_why(served_http, statistic, body, code, words):
    reply = served_http.post(f"{RUN}/place/{statistic}", json=body)
    assert (reply.status_code, words in reply.json()["detail"]) == (code, True)


def test_the_newest_run_that_stands_is_used_and_a_withdrawn_one_says_so(served_http):
    body = {"region": "Mission", "values": [1e5]}
    latest = served_http.post("/v1/releases/prices/latest/place/price", json=body).json()
    assert (latest["period"], latest["epsilon"], latest["withdrawn"]) == ("2025-01", 2.75, False)
    assert served_http.post(PRICE, params={"revision": 1}, json=body).json()["withdrawn"]
