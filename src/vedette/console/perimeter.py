"""What holds for every request, before any route: its host, its origin and the reply's headers."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vedette.console.access import READS

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Perimeter:
    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app = app
        self._names = {"localhost", "127.0.0.1", "::1", *names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        if scope["type"] == "http" and (objection := self._objection(scope)):
            app = JSONResponse({"detail": objection[1]}, objection[0])
        await app(scope, receive, with_headers)

    def _objection(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if _name_in(host) not in {*self._names, scope["server"][0]}:
            return 400, "The console is not known by this name. If it should be, set console.names."
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            return 400, "An address cannot hold a NUL."
        if scope["method"] not in READS:
            own = (None, f"https://{host}", f"{scope['scheme']}://{host}")
            site = headers.get("sec-fetch-site", "same-origin")
            if headers.get("origin") not in own or site != "same-origin":
                return 403, "Another site may not send requests to the console."
        return None


def _name_in(host: str) -> str | None:
    try:
        parts = urlsplit(f"//{host}")
        plain = parts.netloc == host and "@" not in host and parts.port != 0
    except ValueError:
        return None
    return parts.hostname if plain else None
