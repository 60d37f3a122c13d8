"""A reply that is sent in pieces, while its request keeps a place in a queue."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack

from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from veilmark_scheduler.service.queues import Place, Queue, TooSlow

log = logging.getLogger("veilmark.scheduler")


class Pieces(StreamingResponse):
    """A reply that is made piece by piece, as its client takes it. Only a queued route can send one."""

    def __init__(self, pieces: Iterator[bytes], media_type: str, headers: Mapping[str, str] | None) -> None:
        super().__init__((), media_type=media_type, headers=headers)
        self._pieces, self._held = pieces, AsyncExitStack()

    def keep(self, queue: Queue, place: Place, held: AsyncExitStack) -> None:
        """Take over the request's place, which `held` gives up once the reply has ended."""
        self.body_iterator, self._place, self._held = queue.encoded(self._pieces), place, held

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def paced(message: Message) -> None:
            await self._place.wait_for_client(lambda: send(message))
            self._place.moved(len(message.get("body", b"")))

        async with self._held:
            try:
                await super().__call__(scope, receive, paced)
            except* TooSlow:  # the server then closes the connection, and the client sees that the reply is cut short
                log.warning("reader_dropped")
