"""The routes that send published rows or files. Each request waits in one of the scheduler's queues."""

from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Message

from veilmark_scheduler.service.access import caller_of
from veilmark_scheduler.service.pieces import Pieces
from veilmark_scheduler.service.queues import Place, Queue, Queues, TooSlow
from veilmark_scheduler.service.routes.base import CheckedRoute, new_router


def queued_router(choose: Callable[[Queues, bool], Queue]) -> APIRouter:
    """A router for reads. `choose` gives their queue, and is told whether a request is for some regions only."""

    class QueuedRoute(CheckedRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            answer = super().get_route_handler()

            async def queued(request: Request) -> Response:
                caller = await caller_of(request)  # first, so that nobody takes a place without a token
                queue = choose(request.app.state.queues, "region" in request.query_params or bool(caller.regions))
                async with AsyncExitStack() as held:
                    place = await held.enter_async_context(queue.place())
                    request = await _with_body(request, place)
                    async with queue.turn():
                        if await request.is_disconnected():
                            raise _gone()
                        response = await answer(request)
                    if isinstance(response, Pieces):
                        response.keep(queue, place, held.pop_all())
                    return response

            return queued

    return new_router(QueuedRoute)


async def _with_body(request: Request, place: Place) -> Request:
    """The request with its body read, so that a slow upload holds no turn."""

    async def paced() -> Message:
        if is_read:
            return await request.receive()
        message = await place.wait_for_client(request.receive)
        place.moved(len(message.get("body", b"")))
        return message

    is_read, whole = False, Request(request.scope, paced)
    try:
        await whole.body()
    except (TooSlow, ClientDisconnect):
        raise _gone() from None
    is_read = True
    return whole


def _gone() -> HTTPException:
    return HTTPException(408, "the request did not arrive in time", {"Connection": "close"})
