"""What a route depends on: the scheduler, and a caller with a token."""

from fractions import Fraction
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBasic, HTTPBasicCredentials, HTTPBearer

from veilmark_scheduler.service.core import Scheduler
from veilmark_scheduler.service.tokens import Caller
from veilmark_store.spec.fields import decimal_text

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Basic = Annotated[
    HTTPBasicCredentials | None,
    Depends(HTTPBasic(auto_error=False, description="For browsers, on GET: any name, and the token as the password.")),
]


async def _scheduler(request: Request) -> Scheduler:
    scheduler: Scheduler = request.app.state.scheduler
    return scheduler


async def _reader(request: Request, bearer: Bearer, basic: Basic) -> Caller:
    return _caller(request, bearer.credentials if bearer else (basic.password or basic.username) if basic else "")


async def _triggerer(request: Request, bearer: Bearer) -> Caller:
    """No Basic here: a browser would send it along with another site's request."""
    caller = _caller(request, bearer.credentials if bearer else "")
    if not caller.may_trigger:
        raise HTTPException(403, "this token may only read")
    return caller


def _caller(request: Request, token: str) -> Caller:
    caller: Caller | None = request.app.state.tokens.caller(token)
    if caller is None:
        browsing = request.method == "GET" and "text/html" in request.headers.get("accept", "")
        challenge = 'Basic realm="Veilmark: the password is the token"' if browsing else "Bearer"
        raise HTTPException(401, "a valid token is required", {"WWW-Authenticate": challenge})
    return caller


def allowed_tier(caller: Caller, asked: Fraction | None) -> Fraction | None:
    if caller.tier is None:
        return asked
    if asked not in (None, caller.tier):
        raise held_to_tier(caller.tier)
    return caller.tier


def held_to_tier(tier: Fraction) -> HTTPException:
    return HTTPException(403, f"this token may only read the tier {decimal_text(tier)}")


Service = Annotated[Scheduler, Depends(_scheduler)]
Reader = Annotated[Caller, Depends(_reader)]
Triggerer = Annotated[Caller, Depends(_triggerer)]
