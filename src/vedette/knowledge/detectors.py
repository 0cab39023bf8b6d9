"""How each detector has been doing lately: the feedback on which the path policy acts."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, Double, Text, UniqueConstraint, func, select

from vedette.knowledge.database import upsert
from vedette.knowledge.schema import Origin, origin_table, required
from vedette.knowledge.verdicts import verdicts
from vedette.records.packets import SECOND
from vedette.records.taxonomy import DETECTED_FAMILIES, Family

_RECENT = 30 * 86_400 * SECOND
_TRUST = 5  # a detector starts as if it had been right this many times

detectors = origin_table(
    "detectors",
    *required(Text, "family"),
    *required(Double, "calls", "seconds", "claims", "upheld"),
    UniqueConstraint("family", "site", "sensor"),
)


@dataclass(slots=True)
class Record:
    """Counts that fade as newer ones come."""

    calls: float = 0  # windows scored
    seconds: float = 0
    claims: float = 0  # among windows that took the full chain
    upheld: float = 0  # claims that no other detector outbid


def keep_records(
    connection: Connection, origin: Origin, records: Mapping[Family, Record], now: int
) -> None:
    for family, record in records.items():
        row = origin.row(now, family=family.value, **asdict(record))
        statement = upsert(connection, detectors).values(row)
        same = ["family", "site", "sensor"]
        connection.execute(statement.on_conflict_do_update(index_elements=same, set_=row))


def find_records(connection: Connection, origin: Origin) -> dict[Family, Record]:
    statement = select(detectors).where(origin.owns(detectors))
    return {family: Record() for family in DETECTED_FAMILIES} | {
        Family(row.family): Record(row.calls, row.seconds, row.claims, row.upheld)
        for row in connection.execute(statement)
    }


def recent_accuracy(connection: Connection, origin: Origin, now: int) -> dict[Family, float]:
    """The share of a detector's claims that the full chain upheld, times the operator's share."""
    alerted, right = verdicts.c.alerted, verdicts.c.family == verdicts.c.alerted
    statement = select(alerted, func.count().filter(right), func.count()).group_by(alerted)
    statement = statement.where(origin.owns(verdicts), verdicts.c.stored > now - _RECENT)
    judged = {name: (true, all) for name, true, all in connection.execute(statement)}
    return {
        family: _share(record.upheld, record.claims) * _share(*judged.get(family.value, (0, 0)))
        for family, record in find_records(connection, origin).items()
    }


def _share(right: float, of: float) -> float:
    return (right + _TRUST) / (of + _TRUST)
