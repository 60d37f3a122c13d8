"""Stored records: JSON with a format version."""

import hashlib
import json
from datetime import UTC, datetime
from typing import Self

from pydantic import ValidationError

from veilmark_store.errors import VeilmarkError
from veilmark_store.frozen import Frozen

FORMAT = 2  # the newest that can be read


class Record(Frozen):
    format: int = 1  # raised only for a kind of record that an older version would misread

    def encode(self) -> bytes:
        return self.model_dump_json(by_alias=True).encode()

    @classmethod
    def decode(cls, data: bytes, key: str) -> Self:
        try:
            record = cls.model_validate_json(data)
        except ValidationError:
            _refuse_newer(_stated_format(data), key)
            raise VeilmarkError(f"{key} is damaged; restore it from a backup") from None
        _refuse_newer(record.format, key)
        return record


def now() -> datetime:
    return datetime.now(UTC)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _stated_format(data: bytes) -> int:
    try:
        return int(json.loads(data)["format"])
    except (ValueError, KeyError, TypeError):
        return FORMAT


def _refuse_newer(version: int, key: str) -> None:
    if version > FORMAT:
        raise VeilmarkError(f"{key} is in format {version}, and this Veilmark reads up to {FORMAT}; upgrade Veilmark")
