"""Recording the operator's verdicts, with all that follows from one at once.

A verdict carries its own account of the behaviour, so it outlives its incident.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Index,
    Row,
    Text,
    delete,
    insert,
    select,
)

from vedette.config.learning import LearningSettings
from vedette.errors import VedetteError
from vedette.knowledge.database import decoding
from vedette.knowledge.incidents import StoredIncident, timeline
from vedette.knowledge.responses import find_blocks, order_lift
from vedette.knowledge.schema import Origin, incidents, origin_table, required
from vedette.knowledge.silences import begin_silence, behaviour_codec, end_silence, find_silences
from vedette.records.responses import Block
from vedette.records.taxonomy import DETECTED_FAMILIES, Family
from vedette.records.verdicts import Behaviour, Ruling, Silence, Verdict
from vedette.records.wording import printable

MAX_NOTE = 2000

verdicts = origin_table(
    "verdicts",
    *required(Text, "incident", "ruling", "behaviour", "note", "actor"),
    Column("alerted", Text),
    Column("family", Text),
    Column("gathered", BigInteger),  # when its windows were last copied to `lessons`
    Index(None, "incident"),
)


@dataclass(frozen=True, slots=True)
class Consequences:
    verdict: Verdict
    lifted: list[Block]  # their sensor has been ordered to lift them
    silence: Silence | None


def give_verdict(
    connection: Connection,
    stored: StoredIncident,
    true: bool,
    family: Family | None,
    note: str,
    actor: str,
    now: int,
    settings: LearningSettings | None = None,
) -> Consequences:
    """Judge an incident, in place of any earlier verdict on it and of that verdict's silence.

    `family` corrects the name of a true one. A false one is unblocked and silenced.
    """
    incident, origin = stored.incident, stored.origin
    if family and not true:
        raise VedetteError("a false alert has no family: name one only with a true verdict")
    names = tuple(moment.subtype for moment in timeline(connection, stored.key))
    behaviour = Behaviour.of(incident, names)
    for earlier in find_silences(connection, site=origin.site, incident=incident.id):
        end_silence(connection, earlier.key, "revoked", f"by a later verdict from {actor}")
    connection.execute(
        delete(verdicts).where(origin.owns(verdicts), verdicts.c.incident == incident.id)
    )
    verdict = _record(
        connection,
        origin.row(now, incident=incident.id, alerted=incident.family.value, actor=actor),
        Ruling.TRUE if true else Ruling.FALSE,
        (family or incident.family) if true else None,
        behaviour,
        note,
    )
    if true:
        return Consequences(verdict, [], None)
    found = find_blocks(connection, origin, expiring_after=now, incident=incident.id)
    blocks = [block for _, block in found if block.lifted is None]
    order_lift(connection, origin, [block.id for block in blocks], actor, now)
    settings = settings or LearningSettings()
    silence = begin_silence(connection, origin, incident.id, behaviour, actor, now, settings)
    return Consequences(verdict, blocks, silence)


def report_miss(
    connection: Connection,
    origin: Origin,
    family: Family,
    source: str | None,
    target: str | None,
    span: tuple[int, int],
    note: str,
    actor: str,
    now: int,
) -> Verdict:
    """Record an attack that raised no incident, by either of its ends or both."""
    if family not in DETECTED_FAMILIES:
        raise VedetteError(f"name one of {', '.join(DETECTED_FAMILIES)}: {family} has no detector")
    if not (source or target):
        raise VedetteError("a missed attack needs its source, its target or both")
    if span[0] >= span[1]:
        raise VedetteError("a missed attack must end after it begins")
    sources, targets = ((host,) if host else () for host in (source, target))
    behaviour = Behaviour((family.value,), sources, len(sources), targets, len(targets), *span)
    row = origin.row(now, incident="", alerted=None, actor=actor)
    return _record(connection, row, Ruling.MISSED, family, behaviour, note)


def withdraw_verdict(connection: Connection, key: int, actor: str) -> Verdict:
    """Forget a verdict, its windows and its silence."""
    row = connection.execute(select(verdicts).where(verdicts.c.key == key)).first()
    if row is None:
        raise VedetteError(f"there is no verdict {key}")
    for silence in find_silences(connection, site=row.site, incident=row.incident):
        end_silence(connection, silence.key, "revoked", f"by {actor}, with its verdict")
    connection.execute(delete(verdicts).where(verdicts.c.key == key))
    return verdict_of(row)


def find_verdicts(
    connection: Connection, origin: Origin | None = None, *, limit: int | None = None
) -> list[Verdict]:
    """The latest first."""
    statement = select(verdicts).order_by(verdicts.c.key.desc()).limit(limit)
    if origin:
        statement = statement.where(origin.owns(verdicts))
    return list(map(verdict_of, connection.execute(statement)))


def verdicts_on(connection: Connection, keys: Iterable[int]) -> dict[int, Verdict]:
    """The verdict on each of these stored incidents that has one, by the incident's key."""
    same = [verdicts.c[name] == incidents.c[name] for name in ("site", "sensor")]
    statement = select(verdicts, incidents.c.key.label("judged")).where(
        verdicts.c.incident == incidents.c.id, *same, incidents.c.key.in_(list(keys))
    )
    return {row.judged: verdict_of(row) for row in connection.execute(statement)}


@decoding()
def verdict_of(row: Row[Any]) -> Verdict:
    alerted, family = (Family(name) if name else None for name in (row.alerted, row.family))
    return Verdict(
        *(row.key, row.site, row.sensor, row.incident, Ruling(row.ruling), alerted, family),
        behaviour_codec().validate_json(row.behaviour),
        *(row.note, row.actor, row.stored),
    )


def _record(
    connection: Connection,
    row: dict[str, Any],
    ruling: Ruling,
    family: Family | None,
    behaviour: Behaviour,
    note: str,
) -> Verdict:
    if len(note) > MAX_NOTE:
        raise VedetteError(f"a note may have {MAX_NOTE:,} characters, and this has {len(note):,}")
    row |= {
        "ruling": ruling.value,
        "family": family and family.value,
        "behaviour": behaviour_codec().dump_json(behaviour).decode(),
        "note": printable(note),
    }
    return verdict_of(connection.execute(insert(verdicts).returning(verdicts), row).one())
