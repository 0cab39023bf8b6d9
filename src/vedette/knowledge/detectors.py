"""How each detector has been doing lately: the feedback on which the path policy acts."""

from collections.abc import Mapping
from dataclasses import asdict

from sqlalchemy import Connection, Double, Text, UniqueConstraint, func, select

from vedette.knowledge.bulk import replace_rows
from vedette.knowledge.database import decoding
from vedette.knowledge.schema import Origin, origin_table, required
from vedette.knowledge.verdicts import verdicts
from vedette.records.detectors import Record, share_right
from vedette.records.taxonomy import DETECTED_FAMILIES, Family
from vedette.records.times import DAY

_RECENT = 30 * DAY

detectors = origin_table(
    "detectors",
    *required(Text, "family"),
    *required(Double, "calls", "seconds", "claims", "upheld"),
    UniqueConstraint("family", "site", "sensor"),
)


def keep_records(
    connection: Connection, origin: Origin, records: Mapping[Family, Record], now: int
) -> None:
    rows = [origin.row(now, family=family.value, **asdict(one)) for family, one in records.items()]
    replace_rows(connection, detectors, rows)


@decoding()
def find_records(connection: Connection, origin: Origin) -> dict[Family, Record]:
    statement = select(detectors).where(origin.owns(detectors))
    return {family: Record() for family in DETECTED_FAMILIES} | {
        Family(row.family): Record(row.calls, row.seconds, row.claims, row.upheld)
        for row in connection.execute(statement)
    }


def operator_trust(connection: Connection, origin: Origin, now: int) -> dict[Family, float]:
    """The share of each detector's recently judged incidents that were what it said."""
    alerted, right = verdicts.c.alerted, verdicts.c.family == verdicts.c.alerted
    statement = select(alerted, func.count().filter(right), func.count()).group_by(alerted)
    statement = statement.where(origin.owns(verdicts), verdicts.c.stored > now - _RECENT)
    judged = {name: (true, all) for name, true, all in connection.execute(statement)}
    return {family: share_right(*judged.get(family.value, (0, 0))) for family in DETECTED_FAMILIES}


def recent_accuracy(connection: Connection, origin: Origin, now: int) -> dict[Family, float]:
    """The share of a detector's claims that the full chain upheld, times the operator's share."""
    trust = operator_trust(connection, origin, now)
    records = find_records(connection, origin)
    return {family: record.accuracy * trust[family] for family, record in records.items()}
