"""One cell, as each exporter stores it, read as a month, a number, a unit or a listed value."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from veilmark_store.errors import BadData
from veilmark_store.inputs.listing import list_input
from veilmark_store.periods import month_text
from veilmark_store.spec.dataset import Dataset
from veilmark_store.spec.fields import canonical
from veilmark_store.spec.labels import Labels
from veilmark_worker.reading.conditions import label_position
from veilmark_worker.reading.source import Source
from veilmark_worker.reading.sql import database
from veilmark_worker.reading.values import CellType

TERMS = {"name": "cells", "path": "-", "unit": "x", "budget": 1}
PACIFIC = {"timezone": "America/Los_Angeles"}


@pytest.fixture
def read(tmp_path):
    """Store cells as Parquet, and read them as a `CellType` or as positions among labels."""

    def read(cells, how, name="x", writer=None, metadata=None, **settings):
        table = pa.table(pd.DataFrame({"x": cells}) if isinstance(cells, pd.Index) else {"x": cells})
        table = table.replace_schema_metadata(metadata) if metadata else table
        pq.write_table(table, tmp_path / "cells.parquet", **(writer or {}))
        with database() as (connection, folder):
            source = Source(connection, folder, list_input(str(tmp_path)).files, Dataset(**TERMS, **settings))
            sql = source.column(name, how) if isinstance(how, CellType) else label_position(source, name, how)
            found = [cell for batch in source.batches({"x": sql}) for cell in batch["x"].to_pylist()]
        return [cell and month_text(cell) for cell in found] if how is CellType.MONTH else found

    return read


def test_a_time_with_a_zone_falls_in_the_month_of_the_datasets_zone(read):
    zones = [" Europe/Berlin", " +0200", "+02", " +02:00", "Z", " UTC", " GMT+2", "+02:00[Europe/Berlin]"]
    march = [f"2025-04-01 03:00:00.000{zone}" for zone in [*zones, " +0200 CEST"]]
    march += ["20250401T030000Z", "2025/4/1 3:00 +0200", "2025-04-01 12:30 AM +00:00", "2025-04-01T06:59:59.9999999Z"]
    april = ["2025-04-01 03:00:00", "2025-04-01 00:00 PDT", "2025-03-31 11:30 PM -08:00", "2025-04-01T12:30+0530"]
    april += ["2025-04-01 3:00 PM", "20250401030000", "2025-03-31 23:00:00 Pacific/Honolulu", "202504"]
    assert read(march + april, CellType.MONTH, **PACIFIC) == ["2025-03"] * len(march) + ["2025-04"] * len(april)
    stated = PACIFIC | {"date_format": "%d/%m/%Y %H:%MZ"}
    assert read(["01/04/2025 03:00Z"], CellType.MONTH, **stated) == ["2025-03"]


@pytest.mark.parametrize("zone", ["IST", "Mars/Olympus", "or so"])
def test_a_zone_that_is_unknown_or_has_several_meanings_is_refused(read, zone):
    with pytest.raises(BadData, match=f"holds '2025-04-01 03:00 {zone}'.*timezone"):
        read(["2025-04-01 03:00 Europe/Berlin", f"2025-04-01 03:00 {zone}"], CellType.MONTH, **PACIFIC)


@pytest.mark.parametrize(
    ("zone", "by_arrow", "month"), [(UTC, False, "2025-03"), (UTC, True, "2025-03"), (None, True, "2025-04")]
)
def test_int96_timestamps_are_instants_unless_the_writer_says_otherwise(read, zone, by_arrow, month):
    writer = {"use_deprecated_int96_timestamps": True, "store_schema": by_arrow}
    assert read([datetime(2025, 4, 1, 3, tzinfo=zone)], CellType.MONTH, writer=writer, **PACIFIC) == [month]


def test_pandas_periods_are_read_as_they_print(read):
    for frequency in "MDh":
        assert read(pd.PeriodIndex(["2025-03-31", None], freq=frequency), CellType.MONTH) == ["2025-03", None]
    assert read(pd.PeriodIndex(["2025-03", "1969-12"], freq="Q"), CellType.KEY) == ["2025Q1", "1969Q4"]
    assert read(pd.PeriodIndex(["2025"], freq="Y"), CellType.KEY) == ["2025"]
    with pytest.raises(BadData, match="pandas periods of frequency W-SUN"):
        read(pd.PeriodIndex(["2025-03-31"], freq="W"), CellType.MONTH)


def test_a_duration_is_counted_in_the_stated_unit_or_refused(read):
    stored = [pa.array([timedelta(days=10, hours=12)], pa.duration(unit)) for unit in ("s", "ms", "us", "ns")]
    for cells in [*stored, ["10 days 12:00:00"], ["252:00:00"]]:
        assert read(cells, CellType.NUMBER, duration_unit="days") == [10.5]
        with pytest.raises(BadData, match="duration_unit"):
            read(cells, CellType.NUMBER)
    spark = json.dumps({"fields": [{"name": "x", "type": "interval day to second"}]})
    notes = {"org.apache.spark.sql.parquet.row.metadata": spark}
    assert read([7_200_000_000], CellType.NUMBER, metadata=notes, duration_unit="hours") == [2]


def test_a_nested_field_is_a_column(read):
    cells = [{"zip": "02134", "geo": {"lat": 1.5}, "tags": ["a"]}, None]
    assert read(cells, CellType.KEY, "x.ZIP") == ["02134", None]
    assert read(cells, CellType.NUMBER, "x.geo.lat") == [1.5, None]
    for name in ("x", "x.tags"):
        with pytest.raises(BadData, match="several values"):
            read(cells, ["a"], name)


@pytest.mark.parametrize("type", [pa.float32(), pa.decimal128(38, 18), pa.decimal128(9, 2), pa.string()])
def test_a_number_is_the_one_that_it_prints_as(read, type):
    texts = ["2.1", "2.3", "0.07", "1234567.5", "3"]
    cells = pa.array(texts).cast(type)
    assert read(cells, CellType.NUMBER) == list(map(float, texts))
    assert read(cells, texts) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("labels", "decimal", "expected"),
    [
        (["1", "1.5", "0.00001"], None, {"1.50": 1, "+1.5": 1, "1e-05": 2, "01": None, "1,5": None, "1.55": None}),
        (["1.5", "0.5"], ",", {"1,50": 0, ",5": 1, "1.5": 0}),
        (["250.1", "250.10"], None, {"250.1": 0, "250.10": 1, "250.100": 0}),
        (["true", "false"], None, {"TRUE": 0, "t": 0, "Y": 0, "yes": 0, "1": 0, "F": 1, "0": 1, "No": 1, "2": None}),
        (["True", "False", "N"], None, {"true": 0, "f": 1, "N": 2}),
        (["Y", "N"], None, {"True": 0, "false": 1, "0": None}),
        (["0", "1", "2"], None, {"true": 1, "FALSE": 0, "t": None}),
        (["M", "F"], None, {"F": 1, "false": None, "f": None}),
        (["2025-03-01"], None, {"2025-03-01 00:00:00": 0, "2025-03-01 00:00:01": None}),
    ],
)
def test_a_cell_is_the_label_that_it_equals_or_respells_in_sql_and_in_python(read, labels, decimal, expected):
    assert read(list(expected), labels, decimal=decimal) == list(expected.values())
    assert {key: Labels(labels, decimal).position(key) for key in expected} == expected


def test_a_cell_loses_all_the_padding_that_a_key_in_a_spec_loses(read):
    spaces = [each for each in map(chr, range(0x110000)) if canonical(f"a{each}") == "a"]
    cells = [cell for space in spaces for cell in (f"{space}a", f"7{space}", f"{space}7.0{space}", f"a{space}b{space}")]
    assert "\u3000" in spaces
    assert read(cells, CellType.KEY) == list(map(canonical, cells))


def test_numeric_ids_have_one_spelling(read):
    spellings = {"007": "7", "+7": "7", " 07.0": "7", "1,007": "1007", "1 007": "1007", "7.10": "7.1", "000": "0"}
    spellings |= {"-07": "-7", "0A": "0A", "0" + "1" * 30: "1" * 30, "100": "100", "07,0": "7"}
    assert read(list(spellings), CellType.ID, unit_ids="numbers") == list(spellings.values())
    assert read(["1.000", "7,10"], CellType.ID, unit_ids="numbers", decimal=",") == ["1000", "7.1"]
    assert read([Decimal("0.50"), Decimal("0.00")], CellType.ID, unit_ids="numbers") == ["0.5", "0"]


def test_both_unicode_forms_of_an_accent_are_one_key(read):
    assert read(["Zoe\u0308", " Zo\u00eb", "\u00eb\0a"], CellType.ID) == ["Zo\u00eb", "Zo\u00eb", "\u00eb␀a"]
    assert canonical("Zoe\u0308") == "Zo\u00eb"


def test_the_first_float_that_two_ids_round_to_is_refused(read):
    with pytest.raises(BadData, match="too large for a float"):
        read([float(2**53 + 1)], CellType.ID)


def test_no_value_may_be_declared_for_one_column_and_in_any_spelling_of_its_number(read):
    assert read(["N", "-999.0", "5"], CellType.NUMBER, missing=["-999"], missing_in={"X": ["N"]}) == [None, None, 5]
    assert read(["N"], ["N"], missing_in={"other": ["N"]}) == [0]
    with pytest.raises(BadData, match=r'missing_in = \{ "x" = '):
        read(["N"], CellType.NUMBER)
