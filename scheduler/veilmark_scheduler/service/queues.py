"""The queues in which reads wait, which bound the memory and the threads that readers take.

A read waits for a *place*, and keeps it until its reply is sent. While it has one, it waits for a *turn* to find and
load its rows. No read holds a thread while it waits, whether for one of these or for its client.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

from veilmark_store.errors import Unavailable

T = TypeVar("T")

WAIT_SECONDS = 60.0  # for a place, and again for a turn
MAX_WAITING = 200
GRACE_SECONDS = 5.0
LEAST_BYTES_PER_SECOND = 500_000
_LOOK_SECONDS = 0.25
_BUSY = "the scheduler has too many readers at once; try again"


class TooSlow(Exception):
    """A client kept its place from another reader for too long."""


class Queue:
    def __init__(self, *, places: int, turns: int) -> None:
        self._places, self._turns = _Seats(places), _Seats(turns)
        # Making a reply's text needs the interpreter's lock, so a second thread would only take time from runs.
        self._encoder = CapacityLimiter(1)

    @property
    def waiting(self) -> int:
        """How many reads have no place yet."""
        return self._places.waiting

    @asynccontextmanager
    async def place(self) -> AsyncIterator["Place"]:
        async with self._places.one():
            yield Place(self)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._turns.one():
            yield

    async def encoded(self, pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
        """The pieces of one reply. The replies that are under way get one piece each in rotation."""
        while (piece := await to_thread.run_sync(next, pieces, None, limiter=self._encoder)) is not None:
            yield piece


class Place:
    """Keeps count of how long one client has made the server wait for it."""

    def __init__(self, queue: Queue) -> None:
        self._queue, self._allowed_seconds = queue, GRACE_SECONDS

    def moved(self, size: int) -> None:
        """Allow the client the time that so many bytes may take."""
        self._allowed_seconds += size / LEAST_BYTES_PER_SECOND

    async def wait_for_client(self, step: Callable[[], Awaitable[T]]) -> T:
        """Await a send or a receive. Raise `TooSlow` if the client's time is used up and another read waits."""
        task = asyncio.ensure_future(step())
        try:
            await asyncio.sleep(0)  # most steps end at once, and a busy server must not count against the client
            while not task.done():
                began = time.monotonic()
                await asyncio.wait([task], timeout=_LOOK_SECONDS)
                self._allowed_seconds -= time.monotonic() - began
                if not task.done() and self._allowed_seconds < 0 and self._queue.waiting:
                    raise TooSlow
            return task.result()
        finally:
            task.cancel()


class Queues:
    """Each kind of read has its own queue, so that slow kinds hold up no quick one."""

    def __init__(self) -> None:
        self.whole_tables = Queue(places=32, turns=4)  # and files
        self.regions = Queue(places=32, turns=4)
        self.whole_series = Queue(places=8, turns=1)
        self.region_series = Queue(places=8, turns=1)
        self.placings = Queue(places=4, turns=1)


class _Seats:
    """A semaphore that serves in order of arrival, and refuses when too many wait or one waits too long."""

    def __init__(self, count: int) -> None:
        self._free, self.waiting = asyncio.Semaphore(count), 0

    @asynccontextmanager
    async def one(self) -> AsyncIterator[None]:
        if self.waiting >= MAX_WAITING:
            raise Busy(_BUSY)
        self.waiting += 1
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                await self._free.acquire()
        except TimeoutError:
            raise Busy(_BUSY) from None
        finally:
            self.waiting -= 1
        try:
            yield
        finally:
            self._free.release()


class Busy(Unavailable):
    """A read was turned away. Its text names nothing of the store, so every caller may be told."""
