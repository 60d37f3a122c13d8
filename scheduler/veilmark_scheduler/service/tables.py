"""Published tables and files, set aside in small pieces, so that a reader holds one piece in memory at a time."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from veilmark_store.published import Published
from veilmark_store.published_regions import PublishedRegions, map_path
from veilmark_store.shelf import Shelf, Shelved

CACHE_BYTES = 128 * 2**20
PIECE_CELLS = 10_000
PIECE_BYTES = 128 * 1024
_BYTES_PER_MAP = 16 * 2**20  # a parsed map of every US zip
_BYTES_PER_NAME = 200  # in a table's index of regions


class ShelvedTable:
    """A table's rows in order. How its Parquet file was cut into row groups makes no difference."""

    def __init__(self, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
        self.schema, self.num_rows = schema, 0
        self._pieces: list[Shelved[pa.Table]] = []
        self._holding: dict[str, list[int]] = defaultdict(list)  # the pieces that hold each region's name
        shelf = Shelf()
        for part in parts:
            self.num_rows += len(part)
            for batch in part.to_batches(1 + PIECE_CELLS // len(schema)):
                for name in batch["region"].unique().to_pylist():
                    self._holding[name].append(len(self._pieces))
                copy = pa.concat_batches([batch])  # of this slice alone
                self._pieces.append(shelf.put(pa.Table.from_batches([copy])))
        self.size = shelf.size + _BYTES_PER_NAME * len(self._holding)

    def pieces(self, names: Collection[str] | None = None) -> Iterator[pa.Table]:
        """Every piece or, with `names`, only those that hold such a region."""
        if names is None:
            return map(Shelved.get, self._pieces)
        numbers = sorted({number for name in names for number in self._holding.get(name, ())})
        return (self._pieces[number].get() for number in numbers)


class ShelvedBytes:
    def __init__(self, parts: Iterable[bytes]) -> None:
        self.length = 0
        self._pieces: list[Shelved[bytes]] = []
        shelf = Shelf()
        for part in parts:
            self.length += len(part)
            self._pieces += [shelf.put(part[start : start + PIECE_BYTES]) for start in range(0, len(part), PIECE_BYTES)]
        self.size = shelf.size

    def pieces(self) -> Iterator[bytes]:
        return map(Shelved.get, self._pieces)


class _Map(PublishedRegions):
    size = _BYTES_PER_MAP


class _Sized(Protocol):
    size: int


T = TypeVar("T", bound=_Sized)


class TableCache:
    """The files that were read last, by their hashes. Each is checked against its manifest when it is loaded."""

    def __init__(self) -> None:
        self._kept: OrderedDict[object, Any] = OrderedDict()
        self._lock = threading.Lock()
        self._loading = threading.Lock()  # one at a time, so that a crowd of readers loads a file once

    def table(self, published: Published, path: str) -> ShelvedTable:
        def load() -> ShelvedTable:
            file = published.parquet(path)
            batches = file.iter_batches(1 + 10 * PIECE_CELLS // len(file.schema_arrow), use_threads=False)
            return ShelvedTable(file.schema_arrow, (pa.Table.from_batches([batch]) for batch in batches))

        return self._get(("table", published.manifest.files[path]), load)

    def file(self, published: Published, path: str) -> ShelvedBytes:
        return self._get(("file", published.manifest.files[path]), lambda: ShelvedBytes(published.file_parts(path)))

    def regions(self, published: Published) -> PublishedRegions:
        key = ("map", published.manifest.files.get(map_path(published) or ""), published.manifest.levels)
        return self._get(key, lambda: _Map(published))

    def _get(self, key: object, load: Callable[[], T]) -> T:
        value: T | None = self._recall(key)
        if value is None:
            with self._loading:
                value = self._recall(key) or load()
                with self._lock:
                    self._kept[key] = value
                    while len(self._kept) > 2 and sum(each.size + 4096 for each in self._kept.values()) > CACHE_BYTES:
                        self._kept.popitem(last=False)
        return value

    def _recall(self, key: object) -> Any:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)
