"""Where a CSV file's rows end, and that no unit's text decides that for another's."""

import csv
import io
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.preparing import prepared
from tests.support.releases import HOMES, PRICE, write_spec
from veilmark_engine.weights import TICKS
from veilmark_store.errors import BadData
from veilmark_store.spec.dataset import CsvFormat
from veilmark_worker.reading import csv_records, read_columns


def rows(folder, content, keys=("firm", "note"), numbers=(), **settings):
    (folder / "sales.csv").write_bytes(content.encode())
    table = read_columns(str(folder / "sales.csv"), keys=keys, numbers=numbers, csv=CsvFormat(**settings))
    return [tuple(row.values()) for row in table.to_pylist()]


def as_csv(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(table)
    return text.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("between", [0, 3])
@pytest.mark.parametrize("names", [("firm", "price", "note"), ("price", "note", "firm"), ("firm", "note", "price")])
def test_stray_quotes_that_would_swallow_rows_are_refused_until_the_quoting_is_stated(
    tmp_path, delimiter, between, names
):
    notes = ['"Best house', *["ok"] * between, 'TV 55"', "ok"]
    table = [{"firm": f"f{number}", "price": str(number), "note": note} for number, note in enumerate(notes)]
    content = "\n".join(map(delimiter.join, [names, *([row[name] for name in names] for row in table)]))
    with pytest.raises(BadData, match=r'line 3: this looks like a row.*quote = ""'):
        rows(tmp_path, content, numbers=["price"])
    assert rows(tmp_path, content, quote="") == [(row["firm"], row["note"]) for row in table]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("place", [0, 1, 2])
def test_a_sound_file_with_notes_of_several_lines_needs_no_setting(tmp_path, quoting, place):
    notes = ["one\ntwo", 'the "Oaks"\r\n\r\nlot 2\n', "Big, bright, new\nroof, pool, and deck\nnear A, B, C", "\nx"]
    table = [["firm", "price"], *([f"f{number}", number] for number in range(len(notes)))]
    for row, note in zip(table, ["note", *notes], strict=True):
        row.insert(place, note)
    found = rows(tmp_path, as_csv(table, quoting=quoting), keys=["firm"], numbers=["price"])
    assert found == [(f"f{number}", number) for number in range(len(notes))]


@pytest.mark.parametrize("period", ["2025-03", "2025"])
@pytest.mark.parametrize(("day", "date_format"), [("2025-03-01", None), ("1/3/2025", "%d/%m/%Y")])
def test_a_line_inside_quotes_is_a_row_only_if_its_date_is_one(tmp_path, period, day, date_format):
    dataset = {"path": "sales.csv", "date_format": date_format, "duration_unit": "days"}
    spec = write_spec(tmp_path, dataset, regions=None)
    content = f'brokerage,closed,price,note\na,{day},5000,"As is\nb,WHEN,6000,ok\nend"\n'
    (tmp_path / "sales.csv").write_text(content.replace("WHEN", "soon"))
    assert prepared(spec, period)[1].rows["read"] == 1
    (tmp_path / "sales.csv").write_text(content.replace("WHEN", day))
    with pytest.raises(BadData, match="line 3: this looks like a row"):
        prepared(spec, period)


def test_a_note_that_holds_a_whole_row_is_read_once_the_file_is_declared_sound(tmp_path):
    content = 'firm,note\na,"see\nb,this\nrow"\nc,ok\n'
    with pytest.raises(BadData, match="multiline = true"):
        rows(tmp_path, content)
    assert rows(tmp_path, content, multiline=True) == [("a", "see\nb,this\nrow"), ("c", "ok")]


@pytest.mark.parametrize(
    ("content", "settings", "note"),
    [
        ('firm,note\na,TV 55"\n', {}, 'TV 55"'),
        ('firm,note\na,  "x, y" \n', {}, "x, y"),
        ('firm,note\na,"the \\"Oaks\\", C:\\\\ \\d"\n', {"escape": "\\"}, 'the "Oaks", C:\\ \\d'),
        ("firm,note\na,C:\\\n", {"escape": "\\"}, "C:\\"),
        ('firm|note\na|"x\\|y\\\nz\n', {"escape": "\\", "quote": ""}, '"x|y\nz'),
        ("firm\tnote\na\t\\N\n", {"escape": "\\", "quote": "", "missing": ["\\N"]}, None),
        ("firm,note\na,'it''s, \"so\"'\n", {"quote": "'"}, 'it\'s, "so"'),
        ('"firm"\t"note"\n"1"\t"a"\t"x"\n', {"row_names": True}, "x"),
        ('"","firm","note"\n"1","a","x"\n', {"row_names": True}, "x"),
        ('"Floor area\n(sq ft)";firm;note\n5;a;x\n', {}, "x"),
    ],
)
def test_each_exporters_quoting_is_read(tmp_path, content, settings, note):
    assert rows(tmp_path, content, **settings) == [("a", note)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('firm,note\na,"the \\"Oaks\\", lot 2"\n', "line 2.*escape = "),
        ('firm,note\na,"Best" house\n', 'line 2.*quote = ""'),
        ('"firm"\t"note"\n"1"\t"a"\t"x"\n', "line 2.*row_names = true"),
        ('firm,note\na,"x\ny\nz"\nb\n', "line 5: 1 fields"),
    ],
)
def test_a_refusal_names_the_line_and_the_setting(tmp_path, content, cause):
    with pytest.raises(BadData, match=cause):
        rows(tmp_path, content)


