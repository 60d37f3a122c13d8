"""Files as warehouses and spreadsheets really save them."""

import gzip
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.preparing import prepared
from tests.support.releases import HOMES, write_spec
from veilmark_scheduler import planner
from veilmark_store.errors import BadData
from veilmark_store.inputs.listing import list_input
from veilmark_store.inputs.partitions import partition_months
from veilmark_store.periods import month_text
from veilmark_store.spec.dataset import CsvFormat
from veilmark_store.spec.fields import canonical
from veilmark_worker.reading import read_columns
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import database
from veilmark_worker.reading.values import CellType

CLEAN = [{"zip": "02134", "price": 1234.5}, {"zip": "é", "price": None}]


def read(path, **settings):
    return read_columns(str(path), keys=["zip"], numbers=["price"], csv=CsvFormat(**settings)).to_pylist()


def saved(folder, content, name="sales.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def months(path, cell_type=CellType.MONTH, **settings):
    with database() as (connection, folder):
        source = Source(connection, folder, list_input(str(path)).files, CsvFormat(**settings))
        source.column("day", cell_type)
        with source.explaining_errors():
            return [month and month_text(month) for (month,) in connection.execute(source.sql()).fetchall()]


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("zip,price\n02134,1234.5\né,\n", {}),
        ("zip,price\n02134,1234.5\n  \né,\n", {}),
        ("zip\tprice\n02134\t1234.5\né\t", {}),
        ("zip|price\r\n02134|1234.5\né|\r", {}),
        ("\ufeffzip,price\r02134,1.2345e+003\ré,NaN\r", {}),
        ('\n"PRICE", Zip \n\n"$1,234.50", 02134 \n,\n , é\u00a0\n\n', {}),
        ("Sales report\n\nzip,price\n02134,1234.5\né,#N/A\n", {"skip_rows": 1, "missing": ["#N/A"]}),
        ("02134,1234.5\né,\n", {"header": ["zip", "price"]}),
        ("zip;price\n02134;1.234,50 €\né;\n", {"decimal": ","}),
        ("zip;price\n02134;1\u202f234,5\né;\n", {"decimal": ","}),
        ("zip,price\n02134,1234.5\né,\n".encode("cp1252"), {"encoding": "cp1252"}),
        ("zip\tprice\r\n02134\t1234.5\r\né\t\r\n".encode("utf-16"), {"encoding": "utf-16"}),
    ],
)
def test_a_csv_file_gives_the_clean_result(tmp_path, content, settings):
    assert read(saved(tmp_path, content), **settings) == CLEAN


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Sales report\nzip,price\n02134,1\n", "no column 'zip'.*skip_rows"),
        ("02134,1\n", r"no column 'zip'.*header = \[...\]"),
        ('zip,price\n02134,"12,5"\n', "column 'price' holds '12,5'.*decimal = \",\""),
        ("zip;price\n02134;1.234\n", "column 'price' holds '1.234', which is ambiguous; set decimal"),
        ("zip,price\n02134,N/A\n", "column 'price' holds 'N/A'.*missing"),
        ("zip,price\n1.23457E+11,1\n", "column 'zip' holds .* scientific notation"),
        ("zip,price\n1,2\n\n3\n4,5\n", "line 4: 1 fields, where the header has 2"),
        ("zip,price\n1,2\n3,1,234\n", "line 3: 3 fields"),
        ('zip,price\n1,2\n3,"4', "line 3: a cut"),
        ("zip,price,price\n1,2,3\n", "more than one column named 'price'"),
        ("zip,price\né,1\n".encode("cp1252"), 'encoding = "cp1252"'),
        (b"PK\x03\x04 a workbook", "save it as CSV"),
    ],
)
def test_a_csv_file_that_cannot_be_read_one_way_is_refused_by_name(tmp_path, content, cause):
    with pytest.raises(BadData, match=rf"sales\.csv.*{cause}"):
        read(saved(tmp_path, content))


def test_a_compressed_file_is_read_and_a_cut_one_refused(tmp_path):
    packed = gzip.compress("zip,price\n02134,1234.5\né,\n".encode())
    assert read(saved(tmp_path, packed, "sales.csv.gz")) == CLEAN
    with pytest.raises(BadData, match=r"sales\.csv\.gz is damaged"):
        read(saved(tmp_path, packed[:-12], "sales.csv.gz"))


def test_dates_that_can_be_read_one_way_need_no_format(tmp_path):
    days = ["2016-09-03", "2016/9/3", "2016.09.03", "2016-09", "20160903", "20160903T000000", "2016-09-30 23:59:59.5"]
    days += ["2016-09-03T10:00:00Z", "2016-08-31T23:00:00-05:00", "3 Sep 2016", "03-Sep-2016", "September 3, 2016"]
    assert months(saved(tmp_path, "day\n" + "\n".join(f'"{day}"' for day in days))) == ["2016-09"] * len(days)


@pytest.mark.parametrize(
    ("day", "settings"),
    [
        ("3/9/16", {}),
        ("13/09/2016", {}),
        ("16-09-03", {}),
        ("42616", {}),
        ("1472860800", {}),
        ("2016-13-01", {}),
        ("3/9/16", {"date_format": "%d/%m/%Y"}),
        ("13/9/16", {"date_format": "%m/%d/%y"}),
    ],
)
def test_no_other_date_is_guessed(tmp_path, day, settings):
    with pytest.raises(BadData, match=rf"sales\.csv: column 'day' holds '{day}'.*date_format"):
        months(saved(tmp_path, f"day\n{day}\n"), **settings)


