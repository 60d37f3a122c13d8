from collections import Counter
from contextlib import nullcontext
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.preparing import in_small_pieces, prepared
from tests.support.releases import HOMES, MIX, PRICE, sales, write_months, write_spec
from veilmark_engine.weights import TICKS
from veilmark_scheduler import planner
from veilmark_store.errors import BadData
from veilmark_store.inputs.files import InputFile
from veilmark_store.runs.identity import RunId
from veilmark_store.spec import load_spec
from veilmark_worker.cells import CELL_BITS, narrow, sorted_columns, summed

VOLUME = PRICE | {"name": "volume", "sum_per": "agent", "zeros": "drop", "max_weight": 2}
AGENTS = HOMES | {"name": "agents", "per": "agent", "max_weight": 1}
EVERY_KIND = [PRICE, VOLUME, MIX, HOMES, AGENTS]
MAX_WEIGHTS = {"price": 3, "volume": 2, "mix": 3, "homes": 3, "agents": 1}
NO_TIME = {"time": None}
ONE_ROW = NO_TIME | {"unit": None, "one_row_per_unit": True}


def write_parts(folder, *parts):
    (folder / "sales").mkdir(exist_ok=True)
    for number, part in enumerate(parts):
        pq.write_table(pa.table(part), folder / "sales" / f"{number}.parquet")


def with_text(table, columns):
    return table.cast(pa.schema(each.with_type(pa.string()) if each.name in columns else each for each in table.schema))


def weights(ticks, statistic):
    totals = Counter()
    for (name, region, _), weight in ticks.items():
        totals[region] += weight / TICKS if name == statistic else 0
    return {region: round(total, 6) for region, total in totals.items() if total}


def values(spec, ticks):
    grid = load_spec(spec).statistics[0].grid()
    return sorted(grid.values(np.array([cell for _, _, cell in ticks])).tolist())


SCHEMA = pa.schema(
    {"agent": pa.int64(), "state": pa.string(), "price": pa.float64(), "type": pa.string(), "rooms": pa.int64()}
).append(pa.field("brokerage", pa.int64()))
rows = st.fixed_dictionaries(
    {
        "agent": st.sampled_from([None, 1, 2, 3, 4, 5]),
        "state": st.sampled_from(["CA", "OR", "WA", "TX"]),
        "price": st.sampled_from([0.0, 5000.0, -5000.0, 0.1]) | st.floats(),
        "type": st.sampled_from(["house", "unit", "boat"]),
        "rooms": st.integers(0, 6),
    }
)


@settings(max_examples=20)
@given(
    others=st.lists(st.tuples(rows, st.integers(0, 3)), max_size=25),
    own=st.lists(rows, min_size=1, max_size=30),
    buckets=st.sampled_from([0, 2]),
    regions=st.sampled_from([{"column": "state", "values": ["CA", "OR", "WA"]}, {"unit_size": [3, 9]}]),
    as_text=st.lists(st.sets(st.sampled_from(["agent", "brokerage"])), min_size=2, max_size=2),
    pieces=st.sampled_from([nullcontext, in_small_pieces]),
)
def test_adding_a_unit_moves_the_histograms_by_at_most_max_weight(
    tmp_path_factory, others, own, buckets, regions, as_text, pieces
):
    folder = tmp_path_factory.mktemp("neighbours")
    spec = write_spec(folder, NO_TIME, statistic=EVERY_KIND, regions=regions)
    before = [row | {"brokerage": unit} for row, unit in others]
    histograms = []
    for dataset in (before, before + [row | {"brokerage": 99} for row in own]):
        parts = [pa.Table.from_pylist(dataset[start::2], SCHEMA) for start in (0, 1)]
        write_parts(folder, *map(with_text, parts, as_text))
        with pieces():
            histograms.append(Counter(prepared(spec, buckets=buckets)[0]))
    without, added = histograms
    assert not without - added
    for name, max_weight in MAX_WEIGHTS.items():
        assert sum(weight for key, weight in (added - without).items() if key[0] == name) <= max_weight * TICKS


