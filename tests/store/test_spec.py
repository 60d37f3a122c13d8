from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.releases import HOMES, MIX, PRICE, write_spec
from veilmark_store.errors import BadInput
from veilmark_store.periods import Period, month_text
from veilmark_store.spec import Release, load_spec, parse_spec
from veilmark_store.spec.load import MAX_SPEC_BYTES


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"epsilom": 1}, r"unknown key epsilom \(did you mean epsilon\?\)"),
        ({"dataset": {"window": 3}}, "unknown key dataset.window .it belongs in another table"),
        ({"epsilon": None}, "epsilon is missing"),
        ({"epsilon": 0}, "must be above 0"),
        ({"epsilon": float("nan")}, "finite"),
        ({"epsilon": True}, "must be a number"),
        ({"epsilon": [1, 1.0]}, "1 is listed twice"),
        ({"epsilon": list(range(1, 18))}, "at most 16"),
        ({"window": 3, "dataset": {"time": None}}, "window needs dataset.time"),
        ({"schedule": "monthly"}, "not a cron expression"),
        ({"where": {"price": "> 3; DROP TABLE", "rooms": {"min": 3, "max": 1}}}, "min is above max"),
        ({"dataset": {"unit": None}}, "exactly one of unit"),
        ({"dataset": {"one_row_per_unit": True}}, "exactly one of unit"),
        ({"dataset": {"name": "../other"}}, "cannot be a name"),
        ({"dataset": {"encoding": "klingon"}}, "not a text encoding"),
        ({"dataset": {"path": "ftp://host/sales"}}, "ftp:// is not supported"),
        ({"regions": {"column": "state"}}, "regions never come from the data"),
        ({"regions": {"column": "zip", "values": [2134, "2134.0"]}}, "2134 is listed twice"),
        ({"regions": {"column": "zip", "values": list(range(100_001))}}, "limit is 100,000 regions"),
        ({"statistic": PRICE}, r"\[\[statistic\]\]"),
        ({"statistic": [PRICE, HOMES | {"share": 1e-9}]}, "'homes': its share of ε is under the limit"),
        ({"statistic": [PRICE, PRICE]}, "'price' is named twice"),
        ({"statistic": [HOMES | {"name": f"s{n}"} for n in range(65)]}, "at most 64"),
        ({"statistic": [PRICE | {"kind": "average"}]}, "statistic 'price': kind must be one of"),
        ({"statistic": [PRICE | {"bound": [0, 1]}]}, "statistic 'price': unknown key bound"),
        ({"statistic": [PRICE | {"max_weight": 0}]}, "max_weight"),
        ({"statistic": [PRICE | {"max_weight": 2}], "dataset": {"unit": None, "one_row_per_unit": True}}, "always 1"),
        ({"statistic": [HOMES | {"per": "agent"}], "dataset": {"unit": None, "one_row_per_unit": True}}, "needs data"),
        ({"statistic": [{**PRICE, "method": "sampled", "max_margin": None}]}, "allow_random_dp"),
    ],
)
def test_a_bad_spec_is_refused_with_its_cause(tmp_path, changes, cause):
    if isinstance(changes.get("statistic"), list):
        changes["statistic"] = [{k: v for k, v in each.items() if v is not None} for each in changes["statistic"]]
    with pytest.raises(BadInput, match=cause):
        load_spec(write_spec(tmp_path, **changes))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name = ", "not valid TOML"),
        ("name = 'a'".encode("utf-16"), "not UTF-8"),
        (b"#" * (MAX_SPEC_BYTES + 1), "limit"),
    ],
    ids=["syntax", "encoding", "size"],
)
def test_a_file_that_is_no_spec_is_refused(tmp_path, content, cause):
    (tmp_path / "spec.toml").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        load_spec(tmp_path / "spec.toml")


