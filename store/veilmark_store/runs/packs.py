"""Packs: the objects that hold tasks' output, laid out so that a reader needs few requests.

A task's output has named parts, each given in any number of pieces. A part that is named `TOPIC/DESTINATION` is meant
for the one task that handles that bucket or batch. In a bucket, pieces with one destination lie side by side.
"""

import os
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO, NamedTuple

from veilmark_store.objects import Objects
from veilmark_store.objects.overlap import overlapped

PACK_BYTES = 16 * 2**20
READ_BYTES = 4 * 2**20  # neighbouring pieces are read in one request, up to this size
_WRITES_AT_ONCE = 4  # each holds a whole pack in memory

Span = tuple[str, int, int]  # an object's key, and a range of its bytes


class _Spooled(NamedTuple):
    part: str
    start: int
    size: int


class Output:
    """One attempt's parts. For a bucket they wait in a temporary file, so that `flush` can sort them."""

    def __init__(self, objects: Objects, folder: str) -> None:
        self._objects, self._folder = objects, folder
        self._pack: list[bytes] = []
        self._size = self._packs = 0
        self._spooled: list[_Spooled] = []
        self.parts: dict[str, list[Span]] = {}
        self.tally: Counter[str] = Counter()

    def add(self, part: str, data: bytes) -> None:
        """A part may be given in many pieces, and they keep their order."""
        self.parts.setdefault(part, [])
        if self._objects.is_distant:
            self._spooled.append(_Spooled(part, self._spool.seek(0, os.SEEK_END), len(data)))
            self._spool.write(data)
        else:
            self._place(part, data)
            if self._size >= PACK_BYTES:
                self._objects.create(*self._close_pack())

    def flush(self) -> None:
        """Store all that is not stored yet. Nothing may be added afterwards."""
        at_once = min(_WRITES_AT_ONCE, self._objects.requests_at_once)
        list(overlapped(lambda pack: self._objects.create(*pack), self._remaining_packs(), at_once))

    @cached_property
    def _spool(self) -> IO[bytes]:
        spool = tempfile.SpooledTemporaryFile(PACK_BYTES)  # noqa: SIM115
        weakref.finalize(self, spool.close)  # an attempt that fails is never flushed
        return spool

    def _remaining_packs(self) -> Iterator[tuple[str, bytes]]:
        if self._spooled:
            with self._spool as spool:
                for piece in sorted(self._spooled, key=lambda piece: _in_numeric_order(destination_of(piece.part))):
                    spool.seek(piece.start)
                    self._place(piece.part, spool.read(piece.size))
                    if self._size >= PACK_BYTES:
                        yield self._close_pack()
            self._spooled = []
        if self._size:
            yield self._close_pack()

    def _place(self, part: str, data: bytes) -> None:
        self.parts[part].append((self._key, self._size, self._size + len(data)))
        self._pack.append(data)
        self._size += len(data)

    def _close_pack(self) -> tuple[str, bytes]:
        closed = self._key, b"".join(self._pack)
        self._pack, self._size = [], 0
        self._packs += 1
        return closed

    @property
    def _key(self) -> str:
        return f"{self._folder}-{self._packs}"


def destination_of(part: str) -> str:
    return part.partition("/")[2]


def read_spans(objects: Objects, spans: Iterable[Span]) -> Iterator[bytes]:
    """The bytes of each span in turn."""

    def read(run: list[Span]) -> list[bytes]:
        key, first, _ = run[0]
        data = objects.read(key, (first, run[-1][2]))
        return [data[start - first : end - first] for _, start, end in run]

    runs = _adjoining(spans) if objects.is_distant else ([span] for span in spans)
    for pieces in objects.each(read, runs):
        yield from pieces


def _adjoining(spans: Iterable[Span]) -> Iterator[list[Span]]:
    """The spans in their order, in runs that one request can read."""
    run: list[Span] = []
    for key, start, end in spans:
        if run and (key != run[-1][0] or start != run[-1][2] or end - run[0][1] > READ_BYTES):
            yield run
            run = []
        run.append((key, start, end))
    if run:
        yield run


def _in_numeric_order(name: str) -> tuple[int, str]:
    return len(name), name
