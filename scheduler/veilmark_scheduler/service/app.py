"""The HTTP server: limits, errors, and the routes that need no token."""

import asyncio
import logging
import re
import signal
import socket
from importlib.metadata import version

import uvicorn
from anyio import CapacityLimiter
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from veilmark_scheduler.service import pages, routes
from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.metrics import Metrics
from veilmark_scheduler.service.overview import overview, queue_of
from veilmark_scheduler.service.queues import Busy, Queues
from veilmark_scheduler.service.tokens import Tokens
from veilmark_store.errors import BadInput, Conflict, NotFound, Unavailable, VeilmarkError
from veilmark_store.logs import public_cause

log = logging.getLogger("veilmark.scheduler")

MAX_REQUEST_BYTES = 16 * 1024  # of the body, and again of the URL with the headers
MAX_PLACE_BYTES = 4 * 1024**2  # of a body of figures to place
_PLACE_PATH = re.compile(r"/v1/releases/[^/]+/(latest|runs/[^/]+)/place/[^/]+")
_RESERVED_THREADS = 16  # for starting and cancelling runs
_DEAF_SECONDS = 300
_CODES = {NotFound: 404, BadInput: 422, Conflict: 409, Unavailable: 503}
_NOT_JSON = "the body must be a JSON object, sent with Content-Type: application/json"
_HEADERS = [("X-Content-Type-Options", "nosniff"), ("Cache-Control", "no-store"), ("Referrer-Policy", "no-referrer")]


def serve(scheduler: Scheduler, tokens: Tokens, host: str, port: int) -> None:
    """Until SIGTERM or Ctrl-C."""
    config = uvicorn.Config(
        create_app(scheduler, tokens),
        log_config=None,
        access_log=False,
        server_header=False,
        headers=_HEADERS,
        lifespan="off",
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped, and this handler makes that a clean exit.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, server.handle_exit)
    with _listen(host, port) as listener:
        shown, port = f"[{host}]" if ":" in host else host, listener.getsockname()[1]
        scheduler.start(f"http://{socket.gethostname() if host in ('0.0.0.0', '::') else shown}:{port}")
        log.info("scheduler_ready", extra={"url": f"http://{shown}:{port}"})
        server.run([listener])
    scheduler.stop()
    log.info("scheduler_stopped")


def create_app(scheduler: Scheduler, tokens: Tokens) -> FastAPI:
    app = FastAPI(
        title="Veilmark",
        version=version("veilmark"),
        description="Start runs of the releases that this scheduler holds, and read what they published.",
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.scheduler, app.state.tokens = scheduler, tokens
    app.state.queues, app.state.reserved_threads = Queues(), CapacityLimiter(_RESERVED_THREADS)
    app.add_middleware(SizeLimit)
    for kind in (VeilmarkError, RequestValidationError, Exception):
        app.add_exception_handler(kind, _problem)
    for router in (*routes.ROUTERS, pages.router):
        app.include_router(router)

    @app.head("/healthz", include_in_schema=False)  # some load balancers ask so
    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """200 while the process serves requests."""
        return {"status": "ok"}

    # These two use threads of their own, since a store that hangs can tie up all of those that serve the routes.
    @app.head("/readyz", include_in_schema=False)
    @app.get("/readyz", responses={503: {"description": "The store or Redis does not answer."}})
    async def readiness(response: Response) -> dict[str, bool]:
        """200 while the store and Redis both answer."""
        parts = await asyncio.to_thread(_answering, scheduler)
        response.status_code = 200 if all(parts.values()) else 503
        return parts

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics."""
        return Response(await asyncio.to_thread(Metrics(scheduler).exposition), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


def _answering(scheduler: Scheduler) -> dict[str, bool]:
    return {"store": not overview(scheduler, fresh=False).store_troubles, "redis": queue_of(scheduler) is not None}


class SizeLimit:
    """Refuses a large request before any route acts on it, whether or not it states its length."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        head = len(scope["path"]) + len(scope["query_string"]) + sum(len(b"".join(each)) for each in scope["headers"])
        if head <= MAX_REQUEST_BYTES and _PLACE_PATH.fullmatch(scope["path"]):
            # Such a body is large, so it is read only once its sender has shown a token and has a place in the queue.
            await self._app(scope, _at_most(MAX_PLACE_BYTES, receive), send)
            return
        body, more, limit = b"", True, MAX_REQUEST_BYTES
        while more and max(head, len(body)) <= limit:
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body, more = body + message.get("body", b""), message.get("more_body", False)
        if max(head, len(body)) > limit:
            error = _too_large(limit)
            await JSONResponse({"detail": error.detail}, error.status_code, error.headers)(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, replay, send)


def _at_most(limit: int, receive: Receive) -> Receive:
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > limit:
            raise _too_large(limit)
        return message

    return counted


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"the request is over the limit of {limit // 1024} KiB", {"Connection": "close"})


async def _problem(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        problems = (
            _NOT_JSON if each["loc"] == ("body",) else f"{'.'.join(map(str, each['loc']))}: {each['msg']}"
            for each in error.errors()
        )
        return JSONResponse({"detail": "; ".join(problems).encode(errors="replace").decode()}, 422)
    code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), 500)
    if code == 500:
        log.error("request_failed", extra={"cause": public_cause(error)})
    # The cause of a fault may name the store or its keys, which are not a customer's business.
    is_told = code < 500 or isinstance(error, Busy) or getattr(request.state, "is_operator", False)
    body: dict[str, object] = {"detail": public_cause(error) if is_told else "the service cannot answer now"}
    if ignored := getattr(request.state, "ignored_parameters", None):
        body["ignored_parameters"] = ignored
    return JSONResponse(body, code, {"Retry-After": "5"} if code == 503 else None)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise VeilmarkError(f"cannot listen on {host}, port {port}: {cause}; choose another --port or --host") from None
    # asyncio sets this only on sockets of its own making. Without it, each reply on a kept connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A connection that is closed keeps its unsent bytes until its client takes them. This ends one that never does.
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 1000 * _DEAF_SECONDS)
    return listener
