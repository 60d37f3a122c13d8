"""What all routes share: their paths, their common parameters, and the check of a query."""

import json
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute

from veilmark_scheduler.service.replies import Problem
from veilmark_store.errors import BadInput
from veilmark_store.published import Published
from veilmark_store.runs.events import Withdrawal
from veilmark_store.runs.identity import MAX_REVISION

RELEASE = "/v1/releases/{name}"
RUN = RELEASE + "/runs/{period}"
LATEST = RELEASE + "/latest"

Revision = Annotated[int | None, Query(ge=1, le=MAX_REVISION, description="By default, the newest.")]
Epsilon = Annotated[str | None, Query(description="One tier. By default, all that the token may read.")]
RegionOrCode = Annotated[str | None, Query(description="One region, by its name or by a code in it, such as a zip.")]
Level = Annotated[str | None, Query(description="One level, such as `state` or `region`. By default, all.")]

_PROBLEMS = {
    401: "No valid token.",
    403: "The token may not do that.",
    404: "No such release, run, statistic, tier, region or dataset.",
    422: "A name or a parameter cannot be used.",
    503: "The store does not answer, or there are too many readers. Try again.",
}


def new_router(route_class: type[APIRoute] | None = None) -> APIRouter:
    responses: dict[int | str, Any] = {
        code: {"model": Problem, "description": text} for code, text in _PROBLEMS.items()
    }
    return APIRouter(route_class=route_class or CheckedRoute, responses=responses)


class CheckedRoute(APIRoute):
    """No parameter is dropped in silence.

    A GET names those that it does not know, and still answers. Any other method refuses them, since a mistyped
    revision must not start or cancel another run than the one that was meant.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        answer = super().get_route_handler()

        async def checked(request: Request) -> Response:
            request.state.ignored_parameters = ignored = self._unknown_parameters(request)
            response = await answer(request)
            if ignored:
                _report_ignored(response, ignored)
            return response

        return checked

    def _unknown_parameters(self, request: Request) -> list[str]:
        operation = request.app.openapi()["paths"][self.path_format][request.method.lower()]
        known = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
        given = Counter(name for name, _ in set(request.query_params.multi_items()))
        if repeated := [name for name in known if given[name] > 1]:
            raise BadInput(f"the parameter {repeated[0]!r} is given more than once, but takes one value")
        unknown = sorted(name[:100] for name in given if name not in known)[:20]
        if unknown and request.method != "GET":
            raise BadInput(f"there is no parameter {unknown[0]!r}; this route takes {' and '.join(known) or 'none'}")
        return unknown


def _report_ignored(response: Response, ignored: list[str]) -> None:
    """Name the ignored parameters in a header, and in the body if it is a JSON object that is not streamed."""
    response.headers["Veilmark-Ignored-Parameters"] = ", ".join(quote(name, safe="") for name in ignored)
    if not isinstance(response, StreamingResponse) and response.headers.get("content-type") == "application/json":
        body = json.loads(bytes(response.body))
        if isinstance(body, dict):
            response.body = json.dumps(body | {"ignored_parameters": ignored}).encode()
            response.headers["Content-Length"] = str(len(response.body))


def run_headers(published: Published, withdrawal: Withdrawal | None) -> dict[str, str]:
    """Which run a file or a CSV is from, and whether it still stands."""
    headers = {"Veilmark-Run": str(published.run), "Veilmark-Status": "withdrawn" if withdrawal else "published"}
    return headers | ({"Veilmark-Withdrawal-Reason": quote(withdrawal.reason[:200])} if withdrawal else {})
