"""A file's format and compression, from its first bytes, since exporters name their files in many ways."""

import re
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import pyarrow as pa

from veilmark_store.errors import BadData


class Format(Enum):
    CSV = "CSV"
    PARQUET = "Parquet"


@dataclass(frozen=True)
class Content:
    format: Format
    compression: str | None = None  # of a whole CSV file, by Arrow's name for it


_READABLE = {
    rb"PAR1[\x00-\x08\x15]": Content(Format.PARQUET),
    rb"\x1f\x8b": Content(Format.CSV, "gzip"),
    rb"\x28\xb5\x2f\xfd": Content(Format.CSV, "zstd"),
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": Content(Format.CSV, "bz2"),
    rb"\x04\x22\x4d\x18": Content(Format.CSV, "lz4"),
}
_UNREADABLE = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a workbook or a zip archive",
    rb"PARE[\x00-\x08\x15]": "encrypted Parquet",
    rb"ORC[\x00-\x08\x11]|ORC.{0,2}\x00": "ORC",
    rb"Obj\x01": "Avro",
    rb"ARROW1\x00": "Arrow or Feather",
    rb"SQLite format 3\x00": "an SQLite database",
    rb"\xfd7zXZ\x00": "compressed with xz",
    rb"\x89LZO": "compressed with lzop",
    rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:': "JSON",
    rb".{257}ustar(\x00|  \x00)": "a tar archive",
}
_HEAD_BYTES = 512


def identify(location: str, path: Path) -> Content:
    """What the local copy at `path` holds. Formats that cannot be read are refused by name."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    content = next((found for magic, found in _READABLE.items() if re.match(magic, head)), Content(Format.CSV))
    if content.compression:
        with pa.input_stream(path, compression=content.compression) as stream:
            head = stream.read(_HEAD_BYTES)
        if head.startswith(b"PAR1\x15"):
            raise BadData(f"{location} is Parquet inside a {content.compression} file; unpack it")
    elif content.format is Format.PARQUET:
        return content
    for magic, name in _UNREADABLE.items():
        if re.match(magic, head, re.DOTALL):
            raise BadData(f"{location} is {name}; save it as CSV or Parquet")
    if not content.compression and location.lower().endswith((".parquet", ".parq", ".pq")):
        return Content(Format.PARQUET)  # so that a damaged file is not taken for text
    return content
