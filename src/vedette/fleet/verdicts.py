"""Copying verdicts and silences between knowledge bases, in which they have different keys."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from vedette.fleet.notices import MOST_VERDICTS
from vedette.knowledge.schema import Origin
from vedette.knowledge.silences import behaviour_codec, end_silence, find_silences, silences
from vedette.knowledge.verdicts import find_verdicts, verdicts
from vedette.records.verdicts import Behaviour, Silence, Verdict

_MOST_SILENCES = 1000
_MOST_HOSTS = 32


def latest_verdicts(connection: Connection, origin: Origin) -> tuple[Verdict, ...]:
    found = find_verdicts(connection, origin, limit=MOST_VERDICTS)
    return tuple(replace(one, key=0, behaviour=_brief(one.behaviour)) for one in found)


def active_silences(connection: Connection, site: str, now: int) -> tuple[Silence, ...]:
    found = find_silences(connection, site=site, active_at=now, limit=_MOST_SILENCES)
    return tuple(replace(one, key=0, behaviour=_brief(one.behaviour)) for one in found)


def difference(
    old: Sequence[Verdict], new: Sequence[Verdict]
) -> tuple[tuple[Verdict, ...], tuple[Verdict, ...]]:
    """Those added and those withdrawn. One that only fell off the end of the list is neither."""
    floor = min(verdict.time for verdict in new) if len(new) >= MOST_VERDICTS else 0
    before, after = set(old), set(new)
    withdrawn = tuple(one for one in old if one not in after and one.time >= floor)
    return tuple(one for one in reversed(new) if one not in before), withdrawn


def copy_verdicts(
    connection: Connection, origin: Origin, added: Iterable[Verdict], withdrawn: Iterable[Verdict]
) -> None:
    """Of two verdicts on one incident, the later stands."""
    for verdict in withdrawn:
        same = _on_the_same(origin, verdict)
        connection.execute(delete(verdicts).where(same, verdicts.c.stored == verdict.time))
        _end_silences(connection, origin, verdict, silences.c.stored == verdict.time)
    for verdict in added:
        same = _on_the_same(origin, verdict)
        if connection.scalar(select(verdicts.c.key).where(same, verdicts.c.stored >= verdict.time)):
            continue
        connection.execute(delete(verdicts).where(same))
        _end_silences(connection, origin, verdict, silences.c.stored < verdict.time)
        row = origin.row(
            verdict.time,
            behaviour=behaviour_codec().dump_json(verdict.behaviour).decode(),
            **{n: getattr(verdict, n) for n in ("incident", "ruling", "alerted", "family")},
            note=verdict.note,
            actor=verdict.actor,
        )
        connection.execute(insert(verdicts), row)


def copy_silences(connection: Connection, old: Sequence[Silence], new: Sequence[Silence]) -> None:
    """Begin those that are new, and end those that are gone. One ended here stays ended."""
    before, after = set(old), set(new)
    for silence in before ^ after:
        origin = Origin(silence.site, silence.sensor)
        column = silences.c
        same = (column.incident == silence.incident) & (column.stored == silence.start)
        key = connection.scalar(select(column.key).where(origin.owns(silences), same))
        if key and silence in before:
            end_silence(connection, key, "revoked", "at the centre")
        elif not key and silence in after:
            row = origin.row(
                silence.start,
                behaviour=behaviour_codec().dump_json(silence.behaviour).decode(),
                **{n: getattr(silence, n) for n in ("incident", "actor", "growth", "expires")},
                ending="",
                reason="",
            )
            connection.execute(insert(silences), row)


def _end_silences(
    connection: Connection, origin: Origin, verdict: Verdict, begun: ColumnElement[bool]
) -> None:
    """A silence lasts no longer than the verdict that began it."""
    own = origin.owns(silences) & (silences.c.incident == verdict.incident)
    for key in connection.scalars(select(silences.c.key).where(own, begun)).all():
        end_silence(connection, key, "revoked", "with its verdict")


def _on_the_same(origin: Origin, verdict: Verdict) -> ColumnElement[bool]:
    same = origin.owns(verdicts) & (verdicts.c.incident == verdict.incident)
    return same if verdict.incident else same & (verdicts.c.stored == verdict.time)


def _brief(behaviour: Behaviour) -> Behaviour:
    """Naming fewer hosts can only make a silence narrower."""
    sources, targets = behaviour.sources[:_MOST_HOSTS], behaviour.targets[:_MOST_HOSTS]
    return replace(behaviour, sources=sources, targets=targets)