def test_the_first_row_of_a_file_with_no_header_cannot_pick_another_delimiter(tmp_path):
    content, stated = "f1;1000,50\nf1;2000,50\n", {"header": ["firm", "note"]}
    with pytest.raises(BadData, match='set delimiter = "," or delimiter = ";"'):
        rows(tmp_path, content, **stated)
    assert [firm for firm, _ in rows(tmp_path, content, delimiter=";", **stated)] == ["f1", "f1"]
    found = rows(tmp_path, "f1;1000,50;x\nf1;2000,50;y\n", header=["firm", "price", "note"])
    assert found == [("f1", "x"), ("f1", "y")]


@pytest.mark.parametrize("letter", ["x", "𝒳"])
def test_a_line_may_be_as_long_as_the_limit_and_no_longer(tmp_path, letter):
    longest = "a," + letter * (csv_records.MAX_LINE - 2)
    assert rows(tmp_path, f"firm,note\n{longest}\nb,y\n", keys=["firm"]) == [("a",), ("b",)]
    with pytest.raises(BadData, match="line 2: the line is over the limit of 2,000,000 characters"):
        rows(tmp_path, f"firm,note\n{longest}x\nb,y\n")


AWKWARD = st.lists(st.sampled_from([*'""",;\t|\n\r\\ \'a7\0\ufeff', "5000", '""', "f1"]), max_size=5).map("".join)


@settings(max_examples=40)
@given(
    notes=st.lists(AWKWARD, min_size=1, max_size=30),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_a_csv_writer_quotes_comes_back(notes, delimiter, quoting):
    table = [[f"f{number}", f"<{note}>"] for number, note in enumerate(notes)]
    content = as_csv([["firm", "note"], *table], delimiter=delimiter, quoting=quoting)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_records, "MAX_LINE", 40)  # so that records straddle the blocks that are read
        found = rows(Path(folder), content, multiline=True)
    as_keys = str.maketrans("\r\0", "\n␀")
    assert found == [(firm, note.replace("\r\n", "\n").translate(as_keys)) for firm, note in table]


NOTES = st.sampled_from(["ok", '"Best house', 'TV 55"', '"', "1,5", "a;b", "x\\"]) | AWKWARD | st.text(max_size=5)
COLUMNS = ("brokerage", "note", "price", "remark")


def file_text(table, delimiter, writer):
    if writer == "sound":
        return as_csv(table, delimiter=delimiter)
    if writer == "spark":
        escaped = ([cell.replace("\\", "\\\\").replace('"', '\\"') for cell in row] for row in table)
        return "".join(delimiter.join(f'"{cell}"' for cell in row) + "\n" for row in escaped)
    # A writer that quotes nothing must drop line breaks: with them a cell could forge whole rows, for any reader.
    return "".join(delimiter.join(row).replace("\n", " ").replace("\r", " ") + "\n" for row in table)


@settings(max_examples=60)
@example(["ok"] * 6, [(0, '"Best house', "ok"), (6, 'TV 55"', "ok")], COLUMNS, "\t", "bare", True, False)
@example(["ok", 'pipe 2"'], [(1, '"As is', "ok")], COLUMNS, ",", "bare", True, False)
@example(["a,b,c,d"] * 4, [(0, "ok", "ok")], COLUMNS, ";", "bare", False, False)
@given(
    others=st.lists(st.just("ok") | NOTES, min_size=1, max_size=6),
    own=st.lists(st.tuples(st.integers(0, 6), NOTES, NOTES), min_size=1, max_size=4),
    columns=st.permutations(COLUMNS),
    delimiter=st.sampled_from(",;\t|"),
    writer=st.sampled_from(["bare", "bare", "sound", "spark"]),
    has_header=st.booleans(),
    is_stated=st.booleans(),
)
def test_a_unit_with_any_text_anywhere_in_a_file_is_refused_or_moves_the_histograms_by_at_most_max_weight(
    others, own, columns, delimiter, writer, has_header, is_stated
):
    without = [(f"f{number // 2}", note, str(5000 + number), "ok") for number, note in enumerate(others)]
    added = list(without)
    for place, note, remark in own:
        added.insert(place, ("added", note, "9000", remark))
    stated = {"bare": {"quote": ""}, "sound": {"multiline": True}, "spark": {"escape": "\\", "multiline": True}}
    dataset = {"time": None, "path": "sales.csv", "header": None if has_header else list(columns)}
    dataset |= stated[writer] | {"delimiter": delimiter} if is_stated else {}
    statistics = [PRICE | {"max_weight": 1}, HOMES | {"max_weight": 1}]
    histograms = []
    with tempfile.TemporaryDirectory() as folder:
        spec = write_spec(Path(folder), dataset, statistic=statistics, regions=None)
        for table in (without, added):
            ordered = [[row[COLUMNS.index(name)] for name in columns] for row in [COLUMNS] * has_header + table]
            (spec.parent / "sales.csv").write_bytes(file_text(ordered, delimiter, writer).encode())
            try:
                histograms.append(Counter(prepared(spec)[0]))
            except BadData:
                assert writer == "bare" or not is_stated
                return
    before, after = histograms
    moved = (after - before) + (before - after)
    for name in ("price", "homes"):
        assert sum(ticks for key, ticks in moved.items() if key[0] == name) <= TICKS
