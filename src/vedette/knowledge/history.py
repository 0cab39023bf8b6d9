"""Storing what changes over time: risk, resource use and sensors' heartbeats."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, select

from vedette.knowledge.bulk import add_rows, replace_rows
from vedette.knowledge.database import decoding
from vedette.knowledge.schema import Origin, resources, risk, sensor_named, sensors
from vedette.knowledge.standings import keep_standings, part_rows, parts_in
from vedette.knowledge.state import status_codec
from vedette.records.health import Resources, Status
from vedette.risk import Level, Part, Score

_LATEST = 2**63 - 1


@dataclass(frozen=True, slots=True)
class RiskChange:
    origin: Origin
    level: Level
    time: int
    value: float
    parts: tuple[Part, ...]


def record_risk(connection: Connection, origin: Origin, scores: Iterable[Score], now: int) -> None:
    scored = [(origin, score) for score in scores]
    record_scores(connection, scored, now)
    keep_standings(connection, scored, now)


def record_scores(connection: Connection, scored: Iterable[tuple[Origin, Score]], now: int) -> None:
    """Add to the history alone."""
    rows = [
        origin.row(
            now,
            level=score.level.value,
            name=score.name,
            parent=score.parent,
            time=score.time,
            value=score.value,
            parts=part_rows(score),
        )
        for origin, score in scored
    ]
    add_rows(connection, risk, rows)


@decoding()
def risk_changes(
    connection: Connection, name: str, *, sensor: str | None, since: int, limit: int
) -> list[RiskChange]:
    """The changes in whatever has this name, at any level. The latest first."""
    statement = select(risk).where(
        risk.c.level.in_([level.value for level in Level]),  # lets the index be used
        risk.c.name == name,
        risk.c.time >= since,
    )
    if sensor:
        statement = statement.where(sensor_named(risk, sensor))
    return [
        RiskChange(Origin(r.site, r.sensor), Level(r.level), r.time, r.value, parts_in(r))
        for r in connection.execute(statement.order_by(risk.c.time.desc()).limit(limit))
    ]


def record_resources(
    connection: Connection, origin: Origin, samples: Iterable[Resources], now: int
) -> None:
    record_all_resources(connection, [(origin, sample) for sample in samples], now)


def record_all_resources(
    connection: Connection, samples: Iterable[tuple[Origin, Resources]], now: int
) -> None:
    """A capture that is scanned again has new traffic numbers, so the latest row counts."""
    replace_rows(connection, resources, [origin.row(now, **asdict(one)) for origin, one in samples])


def resource_history(
    connection: Connection, origin: Origin, since: int = 0, until: int = _LATEST
) -> list[Resources]:
    statement = select(*(resources.c[name] for name in Resources.__slots__)).where(
        origin.owns(resources), resources.c.time.between(since, until)
    )
    return [Resources(*row) for row in connection.execute(statement.order_by(resources.c.time))]


def resources_for(connection: Connection, origin: Origin, number: int) -> Resources | None:
    """The stretch of traffic in which a window was judged."""
    statement = select(*(resources.c[name] for name in Resources.__slots__)).where(
        origin.owns(resources), resources.c.last_number >= number
    )
    row = connection.execute(statement.order_by(resources.c.last_number).limit(1)).first()
    return Resources(*row) if row and row.first_number <= number else None


def record_status(connection: Connection, origin: Origin, status: Status, now: int) -> None:
    record_statuses(connection, {origin: status}, now)


def record_statuses(connection: Connection, latest: Mapping[Origin, Status], now: int) -> None:
    dump = status_codec().dump_json
    rows = [origin.row(now, status=dump(status).decode()) for origin, status in latest.items()]
    replace_rows(connection, sensors, rows)


@decoding()
def statuses(connection: Connection) -> dict[Origin, Status]:
    """Each sensor's latest heartbeat."""
    return {
        Origin(row.site, row.sensor): status_codec().validate_json(row.status)
        for row in connection.execute(select(sensors).order_by(sensors.c.site, sensors.c.sensor))
    }
