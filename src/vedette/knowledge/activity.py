"""What has been going on, in the summaries that a live view asks for again and again."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from vedette.knowledge.attacks import attack_parts
from vedette.knowledge.audit import audit
from vedette.knowledge.database import decoding
from vedette.knowledge.members import members
from vedette.knowledge.schema import Origin, blocks, incidents, resources, responses, risk, sensors
from vedette.knowledge.standings import standings
from vedette.knowledge.state import status_codec
from vedette.records.health import Status
from vedette.records.times import SECOND
from vedette.risk import Level

_LONGEST_STRETCH = 60 * SECOND  # of a live sensor


@dataclass(frozen=True, slots=True)
class Heartbeat:
    origin: Origin
    heard: int  # on the database's side, so that a sensor's wrong clock hides nothing
    status: Status


def change_marks(connection: Connection) -> tuple[int, ...]:
    """Numbers that differ whenever something worth showing was stored. Each is an index's end."""
    columns = (incidents.c.stored, incidents.c.key, blocks.c.stored, responses.c.key)
    columns += (standings.c.stored, audit.c.key)  # type: ignore[assignment]
    ends = select(*(select(func.max(column)).scalar_subquery() for column in columns))
    return tuple(end or 0 for end in connection.execute(ends).one())


@decoding()
def heartbeats(connection: Connection, origin: Origin | None = None) -> list[Heartbeat]:
    statement = select(sensors).where(origin.owns(sensors)) if origin else select(sensors)
    return [
        Heartbeat(
            Origin(row.site, row.sensor), row.stored, status_codec().validate_json(row.status)
        )
        for row in connection.execute(statement.order_by(sensors.c.site, sensors.c.sensor))
    ]


def enrolments(connection: Connection) -> dict[Origin, bool]:
    """Whether each sensor that a centre has enrolled is revoked."""
    rows = connection.execute(select(members.c.site, members.c.sensor, members.c.revoked))
    return {Origin(site, sensor): revoked is not None for site, sensor, revoked in rows}


def other_sightings(connection: Connection, origin: Origin, id: str, limit: int) -> list[int]:
    """The keys of other sensors' incidents that a centre takes for the same attack."""
    part = attack_parts.c
    own = origin.owns(attack_parts) & (part.incident == id)
    attack = connection.scalar(select(part.attack).where(own))
    same = [part.incident == incidents.c.id, *(part[n] == incidents.c[n] for n in Origin.__slots__)]
    others = select(incidents.c.key).where(*same, part.attack == attack, ~own)
    return list(connection.scalars(others.order_by(part.key).limit(limit))) if attack else []


def sensor_origins(connection: Connection) -> list[Origin]:
    names = (sensors.c.site, sensors.c.sensor)
    return [Origin(*row) for row in connection.execute(select(*names).order_by(*names))]


def traffic_stretches(
    connection: Connection, start: int, end: int, width: int, origin: Origin | None = None
) -> list[tuple[int, int, int]]:
    """Stretches of traffic as start, end and packets. Those that end within `width` are joined."""
    column = resources.c
    mine = [origin.owns(resources)] if origin else []
    # A stretch is filed under its end, and one from a scanned file can be long.
    later = select(column.time).where(column.time >= end, *mine).order_by(column.time).limit(1)
    last = connection.scalar(later) or end
    began = func.min(column.time - column.span * SECOND)
    statement = select(began, func.max(column.time), func.sum(column.packets))
    statement = statement.where(column.time.between(start, last + _LONGEST_STRETCH), *mine)
    rows = connection.execute(statement.group_by(column.time // width))
    return [(int(first), last, int(packets)) for first, last, packets in rows]


def recorded_span(connection: Connection) -> tuple[int, int] | None:
    """From the start of the first stretch of traffic to the end of the last."""
    column = resources.c
    first = connection.execute(
        select(column.time, column.span).order_by(column.time).limit(1)
    ).first()
    last = connection.scalar(select(func.max(column.time)))
    return (first.time - int(first.span * SECOND), last) if first else None


def network_risk(
    connection: Connection, origin: Origin, start: int, end: int
) -> list[tuple[int, float]]:
    """The changes in a span, after the one that was in force when it began."""
    column = risk.c
    statement = select(column.time, column.value).where(
        origin.owns(risk), column.level == Level.NETWORK.value, column.name == "network"
    )
    before = statement.where(column.time < start).order_by(column.time.desc()).limit(1)
    within = statement.where(column.time.between(start, end)).order_by(column.time)
    return [(time, value) for part in (before, within) for time, value in connection.execute(part)]


def count_standings(connection: Connection, origin: Origin) -> Counter[tuple[Level, str]]:
    """How many scores of each level there are under each parent."""
    column = standings.c
    statement = select(column.level, column.parent, func.count()).where(origin.owns(standings))
    rows = connection.execute(statement.group_by(column.level, column.parent))
    return Counter({(Level(level), parent): count for level, parent, count in rows})


def count_active_blocks(connection: Connection, now: int) -> tuple[int, int]:
    """All of them, and those that are enforced."""
    counts = select(func.count(), func.count().filter(blocks.c.enforced))
    counts = counts.where(blocks.c.expires > now, blocks.c.lifted.is_(None))
    active, enforced = connection.execute(counts).one()
    return active, enforced
