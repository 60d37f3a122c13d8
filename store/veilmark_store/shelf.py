"""A temporary file for the parts of something that is too large to hold in memory. It is for published data only."""

import pickle
import tempfile
import threading
import weakref
from dataclasses import dataclass
from typing import Generic, TypeVar

import pyarrow as pa

from veilmark_store.errors import Unavailable

T = TypeVar("T")

_IN_MEMORY_BYTES = 2**20


class Shelf:
    """Threads may share it. Its file has no name, and is gone once nothing refers to the shelf or to what is on it."""

    def __init__(self) -> None:
        self.size = 0
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, value: T) -> "Shelved[T]":
        """Set a value aside. Do not pass a slice of an Arrow table, since the whole table would be stored."""
        plain = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        packed = pa.compress(plain, "zstd", asbytes=True)
        with self._lock:
            start = self.size
            try:
                self._file.seek(start)
                self._file.write(packed)
                self._file.flush()
            except OSError as error:
                raise Unavailable(f"cannot write to the temporary folder: {error.strerror}") from error
            self.size += len(packed)
        return Shelved(self, start, len(packed), len(plain))

    def read(self, start: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)


@dataclass(frozen=True, slots=True)
class Shelved(Generic[T]):
    shelf: Shelf
    start: int
    length: int
    plain_length: int

    def get(self) -> T:
        packed = self.shelf.read(self.start, self.length)
        value: T = pickle.loads(pa.decompress(packed, self.plain_length, "zstd"))
        return value