@pytest.mark.parametrize("regions", [None, {"unit_size": [2, 4], "size_per": "agent"}])
def test_many_tasks_prepare_exactly_what_one_does(folder, regions):
    spec = write_spec(folder, window=3, statistic=EVERY_KIND, **({"regions": regions} if regions else {}))
    alone = prepared(spec, "2025-03")
    assert len(alone[0]) > 500
    assert prepared(spec, "2025-03", buckets=3) == alone
    with in_small_pieces(2000):
        assert prepared(spec, "2025-03") == alone == prepared(spec, "2025-03", buckets=3)


def random_sales(count):
    rng = np.random.default_rng(0)
    numbers = {"brokerage": rng.integers(-20, 20, count), "agent": rng.integers(0, 9, count)}
    numbers |= {
        "price": rng.integers(0, 4, count) * 10.0 ** rng.integers(3, 6, count),
        "rooms": rng.integers(0, 6, count),
    }
    return pa.table(numbers | {"state": rng.choice(["CA", "OR", "TX"], count), "type": ["house"] * count})


@pytest.mark.parametrize("regions", [None, {"unit_size": [8, 9], "size_per": "agent"}])
def test_ids_held_as_numbers_by_one_task_and_as_text_by_another_give_the_same_histograms(tmp_path, regions):
    table = random_sales(900)
    spec = write_spec(tmp_path, NO_TIME, statistic=EVERY_KIND, **({"regions": regions} if regions else {}))
    write_parts(tmp_path, table)
    expected = prepared(spec)
    write_parts(tmp_path, table[:300], with_text(table[300:600], ["brokerage"]), with_text(table[600:], ["agent"]))
    assert prepared(spec) == expected == prepared(spec, buckets=7)


@pytest.mark.parametrize("pieces", [nullcontext, in_small_pieces])
@pytest.mark.parametrize("spacing", [3, 2**58])
def test_ids_that_lie_far_apart_give_the_same_histograms(tmp_path, spacing, pieces):
    table = random_sales(900)
    spec = write_spec(tmp_path, NO_TIME, statistic=EVERY_KIND)
    write_parts(tmp_path, table)
    expected = prepared(spec)
    write_parts(tmp_path, table.set_column(0, "brokerage", [table["brokerage"].to_numpy() * spacing]))
    with pieces():
        assert prepared(spec) == expected == prepared(spec, buckets=2)


