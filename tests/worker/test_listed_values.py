"""A spec's categories, regions and filters against the cells that files really hold, and what `check` says of keys."""

import pandas as pd
import pytest

from tests.support.in_process import command_line
from tests.support.preparing import prepared
from tests.support.releases import HOMES, MIX, run_inline, write_spec
from veilmark_engine.weights import TICKS
from veilmark_store.errors import BadData, BadInput
from veilmark_store.spec import Release, load_spec


def spec_for(folder, content, dataset=None, **changes):
    (folder / "sales.csv").write_text(content, encoding="utf-8")
    dataset = {"time": None, "path": "sales.csv"} | (dataset or {})
    return write_spec(folder, dataset, **{"regions": None, "statistic": [HOMES]} | changes)


def weights(spec, **options):
    return {key[1:]: ticks / TICKS for key, ticks in prepared(spec, **options)[0].items()}


@pytest.mark.parametrize(
    "changes",
    [
        {"where": {"type": ["N", "a"]}},
        {"regions": {"column": "type", "values": ["N", "a"]}},
        {"statistic": [HOMES | {"where": {"type": "N"}}]},
        {"statistic": [HOMES | {"by": {"type": ["N", "a"]}}]},
        {"statistic": [MIX | {"columns": {"type": ["N", "a"]}}]},
    ],
)
def test_a_listed_value_that_is_also_missing_is_refused(tmp_path, changes):
    content = "brokerage,type\n1,N\n"
    for dataset in ({"missing": ["N"]}, {"missing_in": {"Type": "N"}}):
        with pytest.raises(BadInput, match=r"'N' is .* also listed as missing.*missing_in"):
            load_spec(spec_for(tmp_path, content, dataset, **changes))
    spec = spec_for(tmp_path, content, {"missing_in": {"price": ["N"]}}, **changes)
    stored = load_spec(spec).model_dump(mode="json")
    stored["dataset"]["missing"] = ["N"]
    assert Release.model_validate(stored).dataset.missing == ("N",)  # a run that was stored with one still opens


def test_a_maps_code_that_is_also_missing_is_refused(tmp_path):
    (tmp_path / "map.csv").write_text("code,region\nNA,Africa\n")
    spec = spec_for(tmp_path, "brokerage,at\n1,NA\n", {"missing": "NA"}, regions={"column": "at", "map": "map.csv"})
    with pytest.raises(BadInput, match="'NA' is a code in the region map"):
        prepared(spec)


def test_regions_take_every_spelling_of_a_boolean_or_a_number(tmp_path):
    content = "brokerage,new,baths\n1,True,1.50\n2,t,1.5\n3,FALSE,2.00\n4,maybe,02\n"
    spec = spec_for(tmp_path, content, regions={"column": "new", "values": [True, False]})
    assert weights(spec) == {("true", 0): 2, ("false", 0): 1}
    spec = spec_for(tmp_path, content, regions={"column": "baths", "values": [1.5, 2]})
    assert weights(spec) == {("1.5", 0): 2, ("2", 0): 1}


def test_check_warns_of_units_that_differ_in_case_and_of_keys_like_no_value(tmp_path, capsys, monkeypatch):
    veilmark = command_line(capsys, monkeypatch)
    content = "brokerage,agent\nAcme Realty,a\nACME  realty,NA\nOak,b\nnull,c\n"
    agents = [HOMES | {"per": "agent", "max_weight": 3}]
    spec = spec_for(tmp_path, content, statistic=agents)
    found = veilmark("check", spec, "--json").json["warnings"]
    assert [warning.split(" holds ")[0] for warning in found] == [
        f"WARNING: column {name!r}" for name in ("brokerage", "agent", "brokerage")
    ]
    assert "'ACME  realty' and 'Acme Realty'" in found[0]
    assert 'missing_in = { "agent" = ["NA"] }' in found[1]
    spec = spec_for(tmp_path, content.replace("ACME", "Elm"), {"missing": ["NA", "null"]}, statistic=agents)
    assert veilmark("check", spec, "--json").json["warnings"] == []


