"""Published tables, kept in memory as their Parquet bytes, so that a reader of one region decodes little else."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from veilmark_store.published import Published
from veilmark_store.published_regions import PublishedRegions, map_path

CACHE_BYTES = 128 * 2**20
_BYTES_PER_MAP = 16 * 2**20  # a parsed map of every US zip
_BATCH_CELLS = 20_000
T = TypeVar("T")


class TableFile:
    """One tier of one table. It reads on the caller's thread alone, and threads may share it."""

    def __init__(self, data: bytes) -> None:
        self.size = len(data)
        self._data, self._metadata = data, None
        file = self._open()
        self._metadata, self.schema, self.num_rows = file.metadata, file.schema_arrow, file.metadata.num_rows
        self._groups: dict[str, list[int]] = defaultdict(list)  # the row groups that hold each region's name
        for group in range(file.num_row_groups):
            for name in file.read_row_group(group, ["region"], use_threads=False)["region"].unique().to_pylist():
                self._groups[name].append(group)

    def pieces(self, names: Collection[str] | None = None) -> Iterator[pa.Table]:
        """The table in order, in small pieces. With `names`, only the row groups that hold such a region."""
        groups = None if names is None else sorted({group for name in names for group in self._groups.get(name, ())})
        if groups != []:
            rows = 1 + (_BATCH_CELLS if names is None else 10 * _BATCH_CELLS) // len(self.schema)
            for batch in self._open().iter_batches(rows, groups, use_threads=False):
                yield pa.Table.from_batches([batch])

    def _open(self) -> pq.ParquetFile:
        return pq.ParquetFile(pa.BufferReader(self._data), metadata=self._metadata, pre_buffer=False)


class TableCache:
    """The files that were read last, by their hashes. Each is checked against its manifest when it is loaded."""

    def __init__(self) -> None:
        self._kept: OrderedDict[object, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._loading = threading.Lock()  # one at a time, so that a crowd of readers loads a file once

    def table(self, published: Published, path: str) -> TableFile:
        def load() -> tuple[TableFile, int]:
            file = TableFile(published.file(path))
            return file, file.size + 4096

        return self._get(published.manifest.files[path], load)

    def regions(self, published: Published) -> PublishedRegions:
        key = (published.manifest.files.get(map_path(published) or ""), published.manifest.levels)
        return self._get(key, lambda: (PublishedRegions(published), _BYTES_PER_MAP))

    def _get(self, key: object, load: Callable[[], tuple[T, int]]) -> T:
        if (entry := self._recall(key)) is None:
            with self._loading:
                entry = self._recall(key) or load()
                with self._lock:
                    self._kept[key] = entry
                    while len(self._kept) > 2 and sum(size for _, size in self._kept.values()) > CACHE_BYTES:
                        self._kept.popitem(last=False)
        value: T = entry[0]
        return value

    def _recall(self, key: object) -> tuple[Any, int] | None:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)
