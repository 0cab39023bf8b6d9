"""The application: its routes, and how it says that something went wrong."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from vedette import __version__
from vedette.console.access import API
from vedette.console.desk import Desk, visit_of
from vedette.console.perimeter import Perimeter
from vedette.console.views import ROUTERS
from vedette.errors import VedetteError, explain
from vedette.knowledge.database import UnavailableError
from vedette.records.wording import printable

_DESCRIPTION = (
    "Send a user's token as `Authorization: Bearer TOKEN`. `x-role` is the least role that may "
    "call a route. Times are nanoseconds since 1970, in UTC."
)


class _Console(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"token": []}]}


def make_app(desk: Desk) -> ASGIApp:
    app = _Console(
        title="Vedette",
        version=__version__,
        description=_DESCRIPTION,
        openapi_url=None,
        redirect_slashes=False,
        telemetry={"auto_configure": False},  # searches name hosts: no OTEL_ variable exports them
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.desk = desk
    for router in ROUTERS:
        app.include_router(router)
    for kind in (HTTPException, RequestValidationError, VedetteError, OSError, Exception):
        app.add_exception_handler(kind, _failed)
    settings = desk.settings.console
    return Perimeter(app, [settings.host, *settings.names])


def _failed(request: Request, error: Exception) -> Response:
    headers: Mapping[str, str] = {}
    match error:
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers or {}
        case RequestValidationError():
            status, detail = 422, "; ".join(map(_describe, error.errors()))
        case UnavailableError() | OSError():
            status, detail = 503, explain(error)
        case VedetteError():
            status, detail = 409, str(error)
        case _:
            status, detail = 500, "The console failed. Its standard error says how."
    visit = visit_of(request)
    if isinstance(error, VedetteError | OSError) and not visit.user:
        # The cause may name files and servers.
        status, detail = 503, "The knowledge base cannot be used, so nobody can be recognised."
    if request.url.path.startswith(API):
        return JSONResponse({"detail": detail}, status, headers)
    template = "login.html" if status == 401 else "failure.html"
    page = visit.page(template, status, status=HTTPStatus(status), detail=detail)
    page.headers.update(headers)
    return page


def _describe(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "json_invalid":
        return f"the body is not JSON: see character {fault['loc'][-1]}"
    place = ".".join(map(str, fault["loc"][1:] or fault["loc"]))
    return printable(f"{place}: {fault['msg'].removeprefix('Value error, ')}")