@pytest.mark.parametrize("buckets", [0, 5])
def test_a_spec_that_says_how_ids_are_read_is_never_refused_for_their_spelling(tmp_path, buckets):
    content, homes = 'brokerage\n007\n7\n"1,007"\n1007\nA7\n', [HOMES | {"max_weight": 1}]
    for reading, units in (("numbers", 3), ("text", 5)):
        spec = spec_for(tmp_path, content, {"unit_ids": reading}, statistic=homes)
        assert weights(spec, buckets=buckets) == {("all", 0): units}
    with pytest.raises(BadData, match='unit_ids = "numbers"'):
        prepared(spec_for(tmp_path, content, statistic=homes), buckets=buckets)


@pytest.mark.parametrize("buckets", [0, 5])
@pytest.mark.parametrize("ids", [("+447700900123", "447700900123"), ("-007", "-7")])
def test_a_sign_does_not_hide_that_two_ids_spell_one_number(tmp_path, ids, buckets):
    """A data frame reads the phone number +44… as a whole number, and writes it back without its plus."""
    homes = [HOMES | {"max_weight": 1}]
    with pytest.raises(BadData, match='unit_ids = "numbers"'):
        prepared(spec_for(tmp_path, "brokerage\n{}\n{}\n".format(*ids), statistic=homes), buckets=buckets)
    assert weights(spec_for(tmp_path, "brokerage\n-7\n+7\n", statistic=homes), buckets=buckets) == {("all", 0): 2}


@pytest.mark.parametrize("buckets", [0, 61])
@pytest.mark.parametrize(
    "ids",
    [
        ("1,007.00", "1007"),
        ("+70.0", "70"),
        (f"+{2**64}", f"{2**64}"),
        (f"-00{2**64}", f"-{2**64}"),
        (f"{2**64}.50", f"{2**64}.5"),
    ],
)
def test_neither_decimals_nor_length_hide_that_two_ids_spell_one_number(tmp_path, ids, buckets):
    spec = spec_for(tmp_path, 'brokerage\n"{}"\n"{}"\n'.format(*ids), statistic=[HOMES | {"max_weight": 1}])
    with pytest.raises(BadData, match='unit_ids = "numbers"'):
        prepared(spec, buckets=buckets)


def test_ids_that_are_different_numbers_or_none_may_differ_in_their_last_zeros(tmp_path):
    spec = spec_for(tmp_path, "brokerage\n10.0.0.1\n10.0.0.10\n+70.0\n7\n", statistic=[HOMES | {"max_weight": 1}])
    assert weights(spec) == {("all", 0): 4}


@pytest.mark.parametrize(("reading", "is_disclosed"), [(None, True), ("numbers", False)])
def test_the_statement_discloses_the_refusal_of_respelled_ids_where_it_could_happen(tmp_path, reading, is_disclosed):
    spec = spec_for(tmp_path, "brokerage\n7\n", {"unit_ids": reading})
    run_inline(spec, store=str(tmp_path / "store"))
    texts = [path.read_text(encoding="utf-8") for path in (tmp_path / "store/releases").rglob("*.txt")]
    assert texts
    assert all(("as 007 and 7 do" in text) == is_disclosed for text in texts)


def test_filters_and_categories_take_every_spelling_of_a_boolean_or_a_number(tmp_path):
    content = "brokerage,new,baths\n1,t,1.50\n2,YES,1.5\n3,1,2.00\n4,f,1.5\n5,,1.5\n"
    table = MIX | {"columns": {"baths": [1.5, 2]}, "marginals": 1}
    spec = spec_for(tmp_path, content, where={"new": True}, statistic=[table])
    assert weights(spec) == {("all", (0,)): 2, ("all", (1,)): 1}


def test_a_float32_meets_an_edge_and_a_filter_as_it_prints(tmp_path):
    pd.DataFrame({"brokerage": [1, 2, 3], "rate": pd.array([2.1, 2.3, 2.4], "float32")}).to_parquet(tmp_path / "a.pq")
    table = MIX | {"columns": {"rate": {"edges": [2.1, 2.3]}}, "marginals": 1}
    spec = spec_for(tmp_path, "", {"path": "a.pq"}, where={"rate": {"min": 2.1, "max": 2.3}}, statistic=[table])
    assert weights(spec) == {("all", (1,)): 1, ("all", (2,)): 1}
