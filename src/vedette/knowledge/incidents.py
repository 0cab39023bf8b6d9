"""Storing incidents, exactly once however often they arrive, and finding them again."""

import socket
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, delete, func, select, tuple_

from vedette.knowledge.bulk import add_rows, replace_rows
from vedette.knowledge.database import decoding
from vedette.knowledge.schema import Origin, incident_hosts, incidents, sensor_named, timelines
from vedette.records.addresses import Direction, Network
from vedette.records.incidents import Incident, IncidentEvent, Phase
from vedette.records.taxonomy import Family

_CHUNK = 2000

Seen = tuple[Origin, IncidentEvent, Direction | None]
_Name = tuple[str, str, str]  # an incident's id, site and sensor


@dataclass(frozen=True, slots=True)
class StoredIncident:
    key: int  # unique in the database, whereas two sensors may give one attack the same id
    origin: Origin
    open: bool
    direction: Direction | None
    updated: int
    incident: Incident

    def ended(self) -> IncidentEvent:
        """The event that ends it as it was last stored."""
        return IncidentEvent(Phase.END, self.updated, self.incident)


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
    sensor: str | None = None  # NAME or SITE/NAME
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
    seen = [(origin, event, directions.get(event.incident.id)) for event in events]
    record_seen(connection, seen, now)


def record_seen(connection: Connection, seen: Iterable[Seen], now: int) -> None:
    """Keep each incident's latest state. An event that comes twice or late changes nothing."""
    grouped: dict[_Name, list[Seen]] = {}
    for one in sorted(seen, key=lambda one: (one[1].time, one[1].phase is Phase.END)):
        grouped.setdefault((one[1].incident.id, one[0].site, one[0].sensor), []).append(one)
    names = sorted(grouped)  # concurrent writers then lock rows in the same order
    for first in range(0, len(names), _CHUNK):
        _record(connection, {name: grouped[name] for name in names[first : first + _CHUNK]}, now)


def _record(connection: Connection, grouped: dict[_Name, list[Seen]], now: int) -> None:
    column = incidents.c
    naming = (column.key, column.id, column.site, column.sensor)
    rows = [_row(*seen[-1], now) for seen in grouped.values()]
    written = replace_rows(connection, incidents, rows, _is_later, naming)
    changed: dict[Any, int] = {tuple(row[1:]): row.key for row in written}
    keys = dict(changed)
    if late := grouped.keys() - keys.keys():
        known = select(*naming).where(column.id.in_({name[0] for name in late}))
        keys.update((tuple(row[1:]), row.key) for row in connection.execute(known))

    _keep_hosts(connection, {key: grouped[name][-1][1].incident for name, key in changed.items()})
    moments = [
        origin.row(
            now,
            incident=keys[name],
            time=event.time,
            phase=event.phase.value,
            subtype=event.incident.subtype,
            packets=event.incident.packets,
            bytes=event.incident.bytes,
            attackers=event.incident.attacker_count,
        )
        for name, seen in grouped.items()
        for origin, event, _ in seen
    ]
    add_rows(connection, timelines, moments)


def _keep_hosts(connection: Connection, changed: dict[int, Incident]) -> None:
    """Most updates leave an incident's hosts as they were."""
    wanted = {
        (key, _sortable(address), role)
        for key, incident in changed.items()
        for role, addresses in _roles(incident)
        for address in addresses
    }
    column = incident_hosts.c
    known = select(column.incident, column.address, column.role).where(column.incident.in_(changed))
    held = set(map(tuple, connection.execute(known).all()))
    if shrunk := {key for key, _, _ in held - wanted}:
        connection.execute(delete(incident_hosts).where(column.incident.in_(shrunk)))
    rows = [
        {"incident": host[0], "address": host[1], "role": host[2]}
        for host in wanted
        if host not in held or host[0] in shrunk
    ]
    add_rows(connection, incident_hosts, rows)


def _is_later(new: Any, old: Any) -> Any:
    return (new.updated > old.updated) | ((new.updated == old.updated) & (old.open | ~new.open))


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
    phase = timelines.c.phase
    order = (timelines.c.time, phase != Phase.START.value, phase == Phase.END.value)
    rows = connection.execute(statement.order_by(*order))
    return [Moment(*row) for row in rows]


def conditions_of(query: Query) -> list[ColumnElement[bool]]:
    column = incidents.c
    exact = ("site", "family", "subtype", "open", "direction")
    conditions = [column[n] == v for n in exact if (v := getattr(query, n)) is not None]
    if query.sensor is not None:
        conditions.append(sensor_named(incidents, query.sensor))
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
            involved = select(hosts.incident).where(addresses_within(prefix))
            conditions.append(
                column.key.in_(involved.where(hosts.role == role) if role else involved)
            )
    return conditions


def addresses_within(prefix: Network) -> ColumnElement[bool]:
    address = incident_hosts.c.address
    low, high = _sortable(str(prefix[0])), _sortable(str(prefix[-1]))
    return address == low if low == high else (address >= low) & (address <= high)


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
    mapped = address if ":" in address else f"::ffff:{address}"
    return socket.inet_pton(socket.AF_INET6, mapped.partition("%")[0]).hex()
