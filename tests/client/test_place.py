import io

import numpy as np
import pandas as pd
import pytest

import veilmark
from tests.support.in_process import command_line
from tests.support.releases import HOMES, PRICE, run_inline
from tests.support.served import write_zips_release

RANKS = ["rank", "rank_low", "rank_high"]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("place")
    price = PRICE | {"max_weight": 900}
    statistics = [price, price | {"name": "typed", "by": {"type": ["house", "unit"]}}, HOMES]
    spec = write_zips_release(folder, epsilon=[1, 900_000], statistic=statistics)
    spec.write_text(spec.read_text().replace("budget = 987", "budget = 1000000"))
    run_inline(spec, "2025-Q1")
    return folder / "veilmark-store"


@pytest.fixture
def place(store, tmp_path, capsys, monkeypatch):
    run = command_line(capsys, monkeypatch)

    def place_file(text, *options, code=0):
        (tmp_path / "own.csv").write_text(text, encoding="utf-8-sig")
        return run("place", "prices", tmp_path / "own.csv", "--store", store, *options, code=code)

    return place_file


@pytest.mark.parametrize(("statistic", "by"), [("price", []), ("typed", ["type"])])
def test_every_sale_is_placed_near_its_plain_rank_in_its_own_region(store, statistic, by):
    sales = pd.read_parquet(store.parent / "zips")
    placed = veilmark.place(
        "prices", sales.assign(region=sales["zip"], value=sales["price"]), statistic=statistic, store=store
    )
    plain = 100 * sales.groupby(["zip", *by])["price"].rank(pct=True)
    assert (placed["rank"] - plain).abs().mean() < 3.5
    assert set(placed["rank_basis"]) == {"region"}
    assert "rank" not in sales


def test_a_level_places_a_zip_among_its_state(store):
    def rank(region, **options):
        frame = pd.DataFrame({"region": [region], "value": [450_000]})
        return veilmark.place("prices", frame, statistic="price", store=store, **options)[RANKS].to_numpy().tolist()

    assert rank(94110, level="state") == rank("california") != rank(94110)
    assert rank("Oregon") == rank(97201) != rank("Oregon", level="state")


def test_a_file_as_a_broker_saves_it_keeps_its_rows_and_says_which_have_no_rank(place, store):
    text = 'Agent;Region;Value\r\n=cmd;94110-1234;"$450,000"\r\nBo;mission;450k\r\nCy;99999;5\r\nDi;94110;\r\n'
    done = place(text, "--statistic", "price")
    rows = pd.read_csv(io.StringIO(done.out), dtype={"Region": str})
    assert list(rows) == ["Agent", "Region", "Value", *RANKS, "rank_basis"]
    assert list(rows["Agent"]) == ["'=cmd", "Bo", "Cy", "Di"]
    assert list(rows["rank_basis"]) == ["region", "region", "unknown_region", "no_value"]
    same = veilmark.place("prices", pd.DataFrame({"value": [450e3] * 2}), statistic="price", region=94110, store=store)
    np.testing.assert_array_equal(rows[RANKS], [*same[RANKS].to_numpy(), *np.full((2, 3), np.nan)])
    assert "1 of 4 rows have no rank, because their region" in done.err
    assert "ε = 900000" in done.err


def test_show_gives_the_same_rank_as_the_file(place, store, capsys, monkeypatch):
    options = ("--statistic", "typed", "--epsilon", 900_000, "--json")
    listed = place("region,type,value\n94110,House,4e5\n94110,unit,4e5\n", *options).json
    shown = command_line(capsys, monkeypatch)(
        "show", "prices", "--store", store, "--region", 94110, "--place", "400k", *options
    ).json
    assert [[each[name] for name in RANKS] for each in shown] == [[each[name] for name in RANKS] for each in listed]


@pytest.mark.parametrize(
    ("text", "statistic", "words"),
    [
        ('region,value\n94110,5\n94110,"1,25"\n', "price", "row 3: cannot read '1,25'"),
        ("zip,value\n94110,5\n", "price", "one column named region"),
        ("region,sales\n94110,5\n", "price", "names the column value"),
        ("region,value\nMision,5\n", "price", "'Mission'"),
        ("region,value\n94110,5\n", "typed", "one column named type"),
        ("region,type,value\n94110,barn,5\n", "typed", "it has house, unit"),
        ("region,value\n94110,5\n", "homes", "needs a statistic of quantiles"),
    ],
)
def test_a_file_that_cannot_be_placed_says_why(place, text, statistic, words):
    assert words in place(text, "--statistic", statistic, code=2).err


def test_a_file_with_no_rows_gives_its_header(place):
    assert place("region,value\n", "--statistic", "price").out.split() == [
        "region,value,rank,rank_low,rank_high,rank_basis"
    ]
