"""Who a route lets in. Each route under /v1 takes one of these as a parameter.

Triggerer  the trigger token
Operator   either token of the environment, and no customer's
Reading    any token that may read the release in the path; it hands out only the rows that the token may see
Anyone     any valid token; the route itself must leave out what the caller may not see
"""

from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBasic, HTTPBasicCredentials, HTTPBearer

from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.release_reader import ReleaseReader
from veilmark_scheduler.service.tokens import Caller
from veilmark_store.customer_tokens import SECRET
from veilmark_store.errors import Unavailable

_bearer = HTTPBearer(auto_error=False)
_basic = HTTPBasic(auto_error=False, description="For browsers, on GET: any name, and the token as the password.")
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
Basic = Annotated[HTTPBasicCredentials | None, Depends(_basic)]


async def caller_of(request: Request) -> Caller:
    """What `Anyone` gives, for code that runs before a route's parameters are filled in.

    The route checks the token again, since it may have been revoked while the request waited.
    """
    return await _anyone(request, await _bearer(request), await _basic(request))


async def _scheduler(request: Request) -> Scheduler:
    scheduler: Scheduler = request.app.state.scheduler
    return scheduler


async def _anyone(request: Request, bearer: Bearer, basic: Basic) -> Caller:
    """Basic counts on GET alone, since a browser would send it along with another site's form."""
    password = (basic.password or basic.username) if basic and request.method == "GET" else ""
    return await _caller(request, bearer.credentials if bearer else password)


Service = Annotated[Scheduler, Depends(_scheduler)]
Anyone = Annotated[Caller, Depends(_anyone)]


async def _operator(caller: Anyone) -> Caller:
    if caller.customer:
        raise HTTPException(403, "this token may only read published results; /v1/releases lists its releases")
    return caller


async def _triggerer(request: Request, bearer: Bearer) -> Caller:
    caller = await _caller(request, bearer.credentials if bearer else "")
    if not caller.may_trigger:
        raise HTTPException(403, "this token may only read")
    return caller


async def _reading(caller: Anyone, service: Service, name: str) -> ReleaseReader:
    return ReleaseReader(service, caller, name)


async def _caller(request: Request, token: str) -> Caller:
    caller: Caller | None = request.app.state.tokens.caller(token)
    if caller is None and SECRET.fullmatch(token):
        caller = await run_in_threadpool(_customer, request.app.state.scheduler, token)
    if caller is None:
        browsing = request.method == "GET" and "text/html" in request.headers.get("accept", "")
        challenge = 'Basic realm="Veilmark: the password is the token"' if browsing else "Bearer"
        raise HTTPException(401, "a valid token is required", {"WWW-Authenticate": challenge})
    request.state.is_operator = caller.customer is None
    return caller


def _customer(scheduler: Scheduler, secret: str) -> Caller | None:
    """The customer with this secret. The stores are read each time, so that a revocation holds at once."""
    away = None
    for watch in scheduler.watches():
        try:
            if token := watch.holder_of(secret):
                return Caller.of_customer(token.name, token.grant, watch.objects.url)
        except Unavailable as error:
            away = error
    if away:
        raise away
    return None


Operator = Annotated[Caller, Depends(_operator)]
Triggerer = Annotated[Caller, Depends(_triggerer)]
Reading = Annotated[ReleaseReader, Depends(_reading)]
