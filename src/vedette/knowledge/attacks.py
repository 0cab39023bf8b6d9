"""What a centre concludes: which incidents are one attack, and who is a proven attacker."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass

from sqlalchemy import BigInteger, Connection, Index, Text, UniqueConstraint, delete, func, select

from vedette.knowledge.bulk import replace_rows
from vedette.knowledge.incidents import StoredIncident, stored_incident
from vedette.knowledge.schema import Origin, incidents, origin_table, required

# Only attacks that several sensors saw have rows.
attack_parts = origin_table(
    "attack_parts",
    *required(Text, "incident", "attack"),
    UniqueConstraint("incident", "site", "sensor"),
    Index(None, "attack"),
)

attackers = origin_table(
    "attackers",
    *required(Text, "address", "incident", "subtype"),
    *required(BigInteger, "time", "expires"),
    UniqueConstraint("address"),
)


@dataclass(frozen=True, slots=True)
class KnownAttacker:
    address: str
    site: str  # with the next three, where and how it was proven
    sensor: str
    incident: str
    subtype: str
    time: int  # of this word on it; a later one replaces it
    expires: int

    @property
    def origin(self) -> Origin:
        return Origin(self.site, self.sensor)


def record_parts(connection: Connection, parts: Mapping[tuple[Origin, str], str], now: int) -> None:
    """From an origin and an incident's id to the id of its attack."""
    rows = [origin.row(now, incident=id, attack=attack) for (origin, id), attack in parts.items()]
    replace_rows(connection, attack_parts, rows)


def find_attacks(connection: Connection, limit: int = 100) -> dict[str, list[StoredIncident]]:
    """The attacks that were last added to, each with its incidents in the order of their starts."""
    part = attack_parts.c
    latest = select(part.attack).group_by(part.attack).order_by(func.max(part.stored).desc())
    found: dict[str, list[StoredIncident]] = {
        a: [] for a in connection.scalars(latest.limit(limit))
    }
    same = [part.incident == incidents.c.id, *(part[n] == incidents.c[n] for n in Origin.__slots__)]
    statement = select(incidents, part.attack).where(*same, part.attack.in_(found))
    for row in connection.execute(statement.order_by(incidents.c.start)):
        found[row.attack].append(stored_incident(row))
    return {attack: parts for attack, parts in found.items() if parts}


def record_attackers(connection: Connection, known: Iterable[KnownAttacker], now: int) -> None:
    replace_rows(connection, attackers, [{"stored": now, **asdict(one)} for one in known])


def find_attackers(connection: Connection, expiring_after: int) -> list[KnownAttacker]:
    """The latest last."""
    statement = select(*(attackers.c[name] for name in KnownAttacker.__slots__))
    statement = statement.where(attackers.c.expires > expiring_after).order_by(attackers.c.time)
    return [KnownAttacker(*row) for row in connection.execute(statement)]


def expire_conclusions(connection: Connection, now: int, oldest: int) -> None:
    connection.execute(delete(attackers).where(attackers.c.expires < now))
    connection.execute(delete(attack_parts).where(attack_parts.c.stored < oldest))