def test_a_spec_saved_on_windows_is_the_same_spec(tmp_path):
    path = write_spec(tmp_path, epsilon=0.1)
    clean = load_spec(path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_spec(path) == clean
    assert (clean.epsilon, clean.dataset.path) == ((Fraction(1, 10),), str(tmp_path / "sales"))


def test_settings_survive_storage_and_name_no_location(tmp_path):
    where = {"type": ["house", 1.5, True], "price": {"min": 0.1}}
    release = load_spec(write_spec(tmp_path, statistic=[PRICE, MIX, HOMES], where=where, dataset={"ready": "secret"}))
    stored = release.settings().model_dump_json()
    assert Release.model_validate_json(stored).differences(release) == []
    assert str(tmp_path) not in stored
    assert "secret" not in stored


def test_only_what_changes_the_answer_is_a_difference(tmp_path):
    first = load_spec(write_spec(tmp_path))
    moved = load_spec(write_spec(tmp_path, dataset={"path": "elsewhere"}, schedule="0 6 3 * *", epsilon=1.0))
    changed = load_spec(write_spec(tmp_path, epsilon=2, statistic=[PRICE | {"max_weight": 1}]))
    assert first.differences(moved) == []
    assert first.differences(changed) == ["epsilon", "statistic.price.max_weight"]


def test_the_words_for_readers_are_stored_and_are_no_difference(tmp_path):
    words = {"label": "Price", "prefix": "$", "suffix": " each", "category_labels": {"rooms": {"1": "One"}}}
    plain = load_spec(write_spec(tmp_path))
    worded = load_spec(write_spec(tmp_path, title="Homes", description="Sold.", statistic=[PRICE | words]))
    stored = Release.model_validate_json(worded.settings().model_dump_json())
    assert (stored.title, stored.statistics[0].prefix) == ("Homes", "$")
    assert stored.differences(plain) == []


toml_values = st.recursive(
    st.booleans() | st.integers() | st.decimals() | st.text(max_size=8) | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["min", "edges", "a"]), inner),
    max_leaves=5,
)


@settings(max_examples=600)
@given(st.data(), toml_values)
def test_any_value_under_any_key_is_accepted_or_refused_cleanly(data, value):
    terms = {"name": "d", "path": "p", "unit": "u", "time": "t", "budget": 1}
    regions, statistics = {"column": "c", "values": [1]}, [dict(PRICE), dict(MIX), dict(HOMES)]
    content = {"name": "r", "epsilon": 1, "dataset": terms, "regions": regions, "statistic": statistics}
    good = parse_spec(content, Path("/"))
    models = [good, good.dataset, good.regions, *good.statistics]
    table, model = data.draw(st.sampled_from(list(zip([content, terms, regions, *statistics], models, strict=True))))
    table[data.draw(st.sampled_from(list(model.model_dump())))] = value
    with suppress(BadInput):
        release = parse_spec(content, Path("/"))
        assert Release.model_validate_json(release.model_dump_json()).differences(release) == []
        spent = sum(release.share_of(statistic) for statistic in release.statistics)
        assert spent == 1


@given(st.integers(1000, 9998), st.sampled_from(["", "-01", "-09", "-12", "-Q1", "-Q4"]), st.integers(1, 1200))
def test_a_period_reads_back_and_its_window_ends_with_it(year, rest, months):
    period = Period.parse(f"{year}{rest}")
    last = {"": "-12", "-Q1": "-03", "-Q4": "-12"}.get(rest, rest)
    assert str(period) == f"{year}{rest}"
    assert (len(period.window(months)), month_text(period.window(months)[-1])) == (months, f"{year}{last}")
    assert Period.last_complete(period.length, period.end) == period


@given(st.text("0123456789-Qq/. ٣\n", max_size=8))
def test_a_period_has_one_spelling(text):
    with suppress(BadInput):
        assert str(Period.parse(text)) == text


def test_the_last_complete_quarter_is_the_one_before_today():
    assert str(Period.last_complete(3, datetime(2026, 3, 31, 23, tzinfo=UTC))) == "2025-Q4"
