"""The list of incidents, and its export."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from pydantic_core import to_json

from vedette.console.access import VIEWER, routers
from vedette.console.desk import Visiting
from vedette.console.views.common import ROWS, entries_of
from vedette.console.views.filters import Filters, cursor
from vedette.knowledge.activity import sensor_origins
from vedette.knowledge.incidents import StoredIncident
from vedette.knowledge.search import search_incidents
from vedette.outputs.views.export import csv_lines

pages, api = routers("Incidents")

_EXPORTED_AT_ONCE = 2000


class Listing(Filters):
    limit: int = Field(ROWS, ge=1, le=1000)


class Export(Filters):
    format: Literal["csv", "jsonl"] = "csv"


@dataclass(frozen=True, slots=True)
class Incidents:
    incidents: list[StoredIncident]
    next: str | None  # give it as `after` for the next page
    total: int | None  # None if counting would take long


@api.get("/incidents", openapi_extra=VIEWER)
def list_incidents(visit: Visiting, filters: Annotated[Listing, Query()]) -> Incidents:
    """A page of the incidents that match. `total` is null where counting would take long."""
    search = filters.search(visit.desk.settings.network)
    with visit.reading() as connection:
        page = search_incidents(connection, search, filters.limit, filters.position)
    return Incidents(page.found, cursor(page.next), page.total)


@api.get("/incidents/export", openapi_extra=VIEWER, response_class=StreamingResponse)
def export_incidents(visit: Visiting, filters: Annotated[Export, Query()]) -> Response:
    """Every incident that matches, as CSV or as lines of JSON."""
    search = filters.search(visit.desk.settings.network)
    visit.note("export incidents", visit.request.url.query)

    def parts() -> Iterator[str | bytes]:
        after, first = filters.position, True
        while first or after:
            with visit.reading() as connection:  # short, so that a slow reader holds nothing up
                page = search_incidents(connection, search, _EXPORTED_AT_ONCE, after, count=False)
                entries = entries_of(visit, connection, page.found)
            if filters.format == "csv":
                yield csv_lines(entries, header=first)
            else:
                yield b"".join(to_json(stored) + b"\n" for stored in page.found)
            after, first = page.next, False

    kind = "text/csv" if filters.format == "csv" else "application/jsonl"
    saved = {"Content-Disposition": f'attachment; filename="incidents.{filters.format}"'}
    return StreamingResponse(parts(), headers=saved, media_type=kind)


@pages.get("/incidents", openapi_extra=VIEWER)
def incidents_page(visit: Visiting, filters: Annotated[Filters, Query()]) -> Response:
    search = filters.search(visit.desk.settings.network)
    with visit.reading() as connection:
        page = search_incidents(connection, search, ROWS, filters.position)
        entries, origins = entries_of(visit, connection, page.found), sensor_origins(connection)
    return visit.page(
        "incidents-page.html",
        filters=filters,
        entries=entries,
        total=page.total,
        next=cursor(page.next),
        sites=sorted({origin.site for origin in origins}),
        sensors=sorted({o.sensor for o in origins if filters.site in (None, o.site)}),
    )
