"""A Parquet file's columns, with the meanings that DuckDB's types alone would lose."""

import base64
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from veilmark_store.inputs.files import InputFile
from veilmark_worker.reading.formats import Format
from veilmark_worker.reading.layout import Column, Layout
from veilmark_worker.reading.sql import Connection
from veilmark_worker.reading.stored import DURATION, INSTANT, UNREADABLE

_LOCAL_TIMES = ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS")
_TO_MICROSECONDS = {"s": "* 1e6", "ms": "* 1e3", "us": "* 1e0", "ns": "/ 1e3"}
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
# pandas stores a period as the number of such periods since 1970.
_PERIODS = {
    "(Y|A)(-DEC)?": ("1970 + {}", "BIGINT"),
    "Q(-DEC)?": ("strftime(DATE '1970-01-01' + to_months(3 * {0}), '%YQ') || ({0} % 4 + 4) % 4 + 1", "VARCHAR"),
    "M": ("strftime(DATE '1970-01-01' + to_months({}), '%Y-%m')", "VARCHAR"),
    "D": ("DATE '1970-01-01' + {}", "DATE"),
    "h|H": ("TIMESTAMP '1970-01-01' + to_hours({})", "TIMESTAMP"),
}


def parquet_layout(connection: Connection, file: InputFile, path: Path) -> Layout:
    relation, rows = connection.read_parquet(str(path), hive_partitioning=False), None
    if file.parts > 1:
        rows = rows_of_part(file, len(relation))
    stored = zip(relation.columns, relation.types, strict=True)
    nested = [each for position, (name, type) in enumerate(stored) for each in _fields([name], f"c{position}", type)]
    footer = _Footer(path)
    columns: dict[str, Column] = {}
    for names, column in sorted(nested, key=lambda each: len(each[0])):  # a column named a.b comes before a's field b
        columns.setdefault(column.name, footer.interpreted(column, names))
    return Layout(Format.PARQUET, len(relation.columns), tuple(columns.values()), rows=rows)


def rows_of_part(file: InputFile, rows: int) -> range:
    """Which of the file's rows this task reads."""
    return range(rows * file.part // file.parts, rows * (file.part + 1) // file.parts)


def _fields(names: list[str], sql: str, type: Any) -> Iterator[tuple[list[str], Column]]:
    """A column, and every field in it if it is a struct."""
    yield names, Column(".".join(names), sql, str(type))
    if type.id == "struct":
        for position, (name, inner) in enumerate(type.children, 1):
            yield from _fields([*names, name], f"struct_extract_at({sql}, {position})", inner)


class _Footer:
    """What the file's writer recorded about its columns."""

    def __init__(self, path: Path) -> None:
        metadata = pq.read_metadata(path)
        notes = metadata.metadata or {}
        self._leaves = {leaf.path: leaf for leaf in metadata.schema}
        arrow = base64.b64decode(notes.get(b"ARROW:schema", b""))
        self._arrow = {field.name: field for field in pa.ipc.read_schema(pa.py_buffer(arrow))} if arrow else {}
        spark = json.loads(notes.get(_SPARK_SCHEMA, b"{}")).get("fields", [])
        self._spark = {field["name"]: str(field["type"]) for field in spark}

    def interpreted(self, column: Column, names: list[str]) -> Column:
        name, sql, field = column.name, column.sql, self._arrow_field(names)
        if column.type in _LOCAL_TIMES and self._is_instant(name, field):
            return Column(name, f"make_timestamptz(epoch_us({sql}))", INSTANT)
        if column.type == "INTERVAL":
            return Column(name, f"(epoch({sql}) * 1e6)", DURATION)
        if column.type == "BIGINT" and self._spark.get(name, "").startswith("interval"):
            return Column(name, f"({sql} * 1e0)", DURATION)
        if field is not None and pa.types.is_duration(field.type):
            return Column(name, f"({sql} {_TO_MICROSECONDS[field.type.unit]})", DURATION)
        if field is not None and (frequency := _period_frequency(field)):
            for pattern, (template, type) in _PERIODS.items():
                if re.fullmatch(pattern, frequency):
                    return Column(name, f"({template.format(f'{sql}::INTEGER')})", type)
            return Column(name, sql, f"{UNREADABLE}pandas periods of frequency {frequency}; store dates instead")
        return column

    def _arrow_field(self, names: list[str]) -> pa.Field | None:
        field = self._arrow.get(names[0])
        for name in names[1:]:
            inner = field.type if field is not None and pa.types.is_struct(field.type) else []
            field = next((each for each in inner if each.name == name), None)
        return field

    def _is_instant(self, name: str, field: pa.Field | None) -> bool:
        """Whether the column holds moments in UTC, and not local times.

        Parquet's older timestamps do, as Spark and Hive write them, unless Arrow recorded otherwise.
        """
        if field is not None and pa.types.is_timestamp(field.type):
            return field.type.tz is not None
        leaf = self._leaves.get(name)
        return leaf is not None and (
            leaf.physical_type == "INT96" or json.loads(leaf.logical_type.to_json()).get("isAdjustedToUTC", False)
        )


def _period_frequency(field: pa.Field) -> str | None:
    if getattr(field.type, "extension_name", None) == "pandas.period":  # once pandas has registered its types
        return str(field.type.freq)
    notes = field.metadata or {}
    if notes.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(notes[b"ARROW:extension:metadata"])["freq"])
    return None
