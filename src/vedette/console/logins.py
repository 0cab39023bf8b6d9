"""Tokens, the sessions made from them, and the limit on guessing."""

import math
import secrets
import threading
import time
from collections import OrderedDict, deque
from dataclasses import dataclass
from ipaddress import ip_network

from fastapi import HTTPException

from vedette.config.console import ConsoleSettings
from vedette.knowledge.database import Database
from vedette.knowledge.users import Role, User, digest_of, find_users, new_token

STARTER = "(owner)"  # not a name that a stored user can have
_MINUTE = 60
_MOST_CLIENTS = 10_000
_SESSIONS_EACH = 20


@dataclass(frozen=True, slots=True)
class Session:
    token_digest: str  # looked up at every request, so that removing a user takes effect at once
    write_key: str  # proves that a request comes from our own pages
    ends: float


class Throttle:
    """At most so many events a minute for each subject."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._events: OrderedDict[str, deque[float]] = OrderedDict()
        self._lock = threading.Lock()

    def wait(self, subject: str) -> int:
        """The seconds until another is allowed."""
        with self._lock:
            events = self._events.get(subject, deque())
            if len(events) < self._most:
                return 0
            return max(math.ceil(events[0] + _MINUTE - time.monotonic()), 0)

    def count(self, subject: str) -> None:
        with self._lock:
            self._events.setdefault(subject, deque(maxlen=self._most)).append(time.monotonic())
            self._events.move_to_end(subject)
            if len(self._events) > _MOST_CLIENTS:
                self._events.popitem(last=False)


class Logins:
    def __init__(self, settings: ConsoleSettings, database: Database) -> None:
        self.lifetime = int(settings.session_hours * 3600)
        self._database = database
        self._failures = Throttle(settings.login_attempts)
        self._sessions: dict[str, Session] = {}  # by the digest of the cookie
        self._lock = threading.Lock()
        self._starter: dict[str, User] = {}

    def starting_token(self) -> str | None:
        """While no administrator is stored, a token that makes one until the console stops."""
        with self._database.transaction() as connection:
            if any(user.role is Role.ADMINISTRATOR for user in find_users(connection)):
                return None
        token = new_token()
        self._starter = {digest_of(token): User(STARTER, Role.ADMINISTRATOR, time.time_ns())}
        return token

    def try_token(self, token: str, client: str) -> User | None:
        if ":" in client:  # one machine can have a whole /64
            client = str(ip_network((client.partition("%")[0], 64), strict=False))
        if seconds := self._failures.wait(client):
            message = f"Too many wrong tokens. Try again in {seconds} s."
            raise HTTPException(429, message, {"Retry-After": str(seconds)})
        if not (user := self.holder(digest_of(token))):
            self._failures.count(client)
        return user

    def holder(self, token_digest: str) -> User | None:
        if user := self._starter.get(token_digest):
            return user
        with self._database.transaction() as connection:
            return next(iter(find_users(connection, digest=token_digest)), None)

    def begin(self, token: str) -> tuple[str, Session]:
        """Give the cookie and the session of a token that has been tried."""
        cookie, now = secrets.token_urlsafe(32), time.time()
        session = Session(digest_of(token), secrets.token_urlsafe(32), now + self.lifetime)
        with self._lock:
            kept = {key: old for key, old in self._sessions.items() if old.ends > now}
            own = [key for key, old in kept.items() if old.token_digest == session.token_digest]
            for key in own[: 1 - _SESSIONS_EACH]:
                del kept[key]
            self._sessions = kept | {digest_of(cookie): session}
        return cookie, session

    def session(self, cookie: str) -> Session | None:
        session = self._sessions.get(digest_of(cookie))
        return session if session and session.ends > time.time() else None

    def end(self, cookie: str) -> None:
        with self._lock:
            self._sessions.pop(digest_of(cookie), None)
