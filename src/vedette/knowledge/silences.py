"""Storing silences, and what they held back. A silence holds for every sensor of its site."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache

from pydantic import TypeAdapter
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Double,
    ForeignKey,
    Index,
    Text,
    UniqueConstraint,
    func,
    insert,
    select,
    update,
)

from vedette.config.learning import LearningSettings
from vedette.errors import VedetteError
from vedette.knowledge.bulk import replace_rows
from vedette.knowledge.database import decoding
from vedette.knowledge.schema import Origin, origin_table, required
from vedette.records.times import DAY
from vedette.records.verdicts import Behaviour, Match, Silence

silences = origin_table(
    "silences",
    *required(Text, "incident", "behaviour", "actor", "ending", "reason"),
    *required(Double, "growth"),
    *required(BigInteger, "expires"),
    Index(None, "expires"),
)

silenced = origin_table(
    "silenced",
    Column("silence", ForeignKey("silences.key", ondelete="CASCADE"), nullable=False),
    *required(Text, "incident", "evidence"),
    *required(BigInteger, "start", "end", "packets"),
    UniqueConstraint("silence", "incident", "sensor"),
)


@cache
def behaviour_codec() -> TypeAdapter[Behaviour]:
    return TypeAdapter(Behaviour)


def begin_silence(
    connection: Connection,
    origin: Origin,
    incident: str,
    behaviour: Behaviour,
    actor: str,
    now: int,
    settings: LearningSettings,
) -> Silence:
    row = origin.row(
        now,
        incident=incident,
        behaviour=behaviour_codec().dump_json(behaviour).decode(),
        actor=actor,
        ending="",
        reason="",
        growth=settings.silence_growth,
        expires=now + int(settings.silence_days * DAY),
    )
    key = connection.execute(insert(silences).returning(silences.c.key), row).scalar_one()
    return find_silences(connection, key=key)[0]


@decoding()
def find_silences(
    connection: Connection,
    *,
    key: int | None = None,
    site: str | None = None,
    incident: str | None = None,
    active_at: int | None = None,
    limit: int | None = None,
) -> list[Silence]:
    """The latest first."""
    own = silenced.c.silence == silences.c.key
    statement = select(
        silences,
        select(func.count()).where(own).scalar_subquery().label("matches"),
        select(func.max(silenced.c.end)).where(own).scalar_subquery().label("last_match"),
    )
    for name, value in (("key", key), ("site", site), ("incident", incident)):
        if value is not None:
            statement = statement.where(silences.c[name] == value)
    if active_at is not None:
        statement = statement.where(_active(active_at))
    return [
        Silence(
            *(row.key, row.site, row.sensor, row.incident),
            behaviour_codec().validate_json(row.behaviour),
            *(row.growth, row.actor, row.stored, row.expires, row.ending, row.reason),
            *(row.matches, row.last_match),
        )
        for row in connection.execute(statement.order_by(silences.c.key.desc()).limit(limit))
    ]


def active_silence_keys(connection: Connection, site: str, now: int) -> set[int]:
    """A cheap way to see whether anything has changed."""
    statement = select(silences.c.key).where(silences.c.site == site, _active(now))
    return set(connection.scalars(statement))


def revoke_silence(connection: Connection, key: int, actor: str, now: int) -> Silence:
    found = find_silences(connection, key=key)
    if not found:
        raise VedetteError(f"there is no silence {key}")
    if (state := found[0].state(now)) != "active":
        raise VedetteError(f"silence {key} is already {state}")
    end_silence(connection, key, "revoked", f"by {actor}")
    return find_silences(connection, key=key)[0]


def end_silence(connection: Connection, key: int, ending: str, reason: str) -> None:
    statement = update(silences).where(silences.c.key == key, silences.c.ending == "")
    connection.execute(statement.values(ending=ending, reason=reason))


def record_matches(
    connection: Connection, origin: Origin, matches: Iterable[Match], now: int
) -> None:
    replace_rows(connection, silenced, [origin.row(now, **asdict(match)) for match in matches])


def find_matches(connection: Connection, silence: int, limit: int = 100) -> list[Match]:
    """The latest first."""
    statement = select(*(silenced.c[name] for name in Match.__slots__))
    statement = statement.where(silenced.c.silence == silence).order_by(silenced.c.end.desc())
    return [Match(*row) for row in connection.execute(statement.limit(limit))]


def _active(now: int) -> ColumnElement[bool]:
    return (silences.c.ending == "") & (silences.c.expires > now)
