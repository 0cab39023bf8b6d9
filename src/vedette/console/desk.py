"""What every route works with."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from vedette.config import Settings
from vedette.console.logins import Logins
from vedette.console.slow import SlowAnswers
from vedette.console.uploads import Uploads
from vedette.knowledge.audit import Deed, expire_refusals, record_deed
from vedette.knowledge.database import Database
from vedette.knowledge.users import User
from vedette.outputs.views.charts import Axis, Plot
from vedette.outputs.views.entries import asset_names
from vedette.outputs.views.pages import environment
from vedette.records.times import DAY
from vedette.records.wording import duration_text
from vedette.risk import RiskModel


class Desk:
    """What lasts as long as the console runs."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database = settings, database
        self.risk_model = RiskModel(settings)
        self.name_of = asset_names(settings.network)
        self.logins = Logins(settings.console, database)
        self.uploads = Uploads(settings)
        self.pages = environment(Path(__file__).with_name("templates"))
        # Unlike `urlencode`, `segment` cannot add to a path: a sensor chooses its blocks' ids.
        self.pages.filters.update(age=_age, segment=partial(quote, safe=""))
        self.pages.globals.update(zip=zip)
        self.traffic: SlowAnswers[tuple[Axis, Plot]] = SlowAnswers()


@dataclass(frozen=True, slots=True)
class Visit:
    """One request."""

    desk: Desk
    request: Request
    user: User | None
    now: int

    @property
    def actor(self) -> str:
        return self.user.name if self.user else ""

    @property
    def client(self) -> str:
        return self.request.client.host if self.request.client else ""

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.desk.database.transaction() as connection:
            yield connection

    @contextmanager
    def acting(self, action: str, subject: str = "") -> Iterator[Connection]:
        """The only way to write, so that nothing is done without its line in the audit trail."""
        with self.desk.database.transaction(write=True) as connection:
            yield connection
            self._record(connection, action, subject, allowed=True)

    def note(self, action: str, subject: str = "", *, allowed: bool = True) -> None:
        """Record something that changes nothing else in the database."""
        with self.desk.database.transaction(write=True) as connection:
            self._record(connection, action, subject, allowed=allowed)

    def page(self, template: str, code: int = 200, /, **facts: object) -> HTMLResponse:
        page = self.desk.pages.get_template(template)
        shared = {"user": self.user, "now": self.now, "url": self.request.url}
        text = page.render(shared, settings=self.desk.settings.console, link=self.link, **facts)
        return HTMLResponse(text.encode(errors="replace"), code)

    def link(self, path: str = "", **changes: object) -> str:
        """This page's address with other parameters, back at its first rows."""
        url = self.request.url.remove_query_params(["after", "page", *changes])
        url = url.include_query_params(**{k: v for k, v in changes.items() if v is not None})
        return (path or url.path) + f"?{url.query}" * bool(url.query)

    def _record(self, connection: Connection, action: str, subject: str, *, allowed: bool) -> None:
        record_deed(connection, Deed(self.now, self.actor, self.client, action, subject, allowed))
        knowledge = self.desk.settings.knowledge
        if not knowledge.archive:
            expire_refusals(connection, self.now - int(knowledge.incident_days * DAY))


def visit_of(request: Request) -> Visit:
    user = getattr(request.state, "user", None)
    return Visit(request.app.state.desk, request, user, time.time_ns())


async def _visit(request: Request) -> Visit:
    return visit_of(request)


Visiting = Annotated[Visit, Depends(_visit)]


def _age(nanoseconds: int) -> str:
    return duration_text(max(round(nanoseconds, -9), 10**9))