def test_a_file_split_between_tasks_gives_each_row_once(tmp_path, monkeypatch):
    (tmp_path / "sales").mkdir()
    table = random_sales(1001).append_column("file_row_number", [[0] * 1001])
    pq.write_table(table, tmp_path / "sales/all.parquet", row_group_size=150)
    spec = write_spec(tmp_path, NO_TIME, statistic=EVERY_KIND)
    whole = prepared(spec)
    monkeypatch.setattr(planner, "MOST_SCAN_BYTES", (tmp_path / "sales/all.parquet").stat().st_size // 3)
    assert prepared(spec) == whole


def test_only_parquet_files_are_split_and_small_ones_are_grouped(tmp_path):
    sizes = {"/a.csv": 1, "/b.csv": 1, "/c.parquet": 300, "/d.csv": 1, "/e.csv": 900, "s3://f/g.parquet": 200}
    files = [InputFile(name, size * 2**20, "1") for name, size in sizes.items()]
    _, pins = planner.draft_plan(load_spec(write_spec(tmp_path, NO_TIME)), RunId("sales", "all"), files)
    stored = type(pins).decode(pins.encode(), "pins")
    assert [[(file.location[1], file.part, file.parts) for file in group] for group in stored.groups] == [
        [("a", 0, 1), ("b", 0, 1)],
        *([("c", part, 3)] for part in range(3)),
        *([(name, 0, 1)] for name in "de"),
        *([("3", part, 2)] for part in range(2)),
    ]
    assert {file for group in stored.groups for file in group} == set(files)


def test_ids_that_differ_only_in_their_last_bit_or_as_text_stay_apart(tmp_path):
    large = pa.array([2**63, 2**63 + 1, 2**63 - 1], pa.uint64())
    write_parts(tmp_path, *({"brokerage": ids} for ids in ([2**63 - 1, 2**63 - 2, 7], large, ["7", "08", "+7", "7e0"])))
    spec = write_spec(tmp_path, NO_TIME | {"unit_ids": "text"}, statistic=[HOMES | {"max_weight": 1}], regions=None)
    assert weights(prepared(spec, buckets=5)[0], "homes") == {"all": 8}


@pytest.mark.parametrize("buckets", [0, 1])
def test_a_sum_beyond_64_bits_in_one_task_meets_small_ones_from_another(tmp_path, buckets):
    parts = [[1e13] * 20, [2500.0], [-1e13] * 20]
    write_parts(tmp_path, *({"brokerage": [1] * len(each), "agent": [1] * len(each), "price": each} for each in parts))
    spec = write_spec(tmp_path, NO_TIME, statistic=[VOLUME], regions=None)
    assert values(spec, prepared(spec, buckets=buckets)[0]) == [2500]


def test_every_spelling_of_a_code_finds_its_region(tmp_path):
    codes = [[2134, None], [2134.0], ["02134", " 02134\u00a0", "2134.0", "02134-1234", "", "0", None]]
    write_parts(tmp_path, *({"zip": each} for each in codes))
    (tmp_path / "map.csv").write_text("code,region\n02134,Boston\n0,Zero\n")
    regions = {"column": "zip", "map": "map.csv"}
    for missing, expected in (([], {"Boston": 6, "Zero": 1}), (["02134-1234"], {"Boston": 5, "Zero": 1})):
        spec = write_spec(tmp_path, ONE_ROW | {"missing": missing}, statistic=[HOMES], regions=regions)
        assert weights(prepared(spec)[0], "homes") == expected == weights(prepared(spec, buckets=1)[0], "homes")


@pytest.mark.parametrize("column", ["state", "price"])
def test_a_value_refused_late_in_the_stream_is_named_with_its_file(tmp_path, column):
    table = {"brokerage": [1] * 600_000, "state": ["CA"] * 600_000, "price": ["5000"] * 600_000}
    table[column][-1] = "1,2E+11"
    write_parts(tmp_path, table)
    with pytest.raises(BadData, match=rf"^[^ ]*0\.parquet: column '{column}' holds '1,2E\+11'"):
        prepared(write_spec(tmp_path, NO_TIME, statistic=[PRICE]))


@pytest.mark.parametrize("cells", [50, 2**CELL_BITS])
def test_packed_sorting_adds_up_as_counting_does(cells):
    rng = np.random.default_rng(0)
    keys = rng.choice(rng.integers(5, 100_000, 300) << CELL_BITS | rng.integers(0, cells, 300), 2000)
    ticks = rng.integers(1, TICKS, 2000)
    expected = Counter()
    for key, weight in zip(keys.tolist(), ticks.tolist(), strict=True):
        expected[key] += weight
    distinct, totals = summed(keys[:, None], ticks)
    assert list(zip(distinct[:, 0].tolist(), totals.tolist(), strict=True)) == sorted(expected.items())


@pytest.mark.parametrize("rows", [1, 2, 1024, 1025])
@pytest.mark.parametrize(
    "widths", [(3,), (7, 24), (8, 24), (62,), (23, 40), (24, 40), (45, 40, 2), (1, 62, 20, 53, 54)]
)
def test_rows_of_any_width_are_put_in_the_order_of_lexsort(rows, widths):
    rng = np.random.default_rng(0)
    keys = np.column_stack([rng.choice([0, 2**width - 1, *rng.integers(0, 2**width, 3)], rows) for width in widths])
    for shifted in (keys, keys + 127):
        expected = shifted[np.lexsort(keys.T[::-1])]
        assert np.column_stack(sorted_columns(*map(narrow, shifted.T))).tolist() == expected.tolist()
    assert summed(keys, np.ones(rows, np.int64))[0].tolist() == np.unique(keys, axis=0).tolist()


def test_rows_that_are_stored_unmerged_give_the_histograms_that_a_plan_of_the_first_format_does(tmp_path):
    write_months(tmp_path / "sales", sales(900))
    spec = write_spec(tmp_path, NO_TIME, statistic=[PRICE | {"digits": 2}, PRICE | {"name": "fine"}])
    with in_small_pieces(600):
        unmerged = prepared(spec, buckets=2)[0]
    assert len(unmerged) > 100
    assert unmerged == prepared(spec, format=1)[0] == prepared(spec)[0]


@pytest.mark.parametrize(("regions", "expected"), [("A" * 12, {"A": 3}), ("ABC" * 4, {"A": 1, "B": 1, "C": 1})])
def test_a_unit_in_twelve_postcodes_weighs_max_weight_in_all(tmp_path, regions, expected):
    zips = [f"021{number:02}" for number in range(12)]
    write_parts(tmp_path, {"brokerage": ["big"] * 12, "zip": zips})
    (tmp_path / "map.csv").write_text("code,region\n" + "\n".join(map(",".join, zip(zips, regions, strict=True))))
    spec = write_spec(tmp_path, NO_TIME, statistic=[HOMES], regions={"column": "zip", "map": "map.csv"})
    assert weights(prepared(spec)[0], "homes") == expected


@pytest.mark.parametrize("buckets", [0, 4])
def test_every_spelling_of_an_id_is_one_unit(tmp_path, buckets):
    spellings = [[103378], [103378.0], ["103378"], [" 103378.00\t"], [Decimal("103378.000")]]
    typed = [pa.array([103378], kind) for kind in (pa.int32(), pa.float32())]
    write_parts(
        tmp_path, *({"brokerage": ids} for ids in [*spellings, *typed, pa.array(["103378"]).dictionary_encode()])
    )
    (tmp_path / "sales" / "more.csv").write_text('Brokerage\n103378.0\n"103378,0"\n103378\0\n0103379\n')
    spec = write_spec(tmp_path, NO_TIME, statistic=[HOMES | {"max_weight": 1}], regions=None)
    assert weights(prepared(spec, buckets=buckets)[0], "homes") == {"all": 2}


@pytest.mark.parametrize("buckets", [0, 7])
@pytest.mark.parametrize(
    ("stored", "text", "cause"),
    [
        (123, "00123", "both '00123' and '123'"),
        (103378, "103,378", "both '103,378' and '103378'"),
        (Decimal("7.10"), "7.10", "both '7.1' and '7.10'"),
        ("1" * 21, "0" + "1" * 21, "both"),
        (123, "1.23E2", "scientific notation"),
    ],
)
def test_an_id_that_may_be_another_ones_spelling_is_refused(tmp_path, buckets, stored, text, cause):
    write_parts(tmp_path, {"brokerage": [stored]}, {"brokerage": [text, "6"]})
    with pytest.raises(BadData, match=cause):
        prepared(write_spec(tmp_path, NO_TIME, statistic=[HOMES], regions=None), buckets=buckets)


def test_text_that_is_stored_as_bytes_is_the_same_unit(tmp_path):
    write_parts(tmp_path, {"brokerage": ["Zoë"]}, {"brokerage": ["Zoë".encode(), b"\xff"]})
    spec = write_spec(tmp_path, NO_TIME, statistic=[HOMES | {"max_weight": 1}], regions=None)
    assert weights(prepared(spec, buckets=3)[0], "homes") == {"all": 2}


@pytest.mark.parametrize("kind", [pa.int32(), pa.float32(), pa.float64(), pa.decimal128(12, 2)])
def test_a_number_that_stands_for_no_value_is_missing_in_every_type(tmp_path, kind):
    columns = {"brokerage": [-1, 2, 3], "price": [5000, -999, 6000]}
    write_parts(tmp_path, {name: pa.array(numbers, pa.int32()).cast(kind) for name, numbers in columns.items()})
    spec = write_spec(tmp_path, NO_TIME | {"missing": ["-1", "-999", "N"]}, regions=None)
    assert values(spec, prepared(spec)[0]) == [6000]


def test_sums_are_exact_and_zeros_are_dropped_after_them(tmp_path):
    prices = [0.1, 0.2, -0.3, 1000.1, 2000.2, 0.0]
    write_parts(tmp_path, {"brokerage": [1] * 6, "agent": [1, 1, 1, 2, 2, 2], "price": prices})
    spec = write_spec(tmp_path, NO_TIME, statistic=[VOLUME | {"max_weight": 1}], regions=None)
    ticks, tally = prepared(spec)
    assert (values(spec, ticks), list(ticks.values())) == ([3000.3], [TICKS])
    assert tally.statistics["volume"]["zeros"] == 1


def test_one_entity_in_two_units_is_summed_apart(tmp_path):
    write_parts(tmp_path, {"brokerage": [1, 2], "agent": [7, 7], "price": [2000, 3000]})
    spec = write_spec(tmp_path, NO_TIME, statistic=[VOLUME], regions=None)
    assert values(spec, prepared(spec)[0]) == [2000, 3000]


@pytest.mark.parametrize("upper", [1e10, 1e15])
def test_awkward_numbers_are_clamped_or_dropped_and_never_overflow(tmp_path, upper):
    floats = {"agent": [1, 2, 3, 4, 5, 5], "price": [None, float("nan"), float("inf"), -5.0, 1e308, 1e308]}
    integers = {"agent": [6, 6], "price": pa.array([2**31 - 1, 2**31 - 1], pa.int32())}
    write_parts(tmp_path, floats | {"brokerage": floats["agent"]}, integers | {"brokerage": [6, 6]})
    spec = write_spec(tmp_path, NO_TIME, statistic=[VOLUME | {"bounds": [1000, upper]}], regions=None)
    ticks, tally = prepared(spec)
    assert values(spec, ticks) == pytest.approx([1000, 2**32, upper], rel=1e-5)
    assert (tally.statistics["volume"]["no_value"], tally.statistics["volume"]["outside_bounds"]) == (2, 3)


@pytest.mark.parametrize("others", [[5000.0], [5000.0, 6000.0], [5000.0, 1e9]])
def test_a_nan_is_dropped_whatever_range_the_other_rows_give_its_file(tmp_path, others):
    write_parts(tmp_path, {"price": [*others, float("nan")]})
    cheap = HOMES | {"where": {"price": {"max": 1e10}}}
    tally = prepared(write_spec(tmp_path, ONE_ROW, statistic=[PRICE, cheap], regions=None))[1]
    assert [fates["counted"] for fates in tally.statistics.values()] == [len(others)] * 2


def test_the_tally_says_where_each_row_went(tmp_path):
    good = {"brokerage": "a", "state": "CA", "closed": "2025-01-31", "price": 5000, "type": "house", "rooms": 3}
    faults = [{"closed": None}, {"closed": "2025-02-01"}, {"type": "boat"}, {"brokerage": " "}, {"state": "TX"}]
    faults += [{"rooms": 9}, {"price": None}, {"price": 1}, {}]
    write_parts(tmp_path, pd.DataFrame([good | fault for fault in faults]))
    spec = write_spec(tmp_path, where={"type": "house"}, statistic=[PRICE | {"where": {"rooms": {"max": 3}}}])
    tally = prepared(spec, "2025-01")[1]
    assert tally.rows == {"read": 9} | dict.fromkeys(
        ["no_time", "outside_window", "filtered", "no_unit", "outside_regions"], 1
    )
    assert tally.statistics["price"] == {"filtered": 1, "no_value": 1, "counted": 2, "zeros": 0, "outside_bounds": 1}
    assert tally.dropped_share == pytest.approx(4 / 6)


def test_only_the_windows_partitions_are_opened(folder):
    (folder / "sales/month=2025-01/part-0.parquet").write_bytes(b"not Parquet")
    tally = prepared(write_spec(folder, window=2), "2025-03")[1]
    assert tally.rows["read"] == (sales()["closed"] >= "2025-02").sum()


def test_a_band_follows_the_size_of_the_unit(tmp_path):
    write_parts(tmp_path, {"brokerage": [1, 1, 2, 2, 3, 3, 3], "agent": [1, 1, 1, 2, 1, 2, 3]})
    spec = write_spec(tmp_path, NO_TIME, statistic=[HOMES], regions={"unit_size": [2, 4], "size_per": "agent"})
    assert weights(prepared(spec)[0], "homes") == {"size 1": 2, "size 2 to 3": 5}


def test_a_wide_row_keeps_every_code(tmp_path):
    codes = np.random.default_rng(0).integers(0, 3, (20, 70))
    write_parts(tmp_path, {f"c{number}": column for number, column in enumerate(codes.T)})
    wide = MIX | {"columns": {f"c{number}": [0, 1, 2] for number in range(70)}, "marginals": 1}
    ticks, _ = prepared(write_spec(tmp_path, ONE_ROW, statistic=[wide], regions=None))
    assert ticks == {("mix", "all", tuple(row)): TICKS for row in codes.tolist()}


def test_names_and_values_are_never_sql(tmp_path):
    column, value = 'a"; DROP TABLE scanned; --', "O'Brien') OR true OR ('"
    write_parts(tmp_path, {column: [value, "other"]})
    spec = write_spec(tmp_path, ONE_ROW, statistic=[HOMES], regions=None, where={column: [value]})
    assert weights(prepared(spec)[0], "homes") == {"all": 1}
