"""Records to a web server. The URL may hold a secret, so no message repeats it."""

from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from vedette import __version__
from vedette.errors import RefusedError, VedetteError

_TIMEOUT = 5
# These are about the record itself. Any other failure may pass, once someone has mended the server.
_HOPELESS = {
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
}


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would turn the POST into a GET, and hand the token to another server."""

    def redirect_request(self, *_: object) -> None:
        return None


class Webhook:
    def __init__(self, url: str, token: str | None) -> None:
        self._url = url
        self._opener = build_opener(_NoRedirects)
        self._headers = {"Content-Type": "application/json", "User-Agent": f"vedette/{__version__}"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    def post(self, body: str, key: str) -> None:
        """`key` is the same each time that one record is tried."""
        request = Request(self._url, body.encode(), {**self._headers, "Idempotency-Key": key})
        try:
            self._opener.open(request, timeout=_TIMEOUT).close()
        except HTTPError as error:
            error.close()
            kind = RefusedError if error.code in _HOPELESS else VedetteError
            raise kind(f"the server answered {error.code}") from None
        except HTTPException:
            raise VedetteError("the server gave no HTTP answer") from None
        except OSError as error:
            raise VedetteError(f"cannot reach it: {getattr(error, 'reason', error)}") from None