def test_a_bare_year_serves_only_whole_years(tmp_path):
    assert months(saved(tmp_path, "day\n2016\n"), CellType.YEAR_OR_MONTH) == ["2016-01"]
    with pytest.raises(BadData, match="bare year"):
        months(tmp_path)


def test_parquet_times_fall_in_the_month_of_the_datasets_zone(tmp_path):
    moment = datetime(2016, 10, 1, 2, tzinfo=UTC)
    columns = [pa.array([moment], pa.timestamp("ms", "Asia/Tokyo")), pa.array([moment], pa.timestamp("ns", "UTC"))]
    columns += [pa.array([moment.replace(tzinfo=None)], pa.timestamp("ns")), pa.array([date(2016, 10, 1)])]
    for number, column in enumerate(columns):
        pq.write_table(pa.table({"day": column}), tmp_path / f"{number}.parquet")
    assert months(tmp_path) == ["2016-10"] * 4
    assert sorted(months(tmp_path, timezone="America/Chicago")) == ["2016-09", "2016-09", "2016-10", "2016-10"]


def test_a_folder_as_spark_pandas_and_warehouses_leave_it(tmp_path):
    tables = {
        "a/part-0.snappy.parquet": {"zip": pa.array(["02134"]).dictionary_encode(), "price": [Decimal("1.50")]},
        "b [1]/000000_0": {"extra": [True], "Price": pa.array([2], pa.int16()), "ZIP": ["02134"]},
        "c/empty.parquet": {"zip": pa.array([], pa.string()), "price": pa.array([], pa.float32())},
        "d/nulls.parquet": {"zip": ["02134"], "price": pa.nulls(1)},
        "zip=02134/part.parquet": {"price": [4.0]},
        "zip=__HIVE_DEFAULT_PARTITION__/part.parquet": {"price": [5.0]},
        "_temporary/0/part.parquet": {"zip": ["1"], "price": [0]},
    }
    for name, table in tables.items():
        (tmp_path / name).parent.mkdir(parents=True)
        pq.write_table(pa.table(table), tmp_path / name)
    for name, content in (("_SUCCESS", ""), ("a/.part-0.crc", "crc"), ("a/none.parquet", ""), ("README.md", "Sales")):
        saved(tmp_path, content, name)
    (tmp_path / "latest").symlink_to("a")
    expected = [("02134", 1.5), ("02134", 2), ("02134", None), ("02134", 4), (None, 5)]
    assert [tuple(row.values()) for row in read(tmp_path)] == expected


@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:4] + b"\xff" * 200 + data[204:]])
def test_a_damaged_parquet_file_is_named(tmp_path, damage):
    for name in ("good", "bad"):
        pq.write_table(pa.table({"zip": range(500), "price": range(500)}), tmp_path / f"{name}.parquet")
    saved(tmp_path, damage((tmp_path / "bad.parquet").read_bytes()), "bad.parquet")
    with pytest.raises(BadData, match=r"^[^ ]*bad\.parquet is damaged"):
        read(tmp_path)


def test_an_id_that_a_float_has_rounded_is_refused(tmp_path):
    pq.write_table(pa.table({"zip": [2.0**60], "price": [1]}), tmp_path / "sales.parquet")
    with pytest.raises(BadData, match="too large for a float"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("folders", "first", "count"),
    [
        ("month=2025-03/zip=02134", "2025-03", 1),
        ("year=2025/month=3", "2025-03", 1),
        ("Closed=2025-03-31 00%3A00%3A00", "2025-03", 1),
        ("dt=20250331", "2025-03", 1),
        ("year=2025", "2025-01", 12),
        ("listed=2025-03", None, 0),
        ("month=3", None, 0),
    ],
)
def test_partitions_say_which_months_a_file_holds(folders, first, count):
    held = partition_months(f"/data/{folders}/part.parquet", "closed") or ()
    assert (month_text(held[0]) if held else None, len(held)) == (first, count)


def test_clean_keys_skip_the_cleaning_and_no_others_do(tmp_path):
    keys = ["".join(letters) for count in range(5) for letters in product("a0-. \u00a0\n", repeat=count)]
    pq.write_table(pa.table({"zip": keys, "price": [1] * len(keys)}), tmp_path / "sales.parquet")
    expected = [None if key.strip() in ("", "a0") else canonical(key) for key in keys]
    assert [row["zip"] for row in read(tmp_path, missing=["a0"])] == expected


def test_a_clean_number_or_date_can_still_be_missing_or_wrong(tmp_path):
    assert [row["price"] for row in read(saved(tmp_path, "zip,price\n1,-999\n1,-99\n"), missing=["-999"])] == [
        None,
        -99,
    ]
    assert months(saved(tmp_path, "day\n1900-01-01\n1900-01-02\n"), missing=["1900-01-01"]) == [None, "1900-01"]
    with pytest.raises(BadData, match="holds '2016-02-30'"):
        months(saved(tmp_path, "day\n2016-02-30\n"))


def test_csv_that_is_named_as_parquet_is_not_read_once_for_each_part(tmp_path, monkeypatch):
    saved(tmp_path, gzip.compress(b"n\n" + b"1\n" * 100), "sales.parquet")
    dataset = {"path": "sales.parquet", "unit": None, "one_row_per_unit": True, "time": None}
    spec = write_spec(tmp_path, dataset, regions=None, statistic=[HOMES])
    assert prepared(spec)[1].statistics["homes"]["counted"] == 100
    monkeypatch.setattr(planner, "LEAST_SCAN_BYTES", 10)
    with pytest.raises(BadData, match=r"sales\.parquet is CSV"):
        prepared(spec)
