"""One incident in full, and what an analyst can do about it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated

import numpy as np
from fastapi import HTTPException, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from vedette.console.access import ANALYST, VIEWER, Done, Key, routers
from vedette.console.desk import Visit, Visiting
from vedette.console.views.blocks import BlockState, lift, when_obeyed, with_orders
from vedette.console.views.common import axis_over, entries_of, traffic_plot
from vedette.console.views.sensors import is_watching
from vedette.knowledge import incidents, responses, verdicts
from vedette.knowledge.activity import other_sightings
from vedette.knowledge.incidents import Moment, StoredIncident
from vedette.knowledge.schema import ANY
from vedette.knowledge.search import incidents_by_key
from vedette.knowledge.silences import find_silences
from vedette.outputs.views.charts import Axis, Figure, Plot
from vedette.outputs.views.entries import Milestone, milestones, response_milestone
from vedette.records import responses as records
from vedette.records.incidents import Standing
from vedette.records.packets import SECOND
from vedette.records.taxonomy import SUBTYPES, Family
from vedette.records.verdicts import Ruling, Silence, Verdict
from vedette.records.wording import counted

pages, api = routers("Incidents")

_COLUMNS = 80
_MOST_STEPS = 12  # of each kind, in a timeline


@dataclass(frozen=True, slots=True)
class Dossier:
    stored: StoredIncident
    timeline: list[Moment]
    blocks: list[BlockState]
    responses: list[records.Response]
    verdict: Verdict | None
    silence: Silence | None  # the one that its verdict began, while it holds
    block_ordered: bool  # and the sensor has not yet answered
    unblockable: str  # why no block can be ordered; empty if one can


class Judgement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    attack: bool = Field(description="False lifts its blocks and silences the same behaviour.")
    family: Family | None = Field(None, description="What it really was, if it was misnamed.")
    note: str = Field("", max_length=verdicts.MAX_NOTE)


@api.get("/incidents/{key}", openapi_extra=VIEWER)
def get_incident(visit: Visiting, key: Key) -> Dossier:
    """An incident with its timeline, its blocks and its verdict."""
    with visit.reading() as connection:
        return _read(connection, key, visit.now)


@api.put("/incidents/{key}/verdict", openapi_extra=ANALYST)
def give_verdict(visit: Visiting, key: Key, judgement: Judgement) -> Done:
    """Say whether it was an attack, in place of any earlier verdict."""
    stored, true = _find(visit, key), judgement.attack
    action = "confirm incident" if true else "call incident false"
    with visit.acting(action, _name(stored)) as connection:
        family, note, learning = judgement.family, judgement.note, visit.desk.settings.learning
        done = verdicts.give_verdict(
            connection, stored, true, family, note, visit.actor, visit.now, learning
        )
        when = when_obeyed(connection, stored.origin, visit.now)
    if true:
        return Done(message="Confirmed as an attack.")
    lifting = f" Lifting {counted(len(done.lifted), 'block')}{when}." * bool(done.lifted)
    return Done(message=f"Marked as a false alarm, and silenced.{lifting}")


@api.delete("/incidents/{key}/verdict", openapi_extra=ANALYST)
def withdraw_verdict(visit: Visiting, key: Key) -> Done:
    """Take a verdict back, and end its silence."""
    with visit.acting("withdraw verdict", _name(_find(visit, key))) as connection:
        if not (verdict := verdicts.verdicts_on(connection, [key]).get(key)):
            raise HTTPException(404, "This incident has no verdict.")
        verdicts.withdraw_verdict(connection, verdict.key, visit.actor)
    return Done(message="The verdict is withdrawn.")


@api.post("/incidents/{key}/blocks", openapi_extra=ANALYST, status_code=202)
def block_attackers(visit: Visiting, key: Key) -> Done:
    """Ask its sensor to block its proven attackers. The sensor's rules of safety still hold."""
    stored = _find(visit, key)
    with visit.acting("block", _name(stored)) as connection:
        dossier = _read(connection, key, visit.now)
        if dossier.unblockable:
            raise HTTPException(409, dossier.unblockable)
        if not dossier.block_ordered:
            responses.order_block(
                connection, stored.origin, stored.incident.id, visit.actor, visit.now
            )
        return Done(message=f"Blocking{when_obeyed(connection, stored.origin, visit.now)}.")


@api.delete("/incidents/{key}/blocks", openapi_extra=ANALYST, status_code=202)
def unblock_attackers(visit: Visiting, key: Key) -> Done:
    """Ask its sensor to lift all of its blocks."""
    stored = _find(visit, key)
    with visit.acting("unblock", _name(stored)) as connection:
        found = responses.find_blocks(
            connection, stored.origin, active_at=visit.now, incident=stored.incident.id
        )
        return lift(visit, connection, stored.origin, [block.id for _, block in found])


