"""What pages and programs need of the console itself: assets, the mark of change, the reference."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from pydantic import BaseModel

from vedette.console.access import ANYONE, VIEWER, routers
from vedette.console.desk import Visiting
from vedette.knowledge.activity import change_marks
from vedette.outputs.views.pages import STATIC

pages, api = routers("Console")

_OWN = Path(__file__).parents[1] / "static"
_STYLE = (STATIC / "base.css", STATIC / "views.css", _OWN / "console.css")
_SCRIPT = (STATIC / "views.js", _OWN / "live.js", _OWN / "actions.js", _OWN / "upload.js")


class Change(BaseModel):
    mark: str


@pages.get("/console.css", openapi_extra=ANYONE)
def style(request: Request) -> Response:
    return _asset(request, _STYLE, "text/css")


@pages.get("/console.js", openapi_extra=ANYONE)
def script(request: Request) -> Response:
    return _asset(request, _SCRIPT, "text/javascript")


@api.get("/changes", openapi_extra=VIEWER)
def changes(visit: Visiting) -> Change:
    """A mark that differs once incidents, blocks or risk have changed. It is cheap to poll."""
    with visit.reading() as connection:
        marks = change_marks(connection)
    scans = [job.progress for job in visit.desk.uploads.jobs()]
    return Change(mark=hashlib.sha256(ascii((marks, scans)).encode()).hexdigest()[:16])


@api.get("/openapi.json", openapi_extra=VIEWER)
def openapi(request: Request) -> dict[str, Any]:
    """This API, described in OpenAPI 3.1."""
    schema: dict[str, Any] = request.app.openapi()
    return schema


@pages.get("/api", openapi_extra=VIEWER)
def reference_page(visit: Visiting) -> Response:
    schema = visit.request.app.openapi()
    subjects: dict[str, list[dict[str, Any]]] = {}
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            name = body["schema"]["$ref"].rpartition("/")[2] if body else None
            fields = schema["components"]["schemas"][name]["properties"] if name else {}
            route = operation | {"method": method.upper(), "path": path, "fields": list(fields)}
            subjects.setdefault(operation["tags"][0], []).append(route)
    return visit.page("reference.html", subjects=subjects)


def _asset(request: Request, parts: tuple[Path, ...], kind: str) -> Response:
    content, tag = _bundle(parts)
    headers = {"ETag": tag, "Cache-Control": "no-cache"}
    if request.headers.get("if-none-match") == tag:
        return Response(None, 304, headers)
    return Response(content, 200, headers, kind)


@cache
def _bundle(parts: tuple[Path, ...]) -> tuple[bytes, str]:
    content = b"\n".join(path.read_bytes() for path in parts)
    return content, f'"{hashlib.sha256(content).hexdigest()[:16]}"'
