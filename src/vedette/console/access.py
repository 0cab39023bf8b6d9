"""Routes that know who may call them."""

import secrets
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel

from vedette.console.desk import Visit, visit_of
from vedette.console.logins import Throttle
from vedette.knowledge.users import Role, User

API = "/api/v1"
WRITE_KEY = "X-Write-Key"
READS = ("GET", "HEAD")
MAX_BODY = 64 << 10

# Each is a route's `openapi_extra`, so what is documented is what is enforced.
ANYONE: dict[str, Any] = {"x-role": "anyone", "security": []}
VIEWER, ANALYST, ADMINISTRATOR = ({"x-role": role.value} for role in Role)

Key = Annotated[int, Path(ge=0, lt=2**63)]

_recorded_refusals = Throttle(30)  # so that refusals cannot fill the disk


class Done(BaseModel):
    message: str


class Failure(BaseModel):
    detail: str


class Guarded(APIRoute):
    @property
    def role(self) -> str:
        return str((self.openapi_extra or {}).get("x-role", Role.ADMINISTRATOR))

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if self.role != "anyone":
                await run_in_threadpool(_admit, request, self.role)
            if self.body_field:
                length = request.headers.get("content-length")
                if length is None or "transfer-encoding" in request.headers:
                    raise HTTPException(411, "The request needs a Content-Length.")
                if int(length) > MAX_BODY:
                    raise HTTPException(413, f"A request may have {MAX_BODY >> 10} KiB at most.")
            return await handle(request)

        return guarded


def routers(subject: str) -> tuple[APIRouter, APIRouter]:
    """A subject's pages, and its part of the API."""
    failure: dict[str, Any] = {"model": Failure, "description": "Refused, and why"}
    return (
        APIRouter(route_class=Guarded, include_in_schema=False),
        APIRouter(route_class=Guarded, prefix=API, tags=[subject], responses={"4XX": failure}),
    )


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and one host may run several consoles."""
    return f"vedette-{request.scope['server'][1]}"


def check_token(visit: Visit, token: str) -> User:
    if user := visit.desk.logins.try_token(token, visit.client):
        return user
    _record_refusal(visit, "log in", "")
    raise HTTPException(401, "That token is not known.", {"WWW-Authenticate": "Bearer"})


def _admit(request: Request, role: str) -> None:
    user = request.state.user = _identify(visit_of(request))
    if not user.may(role):
        _record_refusal(visit_of(request), request.method, request.url.path)
        raise HTTPException(403, f"This needs the {role} role, and yours is {user.role}.")


def _identify(visit: Visit) -> User:
    request, logins = visit.request, visit.desk.logins
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return check_token(visit, token)
    session = logins.session(request.cookies.get(cookie_name(request), ""))
    if not session or not (user := logins.holder(session.token_digest)):
        raise HTTPException(401, "Log in, or send a bearer token.", {"WWW-Authenticate": "Bearer"})
    given = request.headers.get(WRITE_KEY, "").encode()
    if request.method not in READS and not secrets.compare_digest(
        given, session.write_key.encode()
    ):
        raise HTTPException(403, "The request lacks this session's write key. Log in again.")
    return user


def _record_refusal(visit: Visit, action: str, subject: str) -> None:
    if not _recorded_refusals.wait(visit.actor):
        _recorded_refusals.count(visit.actor)
        visit.note(action, subject, allowed=False)
