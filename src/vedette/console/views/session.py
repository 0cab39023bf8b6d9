"""Logging in and out."""

from fastapi import Response
from pydantic import BaseModel, Field

from vedette.console.access import ANYONE, VIEWER, Done, check_token, cookie_name, routers
from vedette.console.desk import Visit, Visiting
from vedette.knowledge.users import User

pages, api = routers("Session")


class Credentials(BaseModel):
    token: str = Field(max_length=200)


class Login(BaseModel):
    user: User
    write_key: str = Field(description="With the cookie, send this as `X-Write-Key` to write.")


@api.post("/session", openapi_extra=ANYONE)
def log_in(visit: Visiting, credentials: Credentials, response: Response) -> Login:
    """Exchange a token for a session cookie. Programs need none: they send the token itself."""
    request, logins = visit.request, visit.desk.logins
    user = check_token(visit, credentials.token)
    Visit(visit.desk, request, user, visit.now).note("log in")
    cookie, session = logins.begin(credentials.token)
    # Behind a proxy, only the browser's origin shows that the connection is encrypted.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(cookie_name(request), cookie, logins.lifetime, secure=secure, httponly=True)
    return Login(user=user, write_key=session.write_key)


@api.get("/session", openapi_extra=VIEWER)
def who_am_i(visit: Visiting) -> User:
    """The caller's name and role."""
    assert visit.user
    return visit.user


@api.delete("/session", openapi_extra=VIEWER)
def log_out(visit: Visiting, response: Response) -> Done:
    """End the session of the cookie that was sent."""
    name = cookie_name(visit.request)
    visit.desk.logins.end(visit.request.cookies.get(name, ""))
    response.delete_cookie(name)
    visit.note("log out")
    return Done(message="Logged out.")
