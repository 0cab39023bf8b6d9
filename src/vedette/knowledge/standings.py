"""The latest risk score of everything that is at risk now. The history is in `history`."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    Double,
    Index,
    Row,
    Text,
    UniqueConstraint,
    delete,
    select,
)

from vedette.knowledge.database import decoding, upsert
from vedette.knowledge.schema import Origin, origin_table, required
from vedette.risk import Level, Part, Score

standings = origin_table(
    "standings",
    *required(Text, "level", "name", "label", "parent"),
    *required(BigInteger, "time"),
    *required(Double, "importance", "pressure", "value"),
    *required(JSON, "parts"),
    UniqueConstraint("site", "sensor", "level", "name"),
    Index(None, "level", "value"),
)


def keep_standings(
    connection: Connection, origin: Origin, scores: Iterable[Score], now: int
) -> None:
    """A score that comes late changes nothing. One that has faded goes, but for the network's."""
    latest = {(score.level, score.name): score for score in sorted(scores, key=lambda s: s.time)}
    if not latest:
        return
    rows = [origin.row(now, **asdict(latest[key])) for key in sorted(latest)]
    insert, column = upsert(connection, standings), standings.c
    statement = insert.on_conflict_do_update(
        index_elements=["site", "sensor", "level", "name"],
        set_={name: insert.excluded[name] for name in rows[0]},
        where=insert.excluded.time >= column.time,
    )
    connection.execute(statement, rows)
    if any(score.value == 0 for score in latest.values()):
        below = column.level.in_([Level.HOST, Level.SUBNET, Level.AREA])
        connection.execute(
            delete(standings).where(origin.owns(standings), below, column.value == 0)
        )


def find_standings(
    connection: Connection,
    origin: Origin | None = None,
    level: Level | None = None,
    *,
    parents: Iterable[str] | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[tuple[Origin, Score]]:
    """The highest first."""
    column = standings.c
    statement = select(standings).order_by(column.value.desc(), column.key.desc())
    if origin:
        statement = statement.where(origin.owns(standings))
    if level:
        statement = statement.where(column.level == level.value)
    if parents is not None:
        statement = statement.where(column.parent.in_(parents))
    rows = connection.execute(statement.limit(limit).offset(offset))
    return [(Origin(row.site, row.sensor), _score(row)) for row in rows]


def parts_in(row: Row[Any]) -> tuple[Part, ...]:
    return tuple(Part(p["name"], p["share"], p["weight"], tuple(p["incidents"])) for p in row.parts)


@decoding()
def _score(row: Row[Any]) -> Score:
    copied = {name: getattr(row, name) for name in Score.__slots__}
    copied.update(level=Level(row.level), parts=parts_in(row))
    return Score(**copied)
