"""Storing incidents, exactly once however often they arrive, and finding them again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, delete, func, select, tuple_

from vedette.knowledge.database import decoding, insert_new, upsert
from vedette.knowledge.schema import Origin, incident_hosts, incidents, timelines
from vedette.records.addresses import Direction, Network
from vedette.records.incidents import Incident, IncidentEvent, Phase
from vedette.records.packets import address_halves
from vedette.records.taxonomy import Family

_CHUNK = 500


@dataclass(frozen=True, slots=True)
class StoredIncident:
    key: int  # unique in the database, whereas two sensors may give one attack the same id
    origin: Origin
    open: bool
    direction: Direction | None
    updated: int
    incident: Incident


@dataclass(frozen=True, slots=True)
class Moment:
    """An incident's totals at one of its events."""

    time: int
    phase: str
    subtype: str
    packets: int
    bytes: int
    attackers: int


@dataclass(frozen=True, slots=True)
class Query:
    """Every part that is set must match."""

    id: str | None = None  # or its first digits
    site: str | None = None
    sensor: str | None = None
    family: Family | None = None
    subtype: str | None = None
    severity: int | None = None  # this or worse
    open: bool | None = None
    direction: Direction | None = None
    since: int | None = None  # still going on at this time or later
    until: int | None = None  # begun by this time
    stored_after: int | None = None  # changed in the database since; for following it
    host: Network | None = None  # an attacker or a target
    attacker: Network | None = None
    target: Network | None = None


@cache
def incident_codec() -> TypeAdapter[Incident]:
    return TypeAdapter(Incident)


def record_events(
    connection: Connection,
    origin: Origin,
    events: Iterable[IncidentEvent],
    directions: Mapping[str, Direction],
    now: int,
) -> None:
    """Keep each incident's latest state. An event that comes twice or late changes nothing."""
    grouped: dict[str, list[IncidentEvent]] = {}
    for event in sorted(events, key=lambda event: (event.time, event.phase is Phase.END)):
        grouped.setdefault(event.incident.id, []).append(event)
    ids = sorted(grouped)  # concurrent writers then lock rows in the same order
    for first in range(0, len(ids), _CHUNK):
        chunk = {id: grouped[id] for id in ids[first : first + _CHUNK]}
        _record(connection, origin, chunk, directions, now)


def _record(
    connection: Connection,
    origin: Origin,
    grouped: dict[str, list[IncidentEvent]],
    directions: Mapping[str, Direction],
    now: int,
) -> None:
    rows = [_row(origin, events[-1], directions.get(id), now) for id, events in grouped.items()]
    insert = upsert(connection, incidents)
    new, old = insert.excluded, incidents.c
    statement = insert.on_conflict_do_update(
        index_elements=["id", "site", "sensor"],
        set_={name: new[name] for name in rows[0]},
        where=(new.updated > old.updated) | ((new.updated == old.updated) & (old.open | ~new.open)),
    )
    changed = dict(connection.execute(statement.returning(old.id, old.key), rows).all())
    keys = dict(changed)
    if late := grouped.keys() - keys.keys():
        known = select(old.id, old.key).where(origin.owns(incidents), old.id.in_(late))
        keys.update(connection.execute(known).all())

    connection.execute(
        delete(incident_hosts).where(incident_hosts.c.incident.in_(changed.values()))
    )
    hosts = [
        {"incident": key, "role": role, "address": _sortable(address)}
        for id, key in changed.items()
        for role, addresses in _roles(grouped[id][-1].incident)
        for address in addresses
    ]
    insert_new(connection, incident_hosts, hosts)
    moments = [
        origin.row(
            now,
            incident=keys[id],
            time=event.time,
            phase=event.phase.value,
            subtype=event.incident.subtype,
            packets=event.incident.packets,
            bytes=event.incident.bytes,
            attackers=event.incident.attacker_count,
        )
        for id, events in grouped.items()
        for event in events
    ]
    insert_new(connection, timelines, moments)


def find_incidents(
    connection: Connection,
    query: Query,
    *,
    limit: int | None = 100,
    after: StoredIncident | None = None,
) -> list[StoredIncident]:
    """The latest first. For the next page, give the last one of this page as `after`."""
    order = (incidents.c.start, incidents.c.key)
    conditions = conditions_of(query)
    if after:
        conditions.append(tuple_(*order) < (after.incident.start, after.key))
    # Sorting keys alone keeps the large bodies out of the sort.
    keys = select(incidents.c.key).where(*conditions)
    if limit is not None:
        keys = keys.order_by(*(column.desc() for column in order)).limit(limit)
    statement = select(incidents).where(incidents.c.key.in_(keys))
    found = map(stored_incident, connection.execute(statement))
    return sorted(found, key=lambda stored: (stored.incident.start, stored.key), reverse=True)


def count_incidents(connection: Connection, query: Query) -> int:
    counted = select(func.count()).select_from(incidents).where(*conditions_of(query))
    return connection.execute(counted).scalar_one()


def timeline(connection: Connection, key: int) -> list[Moment]:
    columns = [timelines.c[name] for name in Moment.__slots__]
    statement = select(*columns).where(timelines.c.incident == key)
    rows = connection.execute(statement.order_by(timelines.c.time, timelines.c.key))
    return [Moment(*row) for row in rows]


def conditions_of(query: Query) -> list[ColumnElement[bool]]:
    column = incidents.c
    exact = ("site", "sensor", "family", "subtype", "open", "direction")
    conditions = [column[n] == v for n in exact if (v := getattr(query, n)) is not None]
    if query.id is not None:
        conditions += [column.id >= query.id, column.id < query.id + "g"]
    if query.severity is not None:
        conditions.append(column.severity.in_(range(1, query.severity + 1)))
    if query.since is not None:
        conditions.append(column.end >= query.since)
    if query.until is not None:
        conditions.append(column.start <= query.until)
    if query.stored_after is not None:
        conditions.append(column.stored > query.stored_after)
    hosts = incident_hosts.c
    for role, prefix in (
        (None, query.host),
        ("attacker", query.attacker),
        ("target", query.target),
    ):
        if prefix is not None:
            low, high = _sortable(str(prefix[0])), _sortable(str(prefix[-1]))
            within = (
                hosts.address == low
                if low == high
                else (hosts.address >= low) & (hosts.address <= high)
            )
            involved = select(hosts.incident).where(within)
            conditions.append(
                column.key.in_(involved.where(hosts.role == role) if role else involved)
            )
    return conditions


def _row(origin: Origin, event: IncidentEvent, way: Direction | None, now: int) -> dict[str, Any]:
    incident = event.incident
    copied = ("id", "subtype", "start", "end", "packets", "severity", "confidence")
    return origin.row(
        now,
        **{name: getattr(incident, name) for name in copied},
        family=incident.family.value,
        source=incident.attackers[0].address,
        target=incident.targets[0],
        updated=event.time,
        open=event.phase is not Phase.END,
        direction=way and way.value,
        body=incident_codec().dump_json(incident).decode(),
    )


@decoding()
def stored_incident(row: Row[Any]) -> StoredIncident:
    direction = Direction(row.direction) if row.direction else None
    incident = incident_codec().validate_json(row.body)
    origin = Origin(row.site, row.sensor)
    return StoredIncident(row.key, origin, row.open, direction, row.updated, incident)


def _roles(incident: Incident) -> list[tuple[str, Iterable[str]]]:
    return [("attacker", [a.address for a in incident.attackers]), ("target", incident.targets)]


def _sortable(address: str) -> str:
    return "{:016x}{:016x}".format(*address_halves(address))
