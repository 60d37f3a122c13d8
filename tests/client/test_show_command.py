import csv
import io
import math

import pyarrow as pa
import pytest

from tests.support.in_process import command_line
from tests.support.releases import HOMES, PRICE, run_inline, sales, write_months, write_spec
from veilmark_engine.errors import BadInput
from veilmark_steward.placing.one_figure import placings, sentences
from veilmark_store.placing.typed_figures import parse_figure

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("show")
    write_months(folder / "sales", sales())
    (folder / "map.csv").write_text("code,region\nCA,West Coast\nOR,=1+1\nWA,[red]\x1b[2J\n")
    statistics = [{key: value for key, value in PRICE.items() if key != "max_margin"}, HOMES]
    regions = {"column": "state", "map": "map.csv"}
    dataset = {"budget": 5000, "delta": 1e-9}
    run_inline(write_spec(folder, dataset, epsilon=[0.001, 1000], regions=regions, statistic=statistics), "2025-Q1")
    return folder / "veilmark-store"


@pytest.fixture
def show(store, capsys, monkeypatch):
    veilmark = command_line(capsys, monkeypatch)
    return lambda *options, code=0: veilmark("show", "prices", "--store", store, *options, code=code)


def place(value, rows):
    return placings(value, pa.Table.from_pylist(rows))[0]


def rows(values, statuses=None, margin=3.0):
    statuses = statuses or ["too_few_units" if value is None else "ok" for value in values]
    return [
        {"region": "A", "epsilon": 1.0, "quantile": quantile, "value": value, "margin": margin, "status": status}
        for quantile, value, status in zip(QUANTILES, values, statuses, strict=True)
    ]


@pytest.mark.parametrize(
    "typed",
    [
        "1250000",
        "$1,250,000",
        " $ 1,250,000.00 ",
        "1.25m",
        "$1.25 million",
        "1250K",
        "1 250 000 €",
        "A$1.25M",
        "1.25e6",
    ],
)
def test_a_figure_is_read_as_a_broker_types_it(typed):
    assert parse_figure(typed) == 1_250_000


def test_negative_and_small_figures_are_read():
    assert [parse_figure(typed) for typed in ("-$5,000", "$-5,000", "−.5", "0")] == [-5000, -5000, -0.5, 0]


@pytest.mark.parametrize("typed", ["", "$", "1,25", "0,250", "1.250.000", "1.250,50", ",250,000", "nan", "1e999", "5%"])
def test_an_unclear_figure_is_refused(typed):
    with pytest.raises(BadInput, match="cannot read"):
        parse_figure(typed)


@pytest.mark.parametrize(
    ("value", "values", "words"),
    [
        (35, [10, 20, 30, 40, 50], "between the 50% median (30) and the 75% quantile (40)"),
        (35, [10, 20, 30, 40, 50], "higher than about 64 in every 100: most likely 58 to 70"),
        (5, [10, 20, 30, 40, 50], "below the 5% quantile (10)"),
        (99, [None, 20, 30, 40, None], "above the 75% quantile (40)"),
        (99, [None, 20, 30, 40, None], "not used: 5%, 95%"),
        (0, [0, 0, 30, 40, 50], "equals the 5% quantile and the 25% quantile"),
        (1, [0, 0, 30, 40, 50], "between the 25% quantile (0) and"),
        (1, [None] * 5, "cannot be placed"),
    ],
)
def test_a_figure_is_placed_in_words(value, values, words):
    assert words in " ".join(sentences(place(value, rows(values))))


def test_stand_ins_are_never_taken_for_a_regions_own_figures():
    mixed = place(25, rows([26, 20, 30, 40, 24], ["all_regions", "ok", "ok", "ok", "all_regions"]))
    assert (mixed["basis"], mixed["lower"]["quantile"], mixed["upper"]["quantile"]) == ("region", 0.25, 0.5)
    borrowed = place(25, rows([10, 20, 30, 40, 50], ["all_regions"] * 5))
    assert borrowed["basis"] == "all_regions"
    assert "Among all regions together" in next(sentences(borrowed))


def test_figures_with_no_margin_promise_no_rank():
    assert "no margin" in " ".join(sentences(place(25, rows([10, 20, 30, 40, 50], margin=None))))


def test_a_figure_is_placed_among_the_published_quantiles(show):
    published = show("--statistic", "price", "--region", "West Coast", "--epsilon", 1000, "--json").json
    figure = f"${(published[2]['value'] + published[3]['value']) / 2:,.0f}"
    for region in ("West Coast", "west coast", "CA"):
        _, precise = show("--place", figure, "--region", region, "--json").json
        assert (precise["position"], precise["region"], precise["guarantee"]) == ("between", "West Coast", "zcdp")
        assert (precise["lower"]["value"], precise["upper"]["value"]) == (published[2]["value"], published[3]["value"])
    text = show("--place", figure, "--region", "CA").out
    for words in ("between the 50% median", "large units count for less", "The guarantee is zcdp"):
        assert words in text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--place", 5), "needs a --region"),
        (("--place", 5, "--region", "West Cost"), "'West Coast'"),
        (("--place", 5, "--region", "CA", "--statistic", "homes"), "needs a statistic of quantiles"),
        ((), "choose a --statistic"),
    ],
)
def test_a_question_that_cannot_be_answered_says_what_to_change(show, options, words):
    assert words in show(*options, code=2).err


def test_a_table_for_people_has_only_the_digits_that_the_noise_leaves(tmp_path, capsys, monkeypatch):
    write_months(tmp_path / "sales", sales().assign(price=lambda rows: 1000 * rows["price"]))
    total = {"name": "total", "kind": "sum", "value": "price", "bounds": [0, 5e9], "max_weight": 3}
    rate = {"name": "rate", "kind": "ratio", "value": "rooms", "over": "price"}
    run_inline(write_spec(tmp_path, {"budget": 100}, epsilon=100, statistic=[total, rate]), "2025-Q1")
    veilmark = command_line(capsys, monkeypatch)
    for command, statistic in (("show", "total"), ("series", "total"), ("show", "rate")):
        asked = (command, "prices", "--store", tmp_path / "veilmark-store", "--statistic", statistic, "--region", "CA")
        (exact,) = veilmark(*asked, "--format", "json").json
        printed = dict(zip(*map(str.split, veilmark(*asked).out.splitlines()[2:4]), strict=False))
        doubt = min(exact["value"] - exact["low"], exact["high"] - exact["value"])
        for column in ("value", "low", "high"):
            digits = printed[column].replace(",", "")
            assert float(digits) == pytest.approx(exact[column], abs=doubt / 20)
            assert len(digits.replace(".", "").strip("0")) < 3.01 + math.log10(exact[column] / doubt)


def test_region_names_stay_text_in_a_spreadsheet_and_a_terminal(show):
    printed = show("--statistic", "homes", "--format", "csv")
    assert [row["region"] for row in csv.DictReader(io.StringIO(printed.out))][:2] == ["West Coast", "'=1+1"]
    assert "large units count for less" in printed.err
    table = show("--statistic", "homes").out
    assert "[red]" in table
    assert "\x1b" not in table
