"""The latest risk score of everything that is at risk now. The history is in `history`."""

from collections.abc import Iterable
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

from vedette.knowledge.bulk import replace_rows
from vedette.knowledge.database import decoding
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
    connection: Connection, scored: Iterable[tuple[Origin, Score]], now: int
) -> None:
    """A score that comes late changes nothing. One that has faded goes, but for the network's."""
    rows = [
        origin.row(now, **{name: getattr(score, name) for name in Score.__slots__})
        | {"level": score.level.value, "parts": part_rows(score)}
        for origin, score in sorted(scored, key=lambda pair: pair[1].time)
    ]
    replace_rows(connection, standings, rows, lambda new, old: new.time >= old.time)
    if any(row["value"] == 0 for row in rows):
        below = standings.c.level.in_([Level.HOST, Level.SUBNET, Level.AREA])
        connection.execute(delete(standings).where(below, standings.c.value == 0))


def part_rows(score: Score) -> list[dict[str, Any]]:
    return [
        {"name": part.name, "share": part.share, "weight": part.weight, "incidents": part.incidents}
        for part in score.parts
    ]


def find_standings(
    connection: Connection,
    origin: Origin | None = None,
    level: Level | None = None,
    *,
    name: str | None = None,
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
    if name is not None:
        statement = statement.where(column.name == name)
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