@pages.get("/incidents/{key}", openapi_extra=VIEWER)
def incident_page(visit: Visiting, key: Key) -> Response:
    with visit.reading() as connection:
        dossier = _read(connection, key, visit.now)
        stored, incident = dossier.stored, dossier.stored.incident
        (entry,) = entries_of(visit, connection, [stored])
        margin = max((incident.end - incident.start) // 2, 120 * SECOND)
        end = max(min(incident.end + margin, visit.now), incident.end)
        axis = axis_over(incident.start - margin, end, _COLUMNS)
        around = replace(
            traffic_plot(connection, axis, stored.origin), title="All packets a second"
        )
        watching = is_watching(connection, stored.origin, visit.now)
        keys = other_sightings(connection, stored.origin, incident.id, _MOST_STEPS)
        sightings = entries_of(visit, connection, incidents_by_key(connection, keys))
    plots = [_own_traffic(dossier, axis), *([around] if around.peak else [])]
    return visit.page(
        "incident-page.html",
        dossier=dossier,
        entry=entry,
        chart=Figure(axis, plots, [entry]),
        steps=milestones(entry, _happenings(dossier)),
        watching=watching,
        sightings=sightings,
        silence_days=visit.desk.settings.learning.silence_days,
    )


@pages.get("/incident", openapi_extra=VIEWER)
def incident_by_id(
    visit: Visiting, id: Annotated[str, Query(pattern="^[0-9a-f]{4,12}$")], site: str | None = None
) -> Response:
    """For links that know only an id, which several sensors may share."""
    with visit.reading() as connection:
        found = incidents.find_incidents(connection, incidents.Query(id=id), limit=100)
    keys = [stored.key for stored in found if site in (None, stored.origin.site)]
    return RedirectResponse(f"/incidents/{keys[0]}" if len(keys) == 1 else f"/incidents?q={id}")


def _find(visit: Visit, key: int) -> StoredIncident:
    with visit.reading() as connection:
        return _stored(connection, key)


def _stored(connection: Connection, key: int) -> StoredIncident:
    if found := incidents_by_key(connection, [key]):
        return found[0]
    raise HTTPException(404, "There is no such incident. It may have aged out.")


def _name(stored: StoredIncident) -> str:
    return f"{stored.incident.id} of {stored.origin.site}/{stored.origin.sensor}"


def _read(connection: Connection, key: int, now: int) -> Dossier:
    stored = _stored(connection, key)
    origin, id = stored.origin, stored.incident.id
    silences = find_silences(connection, site=origin.site, incident=id, active_at=now)
    orders = responses.pending_orders(connection, origin)
    verdict = verdicts.verdicts_on(connection, [key]).get(key)
    return Dossier(
        stored=stored,
        timeline=incidents.timeline(connection, key),
        blocks=with_orders(connection, responses.find_blocks(connection, origin, incident=id), now),
        responses=responses.responses_to(connection, origin, id),
        verdict=verdict,
        silence=next(iter(silences), None),
        block_ordered=any((order.action, order.subject) == ("block", id) for order in orders),
        unblockable=_why_unblockable(connection, stored, verdict, now),
    )


def _why_unblockable(
    connection: Connection, stored: StoredIncident, verdict: Verdict | None, now: int
) -> str:
    if stored.origin.sensor == ANY:
        return "The centre pieced this together, so no one sensor can block it."
    if verdict and verdict.ruling is Ruling.FALSE:
        return "It was called a false alarm. Withdraw that to block it."
    if not any(attacker.standing is Standing.PROVEN for attacker in stored.incident.attackers):
        return "No source is proven, so a block could hit someone innocent."
    # An order left for later would strike long after anyone meant it to.
    return "" if is_watching(connection, stored.origin, now) else "Its sensor is not running."


def _own_traffic(dossier: Dossier, axis: Axis) -> Plot:
    incident = dossier.stored.incident
    during = [m for m in dossier.timeline if incident.start < m.time < incident.end]
    times = [incident.start, *(m.time for m in during), max(incident.end, incident.start + 1)]
    totals = np.maximum.accumulate([0, *(m.packets for m in during), incident.packets])
    edges = np.arange(axis.columns + 1) * float(axis.width)
    counts = np.diff(np.interp(edges, [time - axis.start for time in times], totals))
    # What an open incident does after its latest packet is not known yet.
    known = np.diff(np.minimum(edges, times[-1] - axis.start) if dossier.stored.open else edges)
    rates = [float(n * SECOND / t) if t else None for n, t in zip(counts, known, strict=True)]
    return Plot("traffic", "Its packets a second", rates)


def _happenings(dossier: Dossier) -> list[Milestone]:
    renamings = [
        Milestone(later.time, "Renamed", f"to {SUBTYPES[later.subtype].title}")
        for earlier, later in pairwise(dossier.timeline)
        if earlier.subtype != later.subtype
    ]
    steps = renamings[-_MOST_STEPS:]
    together: dict[tuple[int, str, str], list[records.Response]] = {}
    for response in dossier.responses:
        when = response.time // (10 * SECOND)
        together.setdefault((when, response.action, response.actor), []).append(response)
    for first, *others in list(together.values())[-_MOST_STEPS:]:
        step = response_milestone(first)
        steps.append(
            replace(step, detail=step.detail + f", and {len(others):,} more" * bool(others))
        )
    if verdict := dossier.verdict:
        what = "Confirmed" if verdict.ruling is Ruling.TRUE else "Called a false alarm"
        steps.append(Milestone(verdict.time, f"{what} by {verdict.actor}"))
    return steps
