"""Blocks, and the silences that false verdicts began."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fastapi import HTTPException, Response
from sqlalchemy import Connection

from vedette.console.access import ANALYST, VIEWER, Done, Key, routers
from vedette.console.desk import Visit, Visiting
from vedette.console.views.common import ROWS, PageNumber
from vedette.console.views.sensors import is_watching
from vedette.knowledge import silences
from vedette.knowledge.activity import count_active_blocks
from vedette.knowledge.responses import find_blocks, order_lift, pending_orders
from vedette.knowledge.schema import Origin
from vedette.records.responses import Block
from vedette.records.verdicts import Silence
from vedette.records.wording import counted

pages, api = routers("Blocks")

Shown = Literal["active", "all"]


@dataclass(frozen=True, slots=True)
class BlockState:
    site: str
    sensor: str
    state: str  # "enforced", "decided", "lifting", "lifted" or "expired"
    block: Block

    @property
    def liftable(self) -> bool:
        return self.state in ("enforced", "decided")


def with_orders(
    connection: Connection, found: Sequence[tuple[Origin, Block]], now: int
) -> list[BlockState]:
    """A block is `lifting` from the order until its sensor says that it has obeyed."""
    ordered = {
        (origin, order.subject)
        for origin in {origin for origin, _ in found}
        for order in pending_orders(connection, origin)
    }
    states = []
    for origin, block in found:
        state = block.state(now)
        if state in ("enforced", "decided") and (origin, block.id) in ordered:
            state = "lifting"
        states.append(BlockState(origin.site, origin.sensor, state, block))
    return states


def when_obeyed(connection: Connection, origin: Origin, now: int) -> str:
    return " now" if is_watching(connection, origin, now) else " as soon as the sensor is back"


def lift(visit: Visit, connection: Connection, origin: Origin, ids: Sequence[str]) -> Done:
    if not ids:
        raise HTTPException(409, "There is no active block to lift.")
    order_lift(connection, origin, ids, visit.actor, visit.now)
    when = when_obeyed(connection, origin, visit.now)
    return Done(message=f"Lifting {counted(len(ids), 'block')}{when}.")


@api.get("/blocks", openapi_extra=VIEWER)
def list_blocks(visit: Visiting, show: Shown = "active", page: PageNumber = 1) -> list[BlockState]:
    """The latest first, 50 to a page. A block that is only `decided` stops no traffic."""
    return _read(visit, show, page)[:ROWS]


@api.delete("/blocks/{site}/{sensor}/{id}", openapi_extra=ANALYST, status_code=202)
def lift_block(visit: Visiting, site: str, sensor: str, id: str) -> Done:
    """Ask a sensor to lift one block."""
    origin = Origin(site, sensor)
    with visit.reading() as connection:
        found = [block for _, block in find_blocks(connection, origin, id=id)]
    if not found:
        raise HTTPException(404, "There is no such block.")
    active = [b.id for b in found if b.lifted is None and b.expires > visit.now]
    with visit.acting("unblock", f"{found[0].rule} at {site}/{sensor}") as connection:
        return lift(visit, connection, origin, active)


@api.get("/silences", openapi_extra=VIEWER)
def list_silences(visit: Visiting) -> list[Silence]:
    """The behaviour that false verdicts are holding back, the latest first."""
    with visit.reading() as connection:
        return silences.find_silences(connection, active_at=visit.now)


@api.delete("/silences/{key}", openapi_extra=ANALYST)
def revoke_silence(visit: Visiting, key: Key) -> Done:
    """Let the behaviour alert again."""
    with visit.acting("revoke silence", str(key)) as connection:
        silences.revoke_silence(connection, key, visit.actor, visit.now)
    return Done(message="That behaviour will alert again.")


@pages.get("/blocks", openapi_extra=VIEWER)
def blocks_page(visit: Visiting, show: Shown = "active", page: PageNumber = 1) -> Response:
    blocks = _read(visit, show, page)
    with visit.reading() as connection:
        active, _ = count_active_blocks(connection, visit.now)
    return visit.page(
        "blocks.html",
        blocks=blocks[:ROWS],
        active=active,
        show=show,
        page=page,
        more=len(blocks) > ROWS,
        name_of=visit.desk.name_of,
    )


@pages.get("/silences", openapi_extra=VIEWER)
def silences_page(visit: Visiting, page: PageNumber = 1) -> Response:
    with visit.reading() as connection:
        found = silences.find_silences(connection, active_at=visit.now, limit=page * ROWS + 1)
    shown = found[(page - 1) * ROWS : page * ROWS]
    return visit.page("silences.html", silences=shown, page=page, more=len(found) > page * ROWS)


def _read(visit: Visit, show: Shown, page: int) -> list[BlockState]:
    """One more than a page."""
    active_at = visit.now if show == "active" else None
    with visit.reading() as connection:
        found = find_blocks(
            connection, active_at=active_at, limit=ROWS + 1, offset=(page - 1) * ROWS
        )
        return with_orders(connection, found, visit.now)
